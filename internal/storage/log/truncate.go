package log

import (
	"errors"
	"fmt"
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// Truncate durably removes the batch or hole that holds offset and all later ones, and
// rebuilds the producers, transactions and epochs without them. The log then ends where
// that began, or at offset if nothing holds it; if that is below its
// start, it is as after Restart. It is left with no leader.
//
// It calls record, which makes the log's State durable, before it removes anything.
// An error other than an *UnfinishedError leaves the records as they were. A crash
// leaves those that were to stay, and maybe the first of the others.
func (l *Log) Truncate(offset ids.Offset, record func() error) error {
	l.Lead(ids.NoLeaderEpoch)
	for offset < l.End().Offset {
		if offset < l.Start() {
			return l.Restart(offset, record)
		}
		at, in, err := l.boundary(offset)
		if err != nil {
			return err
		}
		if h, ok := in.holes.at(offset); ok {
			at.Offset = h.From
		}
		if err := l.truncateAt(at, in, record); !errors.Is(err, errMoved) {
			return err
		}
	}
	return nil
}

// errMoved says that retention or compaction took a segment while no lock was held.
var errMoved = errors.New("the segment was replaced")

// truncateAt cuts the log at a boundary in the given segment.
func (l *Log) truncateAt(at Mark, in *segment, record func() error) error {
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.replaced(in) {
		return errMoved
	}
	if at.Offset < l.Start() {
		return l.restart(at.Offset, record)
	}
	if _, err := l.Sync(); err != nil {
		return err
	}

	n := holding(l.segments, at.Segment)
	c := &cut{log: l, start: l.start, end: at.Offset, kept: l.segments[:n], dropped: l.segments[n:]}
	var err error
	if in.base < at.Offset {
		c.shortened, c.position, c.dropped = in, at.Position, c.dropped[1:]
		if c.aborts, err = l.abortsBefore(in, at.Offset); err != nil {
			return err
		}
	}
	if c.rewound, err = l.rewind(at); err != nil {
		return err
	}
	c.state = l.State()
	c.state.Synced, c.state.Bytes = at, bytesBetween(l.segments, l.start, at)
	c.state.Cleaned, c.state.Committed = min(c.state.Cleaned, at.Offset), min(c.state.Committed, at.Offset)
	return c.run(record)
}

// Restart durably empties the log and has it begin at an offset, which may lie
// anywhere. It is left with no producers, no epochs and no leader. Its use of
// record, its errors and what a crash leaves are as for Truncate.
func (l *Log) Restart(at ids.Offset, record func() error) error {
	if at < 0 {
		return fmt.Errorf("the log of %s cannot begin at offset %d", l.id, at)
	}
	l.Lead(ids.NoLeaderEpoch)
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.restart(at, record)
}

// restart is Restart with l.maintaining and l.writing held.
func (l *Log) restart(at ids.Offset, record func() error) error {
	if l.Closed() {
		return ErrClosed
	}
	if !l.laidOut {
		if at == 0 {
			return nil
		}
		if err := l.create(l.segments[0]); err != nil {
			return err
		}
	}
	if _, err := l.Sync(); err != nil {
		return err
	}
	// Nothing that was trimmed may be found again once the start is below it.
	if err := l.removeExpired(); err != nil {
		return err
	}
	if err := l.env().FS.SyncDir(l.dir()); err != nil {
		return err
	}
	// The zero State promises nothing, so it is true at every step.
	c := &cut{log: l, start: at, end: at, dropped: l.segments, rewound: rewound{from: Mark{Offset: at, Segment: at}}}
	return c.run(record)
}

// cut is one truncation or restart. l.maintaining and l.writing are held throughout.
//
// The log goes on in a new file, never in the bytes that it gave up. A Range that
// was read before, or a page that the kernel has yet to send, would otherwise
// show the next leader's records as if they followed the last one's.
type cut struct {
	log        *Log
	start, end ids.Offset
	state      State // holds before, during and after the cut

	// The segments, in order. Only a truncation has the first two.
	kept      []*segment
	shortened *segment // to position; nil if the cut falls between segments
	position  int64
	aborts    *abortIndex // what is left of the shortened one's
	dropped   []*segment

	// rewound.from is the newest snapshot that stays, or else where the first segment begins.
	rewound
}

// run does all that needs room or a descriptor first, so that a lack of either
// only postpones the cut.
func (c *cut) run(record func() error) error {
	l := c.log
	var shortened vfs.File
	if c.shortened != nil {
		var err error
		if shortened, err = c.shortened.file.Acquire(); err != nil {
			return err
		}
		defer c.shortened.file.Release()
	}
	file, err := c.prepare(record)
	if err != nil {
		// The lower sync point may have been recorded, and any gap may lie past it.
		l.gapEnd.Store(int64(l.End().Offset))
		l.setCutting(nil)
		return errors.Join(err, remove(l.env().FS, c.tempPath()), remove(l.env().FS, l.cutNoticePath()))
	}

	l.syncing.Lock()
	defer l.syncing.Unlock()
	active := l.emptySegment(c.end)
	active.file.Adopt(file)
	defer active.file.Release()
	c.install(active)
	if err := c.finish(shortened); err != nil {
		return &UnfinishedError{err}
	}
	l.setCutting(nil)
	return nil
}

func (c *cut) tempPath() string { return c.log.path(c.end, segmentExt+diskfile.TempSuffix) }

// prepare lowers the sync point, and returns the file of the next active segment.
func (c *cut) prepare(record func() error) (vfs.File, error) {
	l := c.log
	if err := touch(l.env().FS, l.cutNoticePath()); err != nil {
		return nil, err
	}
	file, err := l.env().FS.Create(c.tempPath())
	if err != nil {
		return nil, err
	}
	l.setCutting(&c.state)
	if err := record(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (l *Log) setCutting(state *State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cutting = state
}

// install shows readers the result. Those who are at work on a segment that
// changes find it replaced, and look again.
func (c *cut) install(active *segment) {
	l := c.log
	segments := slices.Clone(c.kept)
	if c.shortened != nil {
		segments = append(segments, l.newSegment(c.shortened.base, c.position))
		last(segments).aborts, last(segments).holes = c.aborts, c.shortened.holes.before(c.position)
	}
	segments = append(segments, active)
	l.producers = c.producers
	l.gapEnd.Store(0)

	l.mu.Lock()
	l.segments, l.start = segments, c.start
	l.end = Mark{Offset: c.end, Segment: c.end}
	l.synced = l.end
	l.recent.reset(l.end)
	l.epochs = l.epochs.before(c.state.Synced.Offset)
	l.cleaned, l.purged, l.committed = c.state.Cleaned, c.state.Purged, c.state.Committed
	l.holds = c.holds
	l.showOpen()
	l.cuts++
	l.mu.Unlock()

	retire(c.dropped)
	if c.shortened != nil {
		retire([]*segment{c.shortened})
	}
}

// finish brings the files in line. Each step is durable before the next begins.
func (c *cut) finish(shortened vfs.File) error {
	l := c.log
	// A snapshot would vouch for records that are about to go.
	restarts := c.state == State{}
	if stale := func(o ids.Offset) bool { return restarts || o > c.end }; slices.ContainsFunc(l.snapshots.offsets, stale) {
		if err := l.removeSnapshots(stale); err != nil {
			return err
		}
		if err := l.env().FS.SyncDir(l.dir()); err != nil {
			return err
		}
	}
	l.snapshots = snapshots{offsets: l.snapshots.offsets, newest: c.from}

	// The sync point may lie at the head of the segment that the new one replaces,
	// so that name is never without a file.
	dropped := c.dropped
	if !restarts && c.shortened == nil {
		if err := l.removeIndexes(dropped[0].base); err != nil {
			return err
		}
		dropped = dropped[1:]
	}
	if len(c.dropped) > 0 {
		if err := l.removeTail(dropped); err != nil {
			return err
		}
	}
	if shortened != nil {
		if err := setSize(shortened, c.position); err != nil {
			return err
		}
	}
	if err := l.env().FS.Rename(c.tempPath(), l.path(c.end, segmentExt)); err != nil {
		return err
	}
	if err := l.moveMarker(c.start); err != nil {
		return err
	}
	if err := c.lift(); err != nil {
		return err
	}
	return remove(l.env().FS, l.cutNoticePath())
}

// lift ends the quarantine of the segment whose name has outlived the cut, unless
// it still has a hole.
func (c *cut) lift() error {
	switch {
	case c.shortened == nil:
		return c.log.lift(c.dropped[0])
	case len(c.shortened.holes.before(c.position)) == 0:
		return c.log.lift(c.shortened)
	}
	return nil
}

// cutNoticePath names an empty file that exists while segments are being cut. A
// kill can leave a cut made and not synced, for a later power cut to undo beneath
// new records. The file tells the next start to sync it.
func (l *Log) cutNoticePath() string { return l.path(0, ".cut"+diskfile.TempSuffix) }

// removeTail durably removes the last segments of a log.
func (l *Log) removeTail(segments []*segment) error {
	for _, s := range slices.Backward(segments) {
		if err := l.removeSegment(s); err != nil {
			return err
		}
	}
	return l.env().FS.SyncDir(l.dir())
}
