package logdir

import (
	"cmp"
	"sync/atomic"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/iolock"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/producer"
	"github.com/odradek-mq/odradek/internal/storage/volume"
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
	stored    func(log.Mark)
	essential bool

	// moving is held to change the berths, and by whatever relies on one for several steps.
	moving iolock.Mutex
	berth  atomic.Pointer[berth] // changed within the log's writer's turn
	former atomic.Pointer[berth] // that a move has left, until DropFormer

	checkpointed atomic.Pointer[func()]
	syncRequired atomic.Bool
}

// Dir returns the directory that holds the log.
func (l *Log) Dir() *Dir { return l.berth.Load().dir }

// closeAll closes the log, and returns the berths that are to be discarded.
func (l *Log) closeAll() []*berth {
	l.moving.Lock()
	defer l.moving.Unlock()
	l.Close()
	if former := l.former.Swap(nil); former != nil {
		return []*berth{l.berth.Load(), former}
	}
	return []*berth{l.berth.Load()}
}

// changed has the next checkpoint include the log.
func (l *Log) changed() {
	if b := l.berth.Load(); !b.dir.offline() {
		b.dir.checkpointer.add(b)
	}
}

// record makes the log's State durable.
func (l *Log) record() error {
	b := l.berth.Load()
	return b.dir.manifest.record(b)
}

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
	if b := l.berth.Load(); err != nil && !b.dir.offline() {
		b.dir.syncer.add(b, nil, l.End(), true)
	}
	return err
}

// Sync is log.Log.Sync, and makes sure that recovery would keep all that it covers.
func (l *Log) Sync() (log.Mark, error) {
	end, err := l.Log.Sync()
	if err == nil && l.berth.Load().hasUnrecordedGap() {
		err = l.record()
	}
	return end, err
}

// SyncSoon has the log's writes synced without the usual delay, and does not wait.
func (l *Log) SyncSoon() {
	if b := l.berth.Load(); b.dirty.Load() {
		b.dir.checkpointer.hurry()
	}
}

// Append is log.Log.Append, and starts making the batch durable. It calls the
// callback within its turn, so that no such call is on its way once Lead returns.
func (l *Log) Append(b batch.Batch, claim producer.Claim, epoch ids.LeaderEpoch, settings *config.Topic, nowMs int64) (log.Appended, error) {
	if l.essential {
		return l.insist(func() (log.Appended, error) { return l.Log.Append(b, claim, epoch, settings, nowMs, l.appended) })
	}
	if err := l.Dir().disk.Room(); err != nil {
		return log.Appended{}, err
	}
	return l.Log.Append(b, claim, epoch, settings, nowMs, l.appended)
}

// AppendMarker is log.Log.AppendMarker, with the promises of Append. It is essential
// in any log, or a full disk would hold up the readers of others.
func (l *Log) AppendMarker(e producer.Ending, epoch ids.LeaderEpoch, settings *config.Topic, nowMs int64) (log.Appended, error) {
	return l.insist(func() (log.Appended, error) { return l.Log.AppendMarker(e, epoch, settings, nowMs, l.appended) })
}

func (l *Log) insist(write func() (log.Appended, error)) (at log.Appended, err error) {
	err = l.Dir().disk.Insist(volume.Commits, func() (err error) {
		at, err = write()
		return err
	})
	return at, err
}

func (l *Log) appended(run log.Run, end log.Mark) {
	if l.wrote(run, end) {
		l.stored(end)
	}
}

// AppendCopied is log.Log.AppendCopied, and starts making the batches durable.
func (l *Log) AppendCopied(batches []byte, settings *config.Topic, nowMs int64) error {
	var stored log.Mark
	write := func() error {
		return l.Log.AppendCopied(batches, settings, nowMs, func(run log.Run, end log.Mark) {
			batches = batches[len(run):]
			if l.wrote(run, end) {
				stored = end
			}
		})
	}
	var err error
	if disk := l.Dir().disk; l.essential || onlyMarkers(batches) {
		err = disk.Insist(volume.Commits, write)
	} else if err = disk.Room(); err == nil {
		err = write()
	}
	if stored != (log.Mark{}) {
		l.stored(stored)
	}
	return err
}

// onlyMarkers reports whether a leader has sent nothing but the ends of transactions.
func onlyMarkers(batches []byte) bool {
	for b := batch.Batch(batches); len(b) >= batch.HeaderSize; b = b[min(b.Size(), len(b)):] {
		if b.CheckHeader() != nil || !b.Control() {
			return false
		}
	}
	return true
}

// wrote takes note of batches that were just written up to end. It reports whether
// they count as stored already; if not, the syncer will say when they do.
func (l *Log) wrote(run log.Run, end log.Mark) (stored bool) {
	// Dirty comes first: no lap of the journal may be released before the logs
	// that it has batches of are checkpointed.
	b := l.berth.Load()
	b.dir.checkpointer.add(b)
	b.dir.janitor.wrote(l, end, len(run))
	gap := b.hasUnrecordedGap()
	if stored = !gap && !l.syncRequired.Load(); !stored {
		// The journal would take the room that is left for essential writes.
		b.dir.syncer.add(b, run, end, b.uncovered || gap || b.dir.Full())
	}
	b.uncovered = stored
	return stored
}

// SetCommitted is log.Log.SetCommitted, and has the next checkpoint record it.
func (l *Log) SetCommitted(offset ids.Offset) {
	if l.Log.SetCommitted(offset) {
		l.changed()
	}
}

// Trim durably raises the start of the log to offset and frees the space before it.
func (l *Log) Trim(offset ids.Offset) error {
	before := l.State()
	err := l.Dir().disk.Insist(volume.Upkeep, func() error { return l.Log.Trim(offset) })
	if l.State() != before {
		l.changed()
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
	l.moving.Lock()
	defer l.moving.Unlock()
	defer l.changed()
	b := l.berth.Load()
	if _, err := l.Sync(); err != nil || b.dir.offline() {
		return cmp.Or(b.dir.Err(), err)
	}
	if err := b.dir.syncer.forget(b); err != nil {
		return err
	}
	return b.dir.failIfUnfinished(b.dir.disk.Insist(volume.Commits, func() error { return cut(offset, l.record) }))
}
