package brokertest

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// patience ends a wait for something that will never happen. It is long enough for
// a slow machine to sit out a client's session time-out.
const patience = time.Minute

// pollEvery is the pause between two looks at what gives no notice of a change.
const pollEvery = 2 * time.Millisecond

// final is an error that no further try would mend.
type final struct{ error }

// retry calls try until it succeeds or its error is final. If time runs out, the
// error is the last one that the end of the wait did not cause.
func (c *Cluster) retry(try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(c.open, c.patience)
	defer cancel()
	var last error
	for {
		err := try(ctx)
		if err == nil || errors.As(err, new(final)) {
			return err
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-time.After(pollEvery):
		case <-ctx.Done():
			return fmt.Errorf("after %v, %w", c.patience, last)
		}
	}
}
