package logdir

import (
	"sync/atomic"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// Log is a log in a directory, which sees to it that its writes become durable.
//
// Its owner is told through a callback how far it is stored: as soon as a batch
// would survive a kill or, after RequireSync, a power cut. The calls may come out
// of order and from any goroutine, and must not block.
//
// Calls of AppendCopied, Truncate and Restart on one log do not overlap.
type Log struct {
	*log.Log
	dir    *Dir
	stored func(log.Mark)

	checkpointed atomic.Pointer[func()]
	syncRequired atomic.Bool
	// uncovered says that the log has writes that the syncer was not told of,
	// so the journal alone cannot make the next one durable. It is used only
	// by wrote, whose calls do not overlap.
	uncovered bool
	// recorded is the offset of the sync point in the manifest, or less.
	recorded atomic.Int64

	dirty atomic.Bool // changed under checkpointer.mu

	// Guarded by syncer.mu.
	request   int  // 1 + its place among the syncer's requests
	journaled bool // the journal may have batches of it
}

// Dir returns the directory that holds the log.
func (l *Log) Dir() *Dir { return l.dir }

// OnCheckpoint has f called after each checkpoint of the log, which is how its sync
// point comes to follow every write. f must not block.
func (l *Log) OnCheckpoint(f func()) { l.checkpointed.Store(&f) }

// RequireSync sets what it takes for a batch to count as stored. Turning it on
// syncs what was stored under the weaker rule. If that fails the syncer takes it
// over, and tells the callback.
func (l *Log) RequireSync(required bool) error {
	if was := l.syncRequired.Swap(required); was || !required {
		return nil
	}
	_, err := l.Sync()
	if err != nil {
		l.dir.syncer.add(l, nil, l.End(), true)
	}
	return err
}

// Sync is log.Log.Sync, and makes sure that recovery would keep all that it covers.
func (l *Log) Sync() (log.Mark, error) {
	end, err := l.Log.Sync()
	if err == nil && l.hasUnrecordedGap() {
		err = l.dir.manifest.record(l)
	}
	return end, err
}

// hasUnrecordedGap reports whether recovery would cut the log at a gap.
func (l *Log) hasUnrecordedGap() bool { return l.GapEnd() > ids.Offset(l.recorded.Load()) }

// SyncSoon has the log's writes synced without the usual delay, and does not wait.
func (l *Log) SyncSoon() {
	if l.dirty.Load() {
		l.dir.checkpointer.hurry()
	}
}

// Append is log.Log.Append, and starts making the batch durable. It calls the
// callback within its turn, so that no such call is on its way once Lead returns.
func (l *Log) Append(b batch.Batch, claim producer.Claim, epoch ids.LeaderEpoch, settings *config.Topic, nowMs int64) (log.Appended, error) {
	return l.Log.Append(b, claim, epoch, settings, nowMs, l.appended)
}

// AppendMarker is log.Log.AppendMarker, with the promises of Append.
func (l *Log) AppendMarker(e producer.Ending, epoch ids.LeaderEpoch, settings *config.Topic, nowMs int64) (log.Appended, error) {
	return l.Log.AppendMarker(e, epoch, settings, nowMs, l.appended)
}

func (l *Log) appended(run log.Run, end log.Mark) {
	if l.wrote(run, end) {
		l.stored(end)
	}
}

// AppendCopied is log.Log.AppendCopied, and starts making the batches durable. It
// returns the end of the log, after an error too.
func (l *Log) AppendCopied(batches []byte, settings *config.Topic, nowMs int64) (ids.Offset, error) {
	var stored log.Mark
	err := l.Log.AppendCopied(batches, settings, nowMs, func(run log.Run, end log.Mark) {
		if l.wrote(run, end) {
			stored = end
		}
	})
	if stored != (log.Mark{}) {
		l.stored(stored)
	}
	return l.End().Offset, err
}

// wrote takes note of batches that were just written up to end. It reports whether
// they count as stored already; if not, the syncer will say when they do.
func (l *Log) wrote(run log.Run, end log.Mark) (stored bool) {
	// Dirty comes first: no lap of the journal may be released before the logs
	// that it has batches of are checkpointed.
	l.dir.checkpointer.add(l)
	l.dir.janitor.wrote(l, end, len(run))
	gap := l.hasUnrecordedGap()
	if stored = !gap && !l.syncRequired.Load(); !stored {
		l.dir.syncer.add(l, run, end, l.uncovered || gap)
	}
	l.uncovered = stored
	return stored
}

// SetCommitted is log.Log.SetCommitted, and has the next checkpoint record it.
func (l *Log) SetCommitted(offset ids.Offset) {
	if l.Log.SetCommitted(offset) {
		l.dir.checkpointer.add(l)
	}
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

// Truncate is log.Log.Truncate. If it removes anything, all that stays is synced,
// and no call of the callback that tells of what went comes after it returns.
// It waits for calls of the callback.
//
// On a full disk it can fail, with the records as they were, and be repeated.
func (l *Log) Truncate(offset ids.Offset) error {
	l.Lead(ids.NoLeaderEpoch)
	if offset >= l.End().Offset {
		return nil
	}
	return l.cut(l.Log.Truncate, offset)
}

// Restart is log.Log.Restart, with the promises of Truncate.
func (l *Log) Restart(at ids.Offset) error {
	l.Lead(ids.NoLeaderEpoch)
	return l.cut(l.Log.Restart, at)
}

// cut first takes the log out of the journal, which would put its records back.
func (l *Log) cut(cut func(ids.Offset, func() error) error, offset ids.Offset) error {
	defer l.dir.checkpointer.add(l)
	if _, err := l.Sync(); err != nil {
		return err
	}
	if err := l.dir.syncer.forget(l); err != nil {
		return err
	}
	return l.dir.failIfUnfinished(cut(offset, func() error { return l.dir.manifest.record(l) }))
}
