// Package quota says how much each client may do.
package quota

// Manager holds the state of a node's quotas.
type Manager struct{}
