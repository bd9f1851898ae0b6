package logdir

import (
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// inParallel calls do with each index below count, on up to so many goroutines, and
// returns the first error. The other calls are made even so. There may be one for each
// of very many logs, so a goroutine, and the stack that it has grown, serves many.
func inParallel(count, goroutines int, do func(i int) error) error {
	var (
		group errgroup.Group
		taken atomic.Int64
	)
	for range min(count, max(goroutines, 1)) {
		group.Go(func() (first error) {
			for i := int(taken.Add(1)) - 1; i < count; i = int(taken.Add(1)) - 1 {
				if err := do(i); first == nil {
					first = err
				}
			}
			return first
		})
	}
	return group.Wait()
}
