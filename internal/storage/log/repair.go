package log

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"slices"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// Salvage opens a log whose State is lost. With no sync point to tell a crash
// from damage, it takes every fault for damage and cuts nothing.
func Salvage(env *Env, id ids.Partition, journaled []batch.Batch) (*Log, error) {
	l := New(env, id)
	known := UnknownState()
	segments, err := l.listSegments(&known)
	if err == nil {
		segments, known, err = l.repair(segments, known)
	}
	retire(segments)
	if err != nil {
		return nil, fmt.Errorf("checking %s: %w", l.dir(), err)
	}
	if l, err = Recover(env, id, known, journaled); err != nil {
		return nil, err
	}
	// Until its State is recorded, only a snapshot can say that the log's gaps
	// lie below its sync point.
	if err := l.writeSnapshot(); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

const unknownSyncPoint ids.Offset = math.MaxInt64

func damageIn(path, format string, args ...any) error {
	return &diskfile.DamageError{Path: path, Reason: fmt.Sprintf(format, args...)}
}

// repair rewrites the segments that begin below the sync point without their
// damaged bytes, which it sets aside. The offsets of lost records become a gap
// that FirstLost tells of. It returns the segments and state that result.
func (l *Log) repair(segments []*segment, known State) ([]*segment, State, error) {
	l.env().lost.Store(true)
	// Snapshots hold positions, and those are about to move.
	if err := l.removeSnapshots(func(ids.Offset) bool { return true }); err != nil {
		return segments, known, err
	}
	if err := l.env().FS.SyncDir(l.dir()); err != nil {
		return segments, known, err
	}

	missing := gaps{start: known.Start}
	defer missing.report(l.logger())
	synced := known.Synced.Offset
	end := Mark{Offset: segments[0].base, Segment: segments[0].base}
	missing.add(known.Start, end.Offset)
	if err := l.markLoss(&missing); err != nil {
		return segments, known, err
	}
	n := 0
	for ; n < len(segments) && segments[n].base < synced; n++ {
		limit := unknownSyncPoint
		if n+1 < len(segments) {
			limit = segments[n+1].base
		}
		s := segments[n]
		sound, err := s.sift(synced, limit, &missing)
		if err != nil {
			return segments, known, err
		}
		if due := min(limit, synced); due != unknownSyncPoint {
			missing.add(sound.next, due)
		}
		if err := l.markLoss(&missing); err != nil {
			return segments, known, err
		}
		if segments[n], err = l.keepOnly(s, sound.spans); err != nil {
			return segments, known, err
		}
		end = Mark{Offset: sound.next, Segment: s.base, Position: segments[n].size}
	}

	if end.Offset < synced && synced != unknownSyncPoint {
		end = Mark{Offset: synced, Segment: synced}
		if n == len(segments) || segments[n].base != synced {
			s := l.newSegment(synced, 0)
			segments = slices.Insert(segments, n, s)
			if err := s.create(); err != nil {
				return segments, known, err
			}
		}
	}
	known.Synced, known.Bytes = end, bytesBetween(segments, known.Start, end)
	return segments, known, errors.Join(l.env().FS.SyncDir(l.dir()), l.env().FS.SyncDir(l.env().Dir))
}

// gaps collects, in order, the offsets from start on that a repair finds no record for.
type gaps struct {
	start  ids.Offset
	count  int
	lowest ids.Offset
	first  []string
}

// maxListedGaps bounds a report, since a compacted log can have millions.
const maxListedGaps = 20

func (g *gaps) add(from, to ids.Offset) {
	if from = max(from, g.start); from >= to {
		return
	}
	if g.count++; g.count == 1 {
		g.lowest = from
	}
	if g.count <= maxListedGaps {
		g.first = append(g.first, fmt.Sprintf("%d-%d", from, to-1))
	}
}

func (g *gaps) report(logger *slog.Logger) {
	if g.count > 0 {
		logger.Error("records are lost, unless compaction removed them; readers will skip their offsets if no other replica has them", "gaps", g.count, "offsets", g.first)
	}
}

// sifted is what is sound in a segment.
type sifted struct {
	spans []span
	next  ids.Offset // after the last sound batch
}

// sift finds what is sound in s, whose offsets lie below limit.
func (s *segment) sift(synced, limit ids.Offset, missing *gaps) (sifted, error) {
	found := sifted{next: s.base}
	scan, err := s.scan(0, s.size, walkWindow)
	if err != nil {
		return found, err
	}
	defer scan.close()
	err = scan.sift(synced, limit, func(b sound) {
		missing.add(found.next, b.base)
		found.next = b.next
		if n := len(found.spans); n > 0 && found.spans[n-1].to == b.bytes.from {
			found.spans[n-1].to = b.bytes.to
		} else {
			found.spans = append(found.spans, b.bytes)
		}
	})
	return found, err
}

// keepOnly durably reduces s to the sound spans, and returns its successor. The
// bytes between them go to a file beside it.
func (l *Log) keepOnly(s *segment, sound []span) (*segment, error) {
	var damaged []span
	var kept, at int64
	for _, sp := range append(sound, span{s.size, s.size}) {
		if sp.from > at {
			damaged = append(damaged, span{at, sp.from})
		}
		kept, at = kept+sp.to-sp.from, sp.to
	}
	if len(damaged) == 0 {
		return s, s.sync()
	}

	aside := l.path(s.base, "."+ids.FormatUUID(ids.NewUUID())+damagedExt)
	temp := s.file.Path() + diskfile.TempSuffix
	if err := errors.Join(l.copySpans(s, damaged, aside), l.copySpans(s, sound, temp)); err != nil {
		return s, err
	}
	retire([]*segment{s})
	if err := l.removeIndexes(s.base); err != nil {
		return s, err
	}
	if err := l.env().FS.SyncDir(l.dir()); err != nil {
		return s, err
	}
	l.logger().Error("set damaged bytes aside", "file", s.file.Path(), "position", damaged[0].from, "bytes", s.size-kept, "to", aside)
	return l.newSegment(s.base, kept), l.env().FS.Rename(temp, s.file.Path())
}

// copySpans writes spans of s to a new file and syncs it.
func (l *Log) copySpans(s *segment, spans []span, path string) (err error) {
	var src, dst vfs.File
	if src, err = s.file.Acquire(); err != nil {
		return err
	}
	defer s.file.Release()
	if dst, err = l.env().FS.Create(path); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dst.Close()) }()
	w := io.NewOffsetWriter(dst, 0)
	for _, sp := range spans {
		if err := src.SendTo(w, sp.from, sp.to-sp.from); err != nil {
			return err
		}
	}
	return dst.Sync()
}
