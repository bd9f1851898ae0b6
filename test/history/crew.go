package history

import (
	"context"
	"sync"
	"time"
)

// crew is goroutines that stop together.
type crew struct {
	cancels []context.CancelFunc
	done    sync.WaitGroup
}

func (c *crew) start(jobs ...func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	c.cancels = append(c.cancels, cancel)
	for _, job := range jobs {
		c.done.Go(func() { job(ctx) })
	}
}

func (c *crew) stop() {
	for _, cancel := range c.cancels {
		cancel()
	}
	c.done.Wait()
}

// persist repeats try until the cluster has settled enough for it to succeed.
func persist(ctx context.Context, try func(context.Context) error) error {
	return persistUntil(ctx, time.Now().Add(settlePatience), try)
}

func persistUntil(ctx context.Context, deadline time.Time, try func(context.Context) error) error {
	for {
		err := try(ctx)
		if err == nil || time.Now().After(deadline) || !pause(ctx, retryPause) {
			return err
		}
	}
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
