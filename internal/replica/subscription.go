package replica

import (
	"errors"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/replica/stream"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// subscription is a partition's following of one leader in one epoch. It may touch
// the log only while it is the Partition's subscription.
type subscription struct {
	partition *Partition
	fetcher   *fetcher
	epoch     ids.LeaderEpoch

	// Guarded by Partition.reshaping. All of the log from inherited on was copied under this subscription.
	leaderStart, inherited ids.Offset
	starved                bool // it has failed for lack of room, and there is none yet

	// Guarded by fetcher.mu. One that has ended is sent once more, to be forgotten;
	// a second time would take its successor out of the stream.
	queued, ended bool
	// Guarded by fetcher.turn.
	resting bool
	damaged bool      // the last records that came had a damaged batch
	retryAt time.Time // after a failure; zero once something has worked again
}

// subscribe begins to follow a leader. p.reshaping is held.
func (p *Partition) subscribe(leader ids.NodeID, epoch ids.LeaderEpoch) {
	f := p.m.fetcherFor(leader)
	s := &subscription{partition: p, fetcher: f, epoch: epoch, inherited: p.log.End().Offset}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.subscription = s
	f.mu.Lock()
	defer f.mu.Unlock()
	f.subscriptions[p.key()] = s
	f.enqueue(s)
}

// unsubscribe ends the subscription, if there is one. p.reshaping is held.
func (p *Partition) unsubscribe() {
	s := p.subscription
	if s == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.subscription = nil
	f := s.fetcher
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.subscriptions, p.key())
	f.enqueue(s)
	s.ended = true
}

// moved has the position sent again.
func (s *subscription) moved() {
	s.fetcher.mu.Lock()
	defer s.fetcher.mu.Unlock()
	s.fetcher.enqueue(s)
}

// position returns what the leader is to be told. rests says that it asks for
// no records for now, and has to be sent again later.
func (s *subscription) position() (at stream.Position, rests bool) {
	p := s.partition
	at = stream.Position{Key: p.key(), Epoch: s.epoch}
	p.reshaping.Lock()
	defer p.reshaping.Unlock()
	s.starved = s.starved && p.log.Dir().Full()
	switch {
	case p.subscription != s:
		at.Forget = true
		return at, false
	case p.log.Dir().Err() != nil:
		at.Failed = true
		return at, false
	case !s.retryAt.IsZero() && time.Now().Before(s.retryAt):
		at.Forget, at.Failed = !s.starved, s.starved
		return at, true
	}
	if err := errors.Join(p.cutAtLoss(), p.cutAtHole(s.epoch)); err != nil {
		s.backOff(err)
		at.Forget = true
		return at, true
	}

	p.mu.Lock()
	at.Durable, at.Stored, at.Synced = p.durable(), p.stored.Offset, p.synced
	p.mu.Unlock()
	at.Start, at.End, at.LastEpoch = p.log.Start(), p.log.End().Offset, p.log.LastEpoch()
	at.EmptyButOpen = at.Start == at.End && len(p.log.OpenTransactions()) > 0
	at.Damaged = s.damaged
	// It still has to hear what the leader deletes, which may be what makes room.
	if at.Starved = s.starved; at.Starved {
		return at, true
	}
	limit := min(max(p.m.opts.Settings.Replication.FetchMaxBytes, 1), math.MaxInt32)
	if rate, ok := p.followerRate(); ok && !p.role.Load().inSync(p.m.opts.NodeID) {
		limit = p.m.followerThrottle.allow(rate, limit)
	}
	at.MaxBytes = int32(limit)
	return at, limit == 0
}

// followerRate returns the throttle that what this replica copies counts toward.
func (p *Partition) followerRate() (rate int64, ok bool) {
	rate = p.m.live.Load().FollowerThrottle
	return rate, rate != unthrottled && p.Config().FollowerThrottled.Has(p.ID().Index, p.m.opts.NodeID)
}

// takeIn acts on the leader's news.
func (s *subscription) takeIn(news *stream.News, records []byte) {
	p := s.partition
	p.reshaping.Lock()
	defer p.reshaping.Unlock()
	if p.subscription != s {
		return
	}
	if rate, ok := p.followerRate(); ok {
		p.m.followerThrottle.spend(rate, len(records), p.role.Load().inSync(p.m.opts.NodeID))
	}
	err := p.follow(news, records)
	if len(records) > 0 {
		s.damaged = errors.Is(err, kerr.CorruptMessage) || errors.Is(err, log.ErrOverlap)
	}
	if err != nil {
		s.backOff(err)
	} else if len(records) > 0 {
		s.retryAt, s.starved = time.Time{}, false
	}
	if err != nil || len(records) > 0 || news.Verdict != stream.Continue {
		s.moved()
	}
}

// backOff has the partition leave the stream for a while, and the others go on.
func (s *subscription) backOff(cause error) {
	p := s.partition
	s.starved = vfs.IsFull(cause)
	// A directory that is full or offline has said so once for all its partitions.
	if s.retryAt.IsZero() && !s.starved && p.log.Dir().Err() == nil {
		p.m.opts.Logger.Warn("cannot copy a partition; trying again",
			"partition", p.ID().String(), "leader", s.fetcher.leader, "error", cause)
	}
	s.retryAt = time.Now().Add(max(p.m.opts.Settings.Replication.FetchBackoff, throttlePause))
}
