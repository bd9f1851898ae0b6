package brokertest

import (
	"context"
	"fmt"
	"time"
)

// patience ends a wait for something that will never happen. It is long enough for
// a slow machine to sit out a client's session time-out.
var patience = time.Minute

// pollEvery is the pause between two looks at what gives no notice of a change.
const pollEvery = 2 * time.Millisecond

// retry calls try until it succeeds. If it never does, the error is the last one
// that the end of the wait did not cause.
func (c *Cluster) retry(try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(c.open, patience)
	defer cancel()
	var last error
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-time.After(pollEvery):
		case <-ctx.Done():
			return fmt.Errorf("after %v, %w", patience, last)
		}
	}
}
