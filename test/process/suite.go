package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"
)

// Main is for a TestMain. It gives run a directory for binaries and data, and removes that
// afterwards. An error is printed, and fails the tests.
func Main(run func(dir string) error) {
	dir, err := os.MkdirTemp("", "odradek-tests-")
	if err == nil {
		err = errors.Join(run(dir), os.RemoveAll(dir))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Step returns a context for one step of a test, which may take as long as limit.
func Step(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}
