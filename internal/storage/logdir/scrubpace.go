package logdir

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/storage/log"
)

const (
	forever time.Duration = math.MaxInt64
	// minScrubPause keeps a pass from sleeping after every small read.
	minScrubPause = 10 * time.Millisecond
	// openCost is what opening a segment counts as, in bytes, so that many small ones
	// are throttled too.
	openCost = 4 << 10
)

var errScrubOff = errors.New("the scrub was turned off")

// tuning is the scrub's settings until outdated is closed.
type tuning struct {
	config.Scrub
	outdated chan struct{}
}

func newTuning(settings config.Scrub) *tuning {
	return &tuning{Scrub: settings, outdated: make(chan struct{})}
}

// newPace returns the throttle of one pass. It saves up no unused rate.
func (c *Scrubber) newPace(ctx context.Context) log.Pace {
	var owed, rate float64 // bytes, and bytes a second
	settled := time.Now()
	return func(bytes int) error {
		for owed += float64(bytes); ctx.Err() == nil; {
			t, now := c.tuning.Load(), time.Now()
			if t.Interval < 0 {
				return errScrubOff
			}
			owed = max(owed-now.Sub(settled).Seconds()*rate, 0)
			settled, rate = now, float64(t.BytesPerSecond)
			pause := time.Duration(owed / rate * float64(time.Second))
			if pause < minScrubPause {
				return nil
			}
			chans.SleepOr(ctx, pause, t.outdated)
		}
		return ctx.Err()
	}
}
