package compact

import (
	"context"
	"time"

	"github.com/odradek-mq/odradek/internal/chans"
)

// minPause keeps a pass from sleeping after every small batch.
const minPause = 10 * time.Millisecond

// throttle holds one pass to a rate.
type throttle struct {
	bytesPerSecond float64
	began          time.Time
	spent          float64
}

func newThrottle(bytesPerSecond float64) *throttle {
	return &throttle{bytesPerSecond: bytesPerSecond, began: time.Now()}
}

// spend waits until n more bytes are within the rate, or until ctx is done.
func (t *throttle) spend(ctx context.Context, n int) error {
	t.spent += float64(n)
	const maxSeconds = 1e9 // within a Duration, however low the rate
	due := time.Duration(min(t.spent/t.bytesPerSecond, maxSeconds) * float64(time.Second))
	if pause := due - time.Since(t.began); pause >= minPause {
		chans.Sleep(ctx, pause)
	}
	return ctx.Err()
}
