//go:build volumes && linux

package volumes

import (
	"context"
	"testing"
	"time"
)

const (
	// patience bounds each step. It is below replica.lag.time.max.ms and the nodes'
	// session time-out, so waiting those out is no way to recover.
	patience     = 25 * time.Second
	pollInterval = 25 * time.Millisecond
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// step returns a context for one step of a test.
func step(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// await polls until check returns nil.
func await(t *testing.T, what string, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(pollInterval) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
	}
}
