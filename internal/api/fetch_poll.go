package api

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/odradek-mq/odradek/internal/api/fetchsession"
	"github.com/odradek-mq/odradek/internal/replica"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/wire"
)

// A waiting Fetch is outside the server's budget for requests, so those larger than
// smallPoll share one of their own. One that finds no room is answered without waiting.
const smallPoll = 64 << 10

// poll reads again at every change, until there is enough or the time is up.
func (f *fetchReply) poll(ctx context.Context) {
	room := pollRoom{shared: f.service.pollBytes}
	defer room.release()
	if !room.fit(f.Size()) {
		return
	}
	changed := make(chan struct{}, 1)
	watched := f.watch(make([]*replica.Partition, 0, len(f.ranges)), f.session.Wants[:len(f.ranges)], changed)
	timeout := time.NewTimer(f.maxWait)
	for waiting := true; waiting; {
		if stirred := f.session.Stirred(changed); len(stirred) > 0 {
			watched = f.watch(watched, stirred, changed)
			f.include(stirred)
		}
		if f.read() || !room.fit(f.Size()) {
			break
		}
		select {
		case <-changed:
		case <-timeout.C:
			waiting = false
		case <-ctx.Done():
			waiting = false
		}
	}
	timeout.Stop()
	for _, partition := range watched {
		partition.Unwatch(changed)
	}
	if f.overtaken && f.catchUp.succeeds(ctx, f.service.Member) {
		f.read()
	}
}

// watch adds the partitions of wants to those that signal changed.
func (f *fetchReply) watch(watched []*replica.Partition, wants []fetchsession.Want, changed chan<- struct{}) []*replica.Partition {
	for i := range wants {
		// If this fails so does the next read, which ends the wait.
		if partition, err := f.partition(&wants[i]); err == nil {
			partition.Watch(changed)
			watched = append(watched, partition)
		}
	}
	return watched
}

// include has more partitions read. They passed the screen before they dozed.
func (f *fetchReply) include(wants []fetchsession.Want) {
	f.release()
	read := len(f.ranges)
	f.ranges = append(f.ranges, make([]log.Range, len(wants))...)
	f.results = slices.Insert(f.results, read, make([]wire.FetchResult, len(wants))...)
	f.session.Wants = slices.Insert(f.session.Wants, read, wants...)
	slices.SortFunc(f.session.Wants[:len(f.ranges)], fetchsession.ComparePlaces)
}

// pollRoom is one waiting Fetch's part of their budget.
type pollRoom struct {
	shared *semaphore.Weighted
	held   int64
}

// fit reports whether there is room for a Fetch that has grown to a size.
func (r *pollRoom) fit(size int) bool {
	more := int64(size) - r.held
	if size <= smallPoll || more == 0 {
		return true
	}
	if !r.shared.TryAcquire(more) {
		return false
	}
	r.held += more
	return true
}

func (r *pollRoom) release() {
	if r.held > 0 {
		r.shared.Release(r.held)
	}
}
