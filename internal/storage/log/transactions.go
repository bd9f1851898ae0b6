package log

import (
	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// Guard is producer.State.Guard, for the leader of an epoch.
func (l *Log) Guard(a producer.Applicant, epoch ids.LeaderEpoch, nowMs int64) (g producer.Guard, needed bool, err error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	if _, _, err := l.ledAt(epoch); err != nil {
		return producer.Guard{}, false, err
	}
	return l.producers.Guard(a, epoch, nowMs)
}

// AppendMarker is Append for the marker that ends a transaction. No limit on the size
// of batches applies, since a transaction has to be able to end.
func (l *Log) AppendMarker(e producer.Ending, epoch ids.LeaderEpoch, settings *config.Topic, nowMs int64, written func(run Run, end Mark)) (Appended, error) {
	b := batch.BuildMarker(e.Producer, e.Marker, nowMs)
	if settings.LogAppendTime {
		b.SetLogAppendTime()
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	start, end, err := l.ledAt(epoch)
	if err != nil {
		return Appended{}, err
	}
	if err := l.producers.CheckEnding(e); err != nil {
		return Appended{}, err
	}
	l.producers.Revoke(e)
	return l.place(b, start, end, settings, nowMs, written)
}

// OpenTransactions lists the transactions that have no marker yet, oldest first.
func (l *Log) OpenTransactions() []producer.Open {
	if !l.unstable.Load() {
		return nil
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.producers.OpenTransactions()
}
