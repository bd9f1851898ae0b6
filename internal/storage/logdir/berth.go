package logdir

import (
	"sync/atomic"

	"github.com/odradek-mq/odradek/internal/ids"
)

// berth is a log's place in one directory, and all that the directory's goroutines know
// of it. A log that moves gets a new one, so what they still have in hand of the old
// cannot be taken for the new.
type berth struct {
	log *Log
	dir *Dir

	// uncovered says that the log has writes that the syncer was not told of,
	// so the journal alone cannot make the next one durable. It is used only
	// by wrote, whose calls do not overlap.
	uncovered bool
	// recorded is the offset of the sync point in the manifest, or less.
	recorded atomic.Int64
	// leftFiles says that a berth which is not current has a copy of the log.
	leftFiles bool

	dirty atomic.Bool // changed under checkpointer.mu

	// Guarded by syncer.mu.
	request   int  // 1 + its place among the syncer's requests
	journaled bool // the journal may have batches of it
}

func (b *berth) id() ids.Partition { return b.log.ID() }

func (b *berth) current() bool { return b.log.berth.Load() == b }

func (b *berth) onDisk() bool {
	if b.current() {
		return b.log.OnDisk()
	}
	return b.leftFiles
}

// hasUnrecordedGap reports whether recovery would cut the log at a gap.
func (b *berth) hasUnrecordedGap() bool { return b.log.GapEnd() > ids.Offset(b.recorded.Load()) }

// close closes the log, unless it has moved on.
func (b *berth) close() {
	b.log.moving.Lock()
	defer b.log.moving.Unlock()
	if b.current() {
		b.log.Close()
	}
}
