package log

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

var snapshotFormat = diskfile.Format{Magic: "ODST", Version: 1}

// snapshot is the state that replaying the log up to a mark would give. It is
// written only after the log is synced that far.
type snapshot struct {
	at        Mark
	epochs    epochs
	holds     holds
	aborts    []summarized // ascending
	producers producer.State
}

func (s *snapshot) encode(owner uint32) []byte {
	b := kbin.AppendInt64(kbin.AppendUint32(nil, owner), int64(s.at.Offset))
	b = kbin.AppendInt64(b, int64(s.at.Segment))
	b = kbin.AppendInt64(b, s.at.Position)
	b = kbin.AppendArrayLen(b, len(s.epochs))
	for _, e := range s.epochs {
		b = kbin.AppendInt32(b, int32(e.epoch))
		b = kbin.AppendInt64(b, int64(e.start))
		b = kbin.AppendInt64(b, int64(e.first))
	}
	b = kbin.AppendArrayLen(b, len(s.holds))
	for _, h := range s.holds {
		b = kbin.AppendInt64(b, int64(h.first))
		b = kbin.AppendInt64(b, int64(h.last))
	}
	b = kbin.AppendArrayLen(b, len(s.aborts))
	for _, a := range s.aborts {
		b = kbin.AppendInt64(b, int64(a.segment))
		b = kbin.AppendInt64(b, a.count)
		b = kbin.AppendInt64(b, int64(a.first))
		b = kbin.AppendInt64(b, int64(a.last))
		b = kbin.AppendInt64(b, int64(a.digest))
	}
	return s.producers.AppendSnapshot(b)
}

// decodeSnapshot refuses the snapshot of another log or offset: a start takes one as proof
// that the log was synced that far.
func decodeSnapshot(payload []byte, owner uint32, offset ids.Offset) (s snapshot, err error) {
	r := kbin.Reader{Src: payload}
	foreign := r.Uint32() != owner
	s.at = Mark{Offset: ids.Offset(r.Int64()), Segment: ids.Offset(r.Int64()), Position: r.Int64()}
	for range r.ArrayLen() {
		s.epochs = s.epochs.begin(ids.LeaderEpoch(r.Int32()), ids.Offset(r.Int64()), ids.Offset(r.Int64()))
	}
	s.decodeTransactions(&r)
	switch {
	case !r.Ok() || s.at.Position < 0 || s.at.Segment < 0 || s.at.Segment > s.at.Offset:
		return s, errors.New("the snapshot is malformed")
	case foreign || s.at.Offset != offset:
		return s, errors.New("the snapshot is that of another log or offset")
	}
	s.producers, err = producer.Restore(r.Src)
	return s, err
}

func (s *snapshot) decodeTransactions(r *kbin.Reader) {
	for range r.ArrayLen() {
		s.holds = append(s.holds, hold{first: ids.Offset(r.Int64()), last: ids.Offset(r.Int64())})
	}
	for range r.ArrayLen() {
		s.aborts = append(s.aborts, summarized{ids.Offset(r.Int64()), abortSummary{
			count: r.Int64(), first: ids.Offset(r.Int64()), last: ids.Offset(r.Int64()), digest: uint64(r.Int64()),
		}})
	}
}

// skipTo has a replay go on from the head of the log's first segment, if s is from
// before it or is none at all.
func (s *snapshot) skipTo(first ids.Offset) {
	if s.at.Offset < first {
		s.producers.ForgetTransactions()
	}
	if s.at.Segment < first {
		s.at = Mark{Offset: first, Segment: first}
	}
}

// A snapshot costs two syncs and saves the next start from reading the log
// since the last one. These bounds weigh the one against the other.
const (
	// minSnapshotBytes of log are cheaper to read than to snapshot.
	minSnapshotBytes = 64 << 10
	// maxSnapshotBytes of log get a snapshot at the next checkpoint.
	maxSnapshotBytes = 16 << 20
	// maxSnapshotDelay is how long anything in between waits.
	maxSnapshotDelay = 30 * time.Second
)

