package brokertest

import "time"

// SetPatience spares a test of a time-out the wait.
func (c *Cluster) SetPatience(d time.Duration) { c.patience = d }
