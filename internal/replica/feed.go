package replica

import (
	"errors"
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
	out     *wire.Replies
	room    int // for news and records
	spliced int
}

// add takes over the records, which stay in place until the answer is sent.
func (d *draft) add(news *stream.News, records *log.Range) {
	size := records.Len()
	d.out.Bytes = news.AppendTo(d.out.Bytes, size)
	if size > 0 {
		d.out.Splices = append(d.out.Splices, wire.Splice{At: len(d.out.Bytes), Payload: records})
	}
	d.room, d.spliced = d.room-stream.NewsSize-size, d.spliced+size
}

// tell adds the feed's news, if it has any, to an answer. It returns how soon it
// should be asked again, even if nothing happens.
func (f *feed) tell(d *draft) (again time.Duration) {
	if f.lead == nil || f.position.Failed {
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
	verdict, agreed := f.judge(news.Start, end.Offset)
	news.Verdict, news.Agreed = verdict, agreed

	var records log.Range
	again = whenever
	if verdict == stream.Continue && f.position.End < end.Offset && f.position.MaxBytes > 0 {
		records, again = f.read(d, r, end)
	}
	if verdict == stream.Continue && records.Len() == 0 && f.informed && news.Status == f.told {
		return again
	}
	// All that was read of the log was the leader's only if it still is.
	if p.outlived(r) {
		records.Release()
		return whenever
	}
	// The follower judges the records by the status, so they have to be of one time.
	if p.log.Purged() != news.Purged {
		records.Release()
		return atOnce
	}
	f.records = records
	d.add(&news, &f.records)
	// A follower heeds the watermark only where its log agrees.
	f.told, f.informed = news.Status, verdict == stream.Continue
	return again
}

// read returns as many of the records that the follower lacks as it is to get now.
func (f *feed) read(d *draft, r *role, end log.Mark) (records log.Range, again time.Duration) {
	m, limit := f.session.m, min(int(f.position.MaxBytes), d.room)
	rate := m.live.Load().LeaderThrottle
	throttled := rate != unthrottled && r.rules.settings.LeaderThrottled.Has(f.position.Index, m.opts.NodeID)
	inSync := r.inSync(f.session.hello.Follower)
	if throttled && !inSync {
		if limit = m.leaderThrottle.allow(rate, limit); limit == 0 {
			return log.Range{}, throttlePause
		}
	}

	records, _, err := f.partition.log.Read(f.position.End, end, limit, d.spliced == 0)
	if f.position.Damaged {
		records.Suspect()
	}
	switch {
	case errors.Is(err, kerr.OffsetOutOfRange):
		return log.Range{}, linger // the start has just moved, which changes the verdict
	case err != nil:
		return log.Range{}, f.session.hello.MaxWait
	case records.Len() == 0 && d.spliced > 0:
		return log.Range{}, atOnce // the batch has to be the first of an answer
	case records.Len() == 0:
		if f.partition.log.End() == end && f.partition.closeGap(r) != nil {
			return log.Range{}, f.session.hello.MaxWait
		}
		return log.Range{}, linger
	case throttled:
		m.leaderThrottle.spend(rate, records.Len(), inSync)
	}
	return records, whenever
}
