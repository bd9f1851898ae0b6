package replica

import (
	"github.com/odradek-mq/odradek/internal/replica/stream"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// heedPurge gives up whatever of a follower's log needs a tombstone or a marker that
// its leader may have dropped. It reports whether it has cut the log, which voids the
// rest of the news. p.reshaping is held.
func (p *Partition) heedPurge(news *stream.News) (cut bool, err error) {
	s, end := p.subscription, p.log.End().Offset
	s.inherited = min(s.inherited, end)
	if news.Purged <= end {
		return false, nil
	}
	// What the leader has dropped was committed, so no election relies on this log.
	if end > p.log.Start() && !p.role.Load().eligible(p.m.opts.NodeID) {
		if news.Purged > p.log.Purged() {
			return true, p.restart(news.Start)
		}
		// This log has nothing that a tombstone below its own purge point deletes. But
		// markers do not go in order: the leader is only known to keep those of the
		// records that it has sent itself, until this replica has synced them.
		if open := p.log.OpenTransactions(); len(open) > 0 && open[0].First < s.inherited {
			return true, p.unwind(open[0], news)
		}
	}
	p.log.RaisePurged(news.Purged)
	return false, nil
}

// unwind leaves the log with no open transaction. Where transactions overlap, each
// cut may open another, so the log begins anew if one cut is not enough.
func (p *Partition) unwind(oldest producer.Open, news *stream.News) error {
	p.m.opts.Logger.Info("copying an open transaction again, since the leader may have dropped its marker",
		"partition", p.ID().String(), "from", oldest.First)
	if err := p.cut(oldest.First, p.log.Truncate); err != nil || len(p.log.OpenTransactions()) == 0 {
		return err
	}
	return p.restart(news.Start)
}
