package logdir

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/storage/journal"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/vfs"
)

const (
	// maxJournaledPerLog is how much of one log a round copies to the journal.
	// For more, writing it twice costs more than syncing the segment.
	maxJournaledPerLog = 64 << 10
	// maxFrameBytes bounds what a round journals in all.
	maxFrameBytes = 4 << 20
)

// syncer makes appends durable in rounds. Whatever arrives during one round
// shares the syncs of the next, so a busy directory groups by itself and an
// idle one adds no delay.
//
// A round reports nothing until all of its syncs are done, and rounds do not
// overlap. So a batch in the journal is reported only when everything before it
// in its log is durable too, by either route.
type syncer struct {
	dir  *Dir
	wake chan struct{}

	mu   sync.Mutex
	next *round
}

// round is the work of one pass.
type round struct {
	frame    journal.Frame
	requests []syncRequest
	forgets  []chan<- error
}

// syncRequest asks for one log to be durable up to a mark.
type syncRequest struct {
	berth     *berth
	upTo      log.Mark
	journaled int  // bytes
	direct    bool // the journal does not have all of it: sync the segments
	err       error
}

func newSyncer(d *Dir) *syncer {
	return &syncer{dir: d, wake: make(chan struct{}, 1), next: new(round)}
}

// add asks for run, which was just written to b and ends at end, to be made durable.
func (s *syncer) add(b *berth, run log.Run, end log.Mark, direct bool) {
	s.mu.Lock()
	idle := len(s.next.requests) == 0
	req := s.request(b)
	req.upTo = end
	req.journaled += len(run)
	req.direct = req.direct || direct || req.journaled > maxJournaledPerLog || s.next.frame.Len() > maxFrameBytes
	if !req.direct {
		for batch := range run.Batches() {
			s.next.frame.Add(b.id(), batch)
		}
		b.journaled = true
	}
	s.mu.Unlock()
	if idle {
		chans.Signal(s.wake)
	}
}

// request returns b's request in the next round. s.mu is held.
func (s *syncer) request(b *berth) *syncRequest {
	if b.request == 0 {
		s.next.requests = append(s.next.requests, syncRequest{berth: b})
		b.request = len(s.next.requests)
	}
	return &s.next.requests[b.request-1]
}

// forget durably cancels what the journal has of some logs, which nothing appends
// to meanwhile. When it returns, earlier requests for them have been dealt with.
func (s *syncer) forget(berths ...*berth) error {
	done := make(chan error, 1)
	s.mu.Lock()
	for _, b := range berths {
		if b.journaled {
			s.next.frame.Forget(b.id())
		}
	}
	s.next.forgets = append(s.next.forgets, done)
	s.mu.Unlock()
	chans.Signal(s.wake)
	select {
	case err := <-done:
		if err != nil {
			return err
		}
	case <-s.dir.Offline():
		return s.dir.Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range berths {
		b.journaled = false
	}
	return nil
}

func (s *syncer) run(ctx context.Context) {
	spare := new(round)
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		}
		r := s.swap(spare)
		journalErr := s.sync(r)
		if retry := s.report(r); retry {
			time.AfterFunc(retryDelay, func() { chans.Signal(s.wake) })
		}
		for _, done := range r.forgets {
			done <- journalErr
		}
		r.frame.Reset()
		clear(r.requests)
		r.requests, r.forgets = r.requests[:0], nil
		spare = r
	}
}

func (s *syncer) swap(empty *round) *round {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.next
	s.next = empty
	for _, req := range r.requests {
		req.berth.request = 0
	}
	return r
}

// errJournalFull sends a round to the segments while the journal waits for a checkpoint.
var errJournalFull = errors.New("the journal is full")

// sync writes the journal, and syncs the logs for which that is not enough.
func (s *syncer) sync(r *round) (journalErr error) {
	w := s.dir.journal
	switch lap := w.Lap(); {
	case r.frame.Len() == 0:
	case w.Full() && r.forgets == nil:
		journalErr = errJournalFull
	default:
		journalErr = w.Write(&r.frame)
		if lap > 0 && w.Lap() > lap {
			s.dir.checkpointer.hurry()
		}
	}

	var direct []*syncRequest
	for i := range r.requests {
		if req := &r.requests[i]; req.direct || journalErr != nil {
			direct = append(direct, req)
		}
	}
	if direct != nil {
		syncSegments(direct)
		s.recordGaps(r)
	}
	return journalErr
}

func syncSegments(requests []*syncRequest) {
	_ = inParallel(len(requests), parallelSyncs, func(i int) error {
		req := requests[i]
		req.upTo, req.err = req.berth.log.Log.Sync()
		return nil
	})
}

// recordGaps records the sync points of the logs that were synced past a gap, all
// with one write of the manifest.
func (s *syncer) recordGaps(r *round) {
	var berths []*berth
	var requests []*syncRequest
	for i := range r.requests {
		if req := &r.requests[i]; req.err == nil && req.berth.hasUnrecordedGap() {
			berths, requests = append(berths, req.berth), append(requests, req)
		}
	}
	if len(berths) == 0 {
		return
	}
	err := s.dir.manifest.record(berths...)
	for _, req := range requests {
		req.err = err
	}
}

// report tells the logs how far they are stored. It hands those that could not
// be synced for the moment on to the next round.
func (s *syncer) report(r *round) (retry bool) {
	for _, req := range r.requests {
		switch {
		case !req.berth.current(): // the move has synced it all, and said so
		case req.err == nil:
			req.berth.log.stored(req.upTo)
		case vfs.IsPassing(req.err):
			s.mu.Lock()
			s.request(req.berth).direct = true
			s.mu.Unlock()
			retry = true
		case !errors.Is(req.err, log.ErrClosed):
			_ = s.dir.disk.Fail(req.err)
		}
	}
	return retry
}