// snapshots tracks a log's snapshot files. The newest one of each segment is
// kept, so that a truncation replays about one segment at most. So is the newest
// of those that are committed, so that it usually replays much less.
type snapshots struct {
	offsets []ids.Offset // of the files, ascending
	newest  Mark
	waiting time.Time // since when the next one has been worth writing
}

// upTo returns the offset of the newest snapshot that is not past limit, or ids.NoOffset.
func (s *snapshots) upTo(limit ids.Offset) ids.Offset {
	for _, offset := range slices.Backward(s.offsets) {
		if offset <= limit {
			return offset
		}
	}
	return ids.NoOffset
}

type urgency int8

const (
	snapshotNever urgency = iota
	snapshotSoon
	snapshotNow
)

// urgency says how soon a log that ends at end needs a snapshot.
func (s *snapshots) urgency(end Mark, now time.Time) urgency {
	behind := end.Position - s.newest.Position
	switch {
	case end.Offset == s.newest.Offset:
		return snapshotNever
	case end.Segment != s.newest.Segment || behind >= maxSnapshotBytes:
		return snapshotNow
	case behind < minSnapshotBytes:
		return snapshotNever
	case s.waiting.IsZero():
		s.waiting = now
	case now.Sub(s.waiting).Abs() >= maxSnapshotDelay:
		return snapshotNow
	}
	return snapshotSoon
}

// writeSnapshot syncs the log and snapshots its end. l.maintaining is held.
func (l *Log) writeSnapshot() error {
	l.writing.Lock()
	l.mu.Lock()
	// An epoch with no records may never get any, and a restart must not find it.
	at, epochs, committed := l.end, slices.Clone(l.epochs.before(l.end.Offset)), l.committed
	state := snapshot{at: at, epochs: epochs, holds: slices.Clone(l.holds), aborts: summarizeAborts(l.segments), producers: l.producers}
	l.mu.Unlock()
	payload := state.encode(l.owner())
	l.writing.Unlock()

	if _, err := l.Sync(); err != nil {
		return err
	}
	if err := l.fileAllAborts(1); err != nil {
		return err
	}
	if err := snapshotFormat.Replace(l.env().FS, l.path(at.Offset, snapshotExt), payload); err != nil {
		return err
	}
	s := &l.snapshots
	s.offsets = slices.Compact(append(s.offsets, at.Offset))
	s.newest, s.waiting = at, time.Time{}
	spared := s.upTo(committed)
	return l.removeSnapshots(func(o ids.Offset) bool { return o >= at.Segment && o < at.Offset && o != spared })
}

// removeSnapshots removes the snapshots at the offsets that match. The caller
// syncs the directory if it matters. l.maintaining is held.
func (l *Log) removeSnapshots(match func(ids.Offset) bool) error {
	for _, offset := range l.snapshots.offsets {
		if match(offset) {
			if err := remove(l.env().FS, l.path(offset, snapshotExt)); err != nil {
				return err
			}
		}
	}
	l.snapshots.offsets = slices.DeleteFunc(l.snapshots.offsets, match)
	return nil
}

// readSnapshot returns the newest sound snapshot that is not past limit, if any.
// It removes the damaged ones that it comes across.
func (l *Log) readSnapshot(limit ids.Offset) (snapshot, bool, error) {
	for offset := l.snapshots.upTo(limit); offset != ids.NoOffset; offset = l.snapshots.upTo(limit) {
		payload, err := snapshotFormat.Read(l.env().FS, l.path(offset, snapshotExt))
		if err != nil && !isDamage(err) {
			return snapshot{}, false, err
		}
		if err == nil {
			var s snapshot
			if s, err = decodeSnapshot(payload, l.owner(), offset); err == nil {
				return s, true, nil
			}
		}
		l.logger().Warn("dropping a damaged snapshot; the log is replayed in its place", "file", l.path(offset, snapshotExt), "error", err)
		if err := l.removeSnapshots(func(o ids.Offset) bool { return o == offset }); err != nil {
			return snapshot{}, false, err
		}
	}
	return snapshot{}, false, nil
}
