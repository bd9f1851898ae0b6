package replica

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/replica/stream"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/wire"
)

// feed is one partition in one session. It is guarded by the session's turn.
type feed struct {
	session  *session
	position stream.Position
	// Both are set while the feed is attached.
	partition *Partition
	lead      *leadership

	told     stream.Status // if informed
	informed bool
	queued   bool      // guarded by agenda.mu
	records  log.Range // of the answer that is being sent, which points here
}

// draft is an answer in the making.
type draft struct {
	out        *wire.Replies
	room       int // for news and records
	spliced    int
	hasRecords bool
}

// tell adds the feed's news, if it has any, to an answer. It returns how soon it
// should be asked again, even if nothing happens.
func (f *feed) tell(d *draft) (again time.Duration) {
	if f.lead == nil {
		return whenever
	}
	if d.room <= 0 {
		return atOnce
	}
	p := f.partition
	news := stream.News{Key: f.position.Key, Epoch: f.position.Epoch}
	var r *role
	if news.Status, r = p.status(f.lead); r == nil {
		return whenever
	}
	end := p.log.End()
	verdict, agreed := p.judge(&f.position, news.Start, end.Offset)
	news.Verdict, news.Agreed = verdict, agreed

	var records log.Range
	again = whenever
	if verdict == stream.Continue && f.position.End < end.Offset && f.position.MaxBytes > 0 {
		records, again = f.read(d, r, end)
	}
	if verdict == stream.Continue && records.Len() == 0 && f.informed && news.Status == f.told {
		return again
	}
	// Once deposed, this node may overwrite records that are still on their way.
	// A follower sees that by their later epoch, unless they predate this one.
	mayBeOverwritten := news.Watermark < r.epochStart
	if !f.add(d, &news, records, mayBeOverwritten) {
		return f.session.hello.MaxWait
	}
	// A follower heeds the watermark only where its log agrees.
	f.told, f.informed = news.Status, verdict == stream.Continue
	return again
}

// read returns the records that the follower is to get now, of which there are some.
func (f *feed) read(d *draft, r *role, end log.Mark) (records log.Range, again time.Duration) {
	m, limit := f.session.m, min(int(f.position.MaxBytes), d.room)
	rate := m.live.Load().LeaderThrottle
	throttled := rate != unthrottled && r.rules.settings.LeaderThrottled.Has(f.position.Index, m.opts.NodeID)
	if throttled && !slices.Contains(r.isr, f.session.hello.Follower) {
		if limit = m.leaderThrottle.allow(rate, limit); limit == 0 {
			return log.Range{}, throttlePause
		}
	}

	records, _, err := f.partition.log.Read(f.position.End, end, limit, !d.hasRecords)
	switch {
	case errors.Is(err, kerr.OffsetOutOfRange):
		return log.Range{}, linger // the start has just moved, which changes the verdict
	case err != nil:
		return log.Range{}, f.session.hello.MaxWait
	case records.Len() == 0 && d.hasRecords:
		return log.Range{}, atOnce // the batch has to be the first of an answer
	case throttled:
		m.leaderThrottle.spend(rate, records.Len())
	}
	return records, whenever
}

// add puts news in the answer, and takes over its records, which it copies if
// asked to. It reports false if they cannot be read or are no longer the leader's.
func (f *feed) add(d *draft, news *stream.News, records log.Range, copied bool) bool {
	size, before := records.Len(), len(d.out.Bytes)
	frame := news.AppendTo(d.out.Bytes, size)
	var err error
	if copied && size > 0 {
		frame = slices.Grow(frame, size)[:len(frame)+size]
		_, err = records.ReadAt(frame[len(frame)-size:], 0)
	}
	// All that was read of the log was the leader's only if it still is.
	if r := f.partition.role.Load(); err != nil || !r.leads || r.epoch != news.Epoch {
		records.Release()
		d.out.Bytes = frame[:before]
		return false
	}
	if copied || size == 0 {
		records.Release()
	} else {
		f.records = records
		d.out.Splices = append(d.out.Splices, wire.Splice{At: len(frame), Payload: &f.records})
		d.spliced += size
	}
	d.out.Bytes, d.room, d.hasRecords = frame, d.room-stream.NewsSize-size, d.hasRecords || size > 0
	return true
}
