package batch

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/reject"
)

// maxRequestUnpackedBytes is how much a request may unpack before its other
// compressed batches are refused. A few bytes can unpack to MaxUnpackedBytes, and
// a request holds thousands of batches.
const maxRequestUnpackedBytes = 256 << 20

// Allowance bounds the decompression that one request causes. The zero value is
// a full one. The batch that is being unpacked when it runs out is still finished.
type Allowance struct {
	// Done, once closed, ends decompression and the wait for its memory.
	Done <-chan struct{}
	// Turn must be set if batches are admitted at once. Those that outgrow the ordinary
	// buffer hold it, so that only one of them can overdraw.
	Turn *sync.Mutex

	spent atomic.Int64
}

// check says whether another batch may be unpacked. The refusal is one that
// clients retry: the batch may be sound, and every request gets some way.
func (a *Allowance) check() error {
	select {
	case <-a.Done:
		return context.Canceled
	default:
	}
	if a.spent.Load() >= maxRequestUnpackedBytes {
		return errAllowanceSpent
	}
	return nil
}

var errAllowanceSpent = reject.With(kerr.RequestTimedOut,
	"other batches of the request unpacked to %d bytes, the most for one request: send this one again", maxRequestUnpackedBytes)
