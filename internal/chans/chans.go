// Package chans has the selects with which a goroutine sleeps and is woken. It holds no state.
package chans

import (
	"context"
	"time"
)

// Signal wakes whoever waits on c, a channel with room for one, and never blocks.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Sleep reports whether d passed before ctx was done.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// SleepOr returns when d has passed, ctx is done, or wake is signalled or closed.
func SleepOr(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	case <-wake:
	}
}
