// Package log owns the files of one partition: segments of record batches, an
// index of offsets and one of aborted transactions for each, and snapshots of the
// producer state and leader epochs.
//
// Damage that a running log finds becomes a Hole, which stays in its segment, unread,
// until it is patched or given up. Damage that recovery finds is set aside.
//
// A Log is passive. It starts no goroutine and no timer, and it does not decide
// when to sync: package logdir does. It touches nothing outside its own
// directory, except to create that directory and sync its name.
//
// All methods are safe for concurrent use. A reader waits for others only the
// first time that it needs an index of an old segment.
package log

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/iolock"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// ErrClosed is returned by a log that was closed. Clients take it as a reason
// to ask where the partition is now.
var ErrClosed error = kerr.NotLeaderForPartition

// Mark is a boundary between two batches, as an offset and as a place on disk.
type Mark struct {
	Offset   ids.Offset // of the first record after the boundary
	Segment  ids.Offset // base offset of the segment
	Position int64
}

// before reports whether m comes earlier on disk than other.
func (m Mark) before(other Mark) bool {
	return m.Segment < other.Segment || m.Segment == other.Segment && m.Position < other.Position
}

// State is what has to be remembered outside a log in order to recover it.
type State struct {
	// Start is the log's start when Bytes was counted.
	Start ids.Offset
	// Synced is the sync point. A fault below it is damage; one past it is
	// the trace of a crash.
	Synced Mark
	// Bytes is the size of the segments, from the one that holds Start up to
	// Synced. It reveals a missing or shortened segment without a read.
	// It is 0 while they are being rewritten.
	Bytes int64
	// Cleaned is the offset below which the log has been compacted.
	Cleaned ids.Offset
	// Purged is what Log.Purged returns.
	Purged ids.Offset
	// Committed is what the log's owner last gave to SetCommitted, up to Synced.
	Committed ids.Offset
}

// Log is one partition's records.
type Log struct {
	home atomic.Pointer[Env] // changed under every lock below
	id   ids.Partition

	// The locks are taken in this order. All but mu are held across I/O.
	maintaining iolock.Mutex // index files, snapshots, and removing anything
	writing     iolock.Mutex // appends
	syncing     iolock.Mutex // so that a failure cannot go to one Sync and success to another
	mu          sync.Mutex

	// Guarded by maintaining.
	snapshots snapshots
	marked    ids.Offset // the start in the marker's name
	expired   []*segment // before the start, and still on disk

	onDamage atomic.Pointer[func()]
	unstable atomic.Bool  // clear only if there is neither a hold nor an open transaction; set under mu
	gapEnd   atomic.Int64 // set before the end moves past it

	// Guarded by writing.
	producers producer.State
	leading   ids.LeaderEpoch
	laidOut   bool // the marker and the active segment exist

	// Guarded by mu, with segments[0].base <= start <= synced.Offset <= end.Offset.
	segments  []*segment // ascending, never empty
	start     ids.Offset
	synced    Mark
	end       Mark
	recent    recent
	epochs    epochs
	cleaned   ids.Offset
	purged    ids.Offset
	losses    []ids.Offset // in the names of files, ascending; changed under maintaining too
	suspects  []ids.Offset // the bases of segments that are to be verified
	committed ids.Offset
	holds     holds
	firstOpen ids.Offset // what producers says, for readers
	resizing  bool       // segments are about to be swapped
	cutting   *State     // stands for the log's while it is being cut
	cuts      int        // truncations and restarts so far
	// birth is the ticket of the log's directory, for Env.syncDir. A log that
	// never held a record has none, which makes creating a partition free.
	birth    ticket
	newNames bool // the directory has entries that may not be synced
	closed   bool
}

// New returns an empty log. It touches the disk at its first append.
func New(env *Env, id ids.Partition) *Log {
	l := &Log{id: id, leading: ids.NoLeaderEpoch, firstOpen: ids.NoOffset}
	l.home.Store(env)
	l.segments = []*segment{l.emptySegment(0)}
	return l
}

func (l *Log) env() *Env { return l.home.Load() }

// ID returns the partition that the log belongs to.
func (l *Log) ID() ids.Partition { return l.id }

// Start returns the first offset that may be read.
func (l *Log) Start() ids.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.start
}

// End returns the boundary after the last batch.
func (l *Log) End() Mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.end
}

// SyncPoint returns the offset below which the segments are synced.
func (l *Log) SyncPoint() ids.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.synced.Offset
}

// OnDisk reports whether the log has a directory.
func (l *Log) OnDisk() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.birth != unborn
}

// Size returns the bytes in all segments.
func (l *Log) Size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return totalSize(l.segments)
}

// State returns what Recover should be given for this log.
func (l *Log) State() State {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cutting != nil {
		return *l.cutting
	}
	state := State{
		Start: l.start, Synced: l.synced, Purged: l.purged,
		Cleaned: min(l.cleaned, l.synced.Offset), Committed: min(l.committed, l.synced.Offset),
	}
	if !l.resizing {
		state.Bytes = bytesBetween(l.segments, l.start, l.synced)
	}
	return state
}

// Committed returns the offset that was last given to SetCommitted, or that was
// recovered. It lies between the log's start and its end.
func (l *Log) Committed() ids.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(l.committed, l.start)
}

// SetCommitted takes note of the high watermark, and reports whether it has changed.
func (l *Log) SetCommitted(offset ids.Offset) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	offset = min(offset, l.end.Offset)
	changed, l.committed = offset != l.committed, offset
	return changed
}

// Producers describes the producers that have written to the log.
func (l *Log) Producers() []producer.Info {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.producers.Describe()
}

// ExpireProducers forgets the producers that have not appended since a time.
func (l *Log) ExpireProducers(idleSince time.Time) {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.producers.Expire(idleSince.UnixMilli())
}

// Close waits for writes in progress and gives up the files. It syncs nothing.
// Ranges that were read earlier stay valid, even if the directory is removed.
func (l *Log) Close() {
	for _, lock := range []*iolock.Mutex{&l.maintaining, &l.writing, &l.syncing} {
		lock.Lock()
		defer lock.Unlock()
	}
	l.mu.Lock()
	l.closed = true
	segments := l.segments
	l.mu.Unlock()
	retire(segments)
}

// Closed reports whether Close was called.
func (l *Log) Closed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closed
}

func (l *Log) logger() *slog.Logger {
	return l.env().Logger.With("partition", l.id.String())
}
