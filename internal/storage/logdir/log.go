package logdir

import (
	"sync/atomic"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
)

// Log is a log in a directory, which sees to it that its writes become durable.
//
// Its owner is told through a callback how far it is stored: as soon as a batch
// is written or, after RequireSync, once it would survive a power cut. The calls
// may come out of order and from any goroutine, and must not block.
type Log struct {
	*log.Log
	dir    *Dir
	stored func(log.Mark)

	syncRequired atomic.Bool
	// uncovered says that the log has writes that the syncer was not told of,
	// so the journal alone cannot make the next one durable. It is used only
	// from the callback of log.Log.Append, whose calls do not overlap.
	uncovered bool

	dirty   atomic.Bool // changed under checkpointer.mu
	request int         // 1 + its place among the syncer's requests; guarded by syncer.mu
}

// Dir returns the directory that holds the log.
func (l *Log) Dir() *Dir { return l.dir }

// RequireSync sets what it takes for a batch to count as stored. Turning it on
// syncs what was stored under the weaker rule.
func (l *Log) RequireSync(required bool) error {
	if was := l.syncRequired.Swap(required); was || !required {
		return nil
	}
	_, err := l.Sync()
	return err
}

// Append is log.Log.Append, and starts making the batch durable.
func (l *Log) Append(b batch.Batch, epoch ids.LeaderEpoch, settings *config.Topic, nowMs int64) (log.Appended, error) {
	var buffered log.Mark
	appended, err := l.Log.Append(b, epoch, settings, nowMs, func(end log.Mark) {
		// Dirty comes first: no lap of the journal may be released before
		// the logs that it has batches of are checkpointed.
		l.dir.checkpointer.add(l)
		l.dir.janitor.wrote(l, end, len(b))
		if l.syncRequired.Load() {
			l.dir.syncer.add(l, b, end, l.uncovered)
			l.uncovered = false
		} else {
			buffered, l.uncovered = end, true
		}
	})
	if buffered != (log.Mark{}) {
		l.stored(buffered)
	}
	return appended, err
}

// Trim durably raises the start of the log to offset and frees the space before it.
func (l *Log) Trim(offset ids.Offset) error {
	before := l.State()
	err := l.Log.Trim(offset)
	if l.State() != before {
		l.dir.checkpointer.add(l)
	}
	return err
}

// Truncate durably removes the batch that holds offset and all later ones. No
// call of the callback that tells of them comes after it returns, provided that
// no Append is in progress.
func (l *Log) Truncate(offset ids.Offset) error {
	err := l.Log.Truncate(offset, func() error {
		if err := l.dir.syncer.forget(l.ID()); err != nil {
			return err
		}
		return l.dir.manifest.record(l)
	})
	if err != nil {
		return l.dir.disk.fail(err)
	}
	return nil
}
