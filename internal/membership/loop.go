package membership

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/quorum"
	"github.com/odradek-mq/odradek/internal/reject"
)

// A batch takes no more requests once it has this many, or this many bytes.
const (
	maxBatchRequests = 1024
	maxBatchBytes    = 4 << 20
)

// request is a decision on its way through the loop.
type request struct {
	decide    func(*metadata.Image) []metadata.Record
	committed chan struct{} // closed once the reply holds
}

// Submit has the controller's loop call decide, and returns its reply once its
// records are committed and applied. The image that decide gets includes every
// earlier decision, so a reply with no records also waits for those to commit.
//
// If decide refuses with an error, nothing changes. After any other error the
// outcome is unknown, and decide may still be running: it must not use memory
// that the caller goes on to change.
func Submit[R any](ctx context.Context, m *Member, decide func(*metadata.Image) ([]metadata.Record, R, error)) (R, error) {
	var reply, none R
	var refusal error
	err := m.submit(ctx, func(image *metadata.Image) (records []metadata.Record) {
		if records, reply, refusal = decide(image); refusal != nil {
			return nil
		}
		return records
	})
	if err != nil {
		return none, err
	}
	return reply, refusal
}

func (m *Member) submit(ctx context.Context, decide func(*metadata.Image) []metadata.Record) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r := &request{decide: decide, committed: make(chan struct{})}
	select {
	case m.requests <- r:
	case <-m.stopped:
		return errStopped()
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-r.committed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-m.stopped:
	}
	select {
	case <-r.committed:
		return nil
	default:
		return errStopped()
	}
}

// errStopped carries the code that clients take for "outcome unknown, try again".
func errStopped() error {
	return reject.With(kerr.RequestTimedOut, "the controller has stopped; the change may or may not have been made")
}

func (m *Member) loop() {
	defer close(m.stopped)
	if err := m.serve(); err != nil {
		m.opts.Fail(err)
	}
}

func (m *Member) serve() error {
	for {
		// Between batches, no reply waits for the snapshot.
		if err := m.quorum.Compact(); err != nil {
			return err
		}
		select {
		case first := <-m.requests:
			if err := m.serveBatch(first); err != nil {
				return err
			}
		case <-m.stop:
			return nil
		}
	}
}

// serveBatch decides first and the requests that came in during the last sync,
// and commits them with one more.
func (m *Member) serveBatch(first *request) error {
	b := m.newBatch()
	var decided []*request
	for r := first; r != nil; {
		if err := b.propose(r.decide(b.image)); err != nil {
			return err
		}
		decided = append(decided, r)
		if len(decided) == maxBatchRequests || b.bytes >= maxBatchBytes {
			break
		}
		r = m.waiting()
	}
	if err := m.quorum.Commit(m.publish); err != nil {
		return err
	}
	for _, r := range decided {
		close(r.committed)
	}
	return nil
}

// waiting returns a request that is ready now, or nil.
func (m *Member) waiting() *request {
	select {
	case r := <-m.requests:
		return r
	default:
		return nil
	}
}

// batch is the proposals that are pending. Each batch starts again from the
// committed image, so a proposal that fails to commit leaves no trace.
type batch struct {
	quorum *quorum.Quorum
	image  *metadata.Image // committed, plus the proposals
	bytes  int
}

func (m *Member) newBatch() *batch { return &batch{quorum: m.quorum, image: m.quorum.Image()} }

func (b *batch) propose(records []metadata.Record) error {
	if len(records) == 0 {
		return nil
	}
	// Trying the records first keeps a faulty decision out of the log, where
	// it would stop every later start.
	change, err := b.image.Apply(records...)
	if err != nil {
		panic(fmt.Sprintf("membership: a decision does not fit the image it was made on: %v", err))
	}
	size, err := b.quorum.Propose(records)
	b.image, b.bytes = change.After, b.bytes+size
	return err
}
