package replica

import (
	"slices"
	"time"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/replica/isr"
	"github.com/odradek-mq/odradek/internal/replica/stream"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// leadership is what a leader knows of its followers during one epoch. It is
// guarded by Partition.mu, and counts only while it is the Partition's lead.
type leadership struct {
	epoch ids.LeaderEpoch
	books isr.Tracker
	feeds []*feed
}

// announce has every follower told of a change, within a time.
func (l *leadership) announce(within time.Duration) {
	for _, f := range l.feeds {
		f.session.agenda.add(f, within)
	}
}

// offer follows an append. Followers copy while the leader's own disk syncs.
func (p *Partition) offer() {
	// The role is read anew: a follower that comes later will find the batch itself.
	if !p.role.Load().replicated() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lead != nil {
		p.lead.announce(atOnce)
	}
}

// closeGap appends a batch with no records to a log that ends in a gap, as one may
// after a repair or a cut. Only a batch takes a follower across a gap, and below the
// minimum ISR no producer's would come.
func (p *Partition) closeGap(r *role) error {
	nowMs := p.m.opts.Now().UnixMilli()
	empty, err := batch.Build(batch.Anonymous(batch.None), batch.Record{Timestamp: nowMs}).Filter(func(batch.Keyed) bool { return false }, 0)
	if err != nil {
		return err
	}
	if _, err := p.log.Append(empty, producer.Claim{}, r.epoch, r.rules.settings, nowMs); err != nil {
		return err
	}
	p.offer()
	return nil
}

// attach ties a feed to the leadership that its position names, if that is the
// present one and the follower is a replica.
func (p *Partition) attach(f *feed) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	l, hello := p.lead, &f.session.hello
	if l == nil || l.epoch != f.position.Epoch || !l.books.Connect(hello.Follower, hello.Epoch) {
		return false
	}
	l.feeds = append(l.feeds, f)
	f.partition, f.lead = p, l
	p.settle()
	return true
}

func (p *Partition) detach(f *feed) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f.lead.feeds = slices.DeleteFunc(f.lead.feeds, func(other *feed) bool { return other == f })
	f.lead.books.Disconnect(f.session.hello.Follower)
	p.settle()
}

// hear takes in an attached feed's new position, and schedules the answer.
func (p *Partition) hear(f *feed) {
	at := &f.position
	start, end := p.log.Start(), p.log.End().Offset
	verdict, _ := f.judge(start, end)

	p.mu.Lock()
	defer p.mu.Unlock()
	// The log was the leader's when it was consulted only if it still is.
	if p.lead != f.lead {
		return
	}
	if verdict == stream.Continue && !at.Failed {
		progress := isr.Progress{Start: at.Start, Durable: at.Durable, Stored: at.Stored, End: at.End, Synced: at.Synced}
		if p.lead.books.Report(f.session.hello.Follower, progress, end) {
			p.wake(onChange)
		}
	}
	if at.Failed || at.Starved {
		p.lead.books.Fail(f.session.hello.Follower)
	}
	p.settle()
	if !at.Failed && (verdict != stream.Continue || at.End < end && at.MaxBytes > 0 || !f.informed) {
		f.session.agenda.add(f, atOnce)
	}
}

// judge compares the follower's log with the leader's, which reaches from start to end.
// Two logs that have a record of the same epoch at the same offset agree up to it.
func (f *feed) judge(start, end ids.Offset) (stream.Verdict, log.EpochEnd) {
	p, at := f.partition, &f.position
	if at.LastEpoch != ids.NoLeaderEpoch {
		switch agreed := p.log.EndOfEpoch(at.LastEpoch); {
		case agreed == log.UnknownEpochEnd:
			return stream.Restart, log.EpochEnd{}
		case at.End >= start && (agreed.Epoch < at.LastEpoch || agreed.End < at.End):
			return stream.Truncate, agreed
		}
	}
	if at.End < start || at.End > end {
		return stream.Restart, log.EpochEnd{}
	}
	// Records that either log has deleted cannot be compared, yet they may have opened a
	// transaction that no marker here will end. An eligible replica's were committed.
	unseen := at.Start < start && at.End == start || at.EmptyButOpen
	if unseen && !p.role.Load().eligible(f.session.hello.Follower) {
		return stream.Restart, log.EpochEnd{}
	}
	return stream.Continue, log.EpochEnd{}
}

// status returns what the followers of a leadership are to know, with the role
// that goes with it. That is nil once the leadership is over.
func (p *Partition) status(l *leadership) (stream.Status, *role) {
	start, purged := p.log.Start(), p.log.Purged()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lead != l {
		return stream.Status{}, nil
	}
	r := p.role.Load()
	return stream.Status{Start: start, Watermark: p.watermark, Everywhere: p.everywhere, Purged: purged, Sync: r.sync}, r
}
