package queue

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// claimPause spaces the attempts at a commit that a lane waits for.
const claimPause = 50 * time.Millisecond

// claim commits records before they are handled, under AtMostOnce. It reports whether
// they may be.
func (l *lane) claim(records []*kgo.Record) bool {
	c := l.consumer
	if c.config.Delivery != AtMostOnce {
		return true
	}
	l.owe(records)
	for giveUp := time.Now().Add(c.config.CommitTimeout); ; {
		// Each commit takes along what the other lanes are waiting for.
		_ = c.committer.commit(l.ctx, c.allLanes()) // its own part in that is in commitErr
		committed, err := l.claimed()
		switch {
		case committed:
			return l.ctx.Err() == nil
		case l.ctx.Err() != nil:
			l.withdraw()
			return false
		case err == nil || isRebalance(err):
			giveUp = time.Now().Add(c.config.CommitTimeout)
		case isRefusal(err) || time.Now().After(giveUp):
			l.withdraw()
			l.fail(fmt.Errorf("%w partition %d of topic %q: %w", ErrCommitFailed, l.id.index, l.topic.name, err))
			return false
		}
		pause(claimPause, l.ctx.Done(), nil)
	}
}

// isRefusal reports whether a broker has answered with an error that is not to be retried.
func isRefusal(err error) bool {
	code, ok := errors.AsType[*kerr.Error](err)
	return ok && !code.Retriable
}

func (l *lane) owe(records []*kgo.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.owed == nil {
		l.owed = make(map[int64]struct{}, len(records))
	}
	for _, r := range records {
		if !r.Attrs.IsControl() {
			l.owed[r.Offset] = struct{}{}
		}
	}
	l.mark, l.commitErr = after(records[len(records)-1]), nil
}

// repay takes note that a record is resolved.
func (l *lane) repay(r *kgo.Record) {
	if l.consumer.config.Delivery == AtMostOnce {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.owed, r.Offset)
	}
}

func (l *lane) claimed() (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.mark == l.committed, l.commitErr
}

// withdraw keeps all commits from taking the lane along, as with a claim that nobody waits for.
func (l *lane) withdraw() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.withdrawn = true
}

// unhandled returns the runs of records that were claimed and are not resolved. l.mu is held.
func (l *lane) unhandled() (losses []*LossError) {
	for _, offset := range slices.Sorted(maps.Keys(l.owed)) {
		reason := ErrUnhandled
		if offset >= l.committed.Offset {
			reason = ErrUnconfirmed
		}
		if n := len(losses); n > 0 && losses[n-1].To == offset && errors.Is(losses[n-1].Reason, reason) {
			losses[n-1].To++
		} else {
			losses = append(losses, l.loss(offset, offset+1, reason))
		}
	}
	return losses
}
