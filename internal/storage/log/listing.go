package log

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
)

// listing is a log's directory, sorted by kind of file.
type listing struct {
	exists    bool
	marked    ids.Offset // ids.NoOffset if there is no marker
	segments  []*segment
	snapshots []ids.Offset
	losses    []ids.Offset
	suspects  []ids.Offset
	swaps     []swap
	leftovers []string // of work that a crash interrupted
}

func (l *Log) list() (listing, error) {
	names, err := l.env().FS.List(l.dir())
	found := listing{exists: err == nil, marked: ids.NoOffset}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return found, err
	}
	for _, name := range names {
		if start, topic, ok := parseMarker(name); ok && topic == l.id.TopicID {
			found.marked = start
		}
		if s, ok := parseSwap(name); ok {
			found.swaps = append(found.swaps, s)
		}
		path := filepath.Join(l.dir(), name)
		switch offset, ext, ok := parseName(name); {
		case !ok:
		case ext == segmentExt:
			info, err := l.env().FS.Stat(path)
			if err != nil {
				return found, err
			}
			found.segments = append(found.segments, l.newSegment(offset, info.Size()))
		case ext == snapshotExt:
			found.snapshots = append(found.snapshots, offset)
		case ext == lossExt:
			found.losses = append(found.losses, offset)
		case strings.HasSuffix(ext, diskfile.TempSuffix), besideSegment(ext) && !hasSegment(names, name[:offsetDigits]):
			found.leftovers = append(found.leftovers, path)
		case ext == quarantineExt:
			found.suspects = append(found.suspects, offset)
		}
	}
	return found, nil
}

func besideSegment(ext string) bool {
	return ext == indexExt || ext == abortsExt || ext == quarantineExt
}

func hasSegment(sortedNames []string, digits string) bool {
	_, found := slices.BinarySearch(sortedNames, digits+segmentExt)
	return found
}

// listSegments returns the segments that hold the log from its start on. It takes
// note of the snapshots, brings known.Start up to date, and finishes what a crash
// interrupted. It returns none only for a log that was never on disk.
func (l *Log) listSegments(known *State) ([]*segment, error) {
	found, err := l.list()
	if err != nil || found.marked == ids.NoOffset && *known == (State{}) {
		return nil, err
	}
	if len(found.swaps) > 0 {
		// The decision may be in memory only, like the changes below.
		if err := l.env().FS.SyncDir(l.dir()); err != nil {
			return nil, err
		}
		if err := l.finishSwap(found.swaps[0], found.segments); err != nil {
			return nil, err
		}
		return l.listSegments(known)
	}
	// A killed process leaves changes that are visible and yet not durable.
	unsynced := len(found.leftovers) > 0 || found.marked != known.Start
	if found.marked == ids.NoOffset {
		if err := l.restoreMarker(found.exists, known.Start); err != nil {
			return nil, err
		}
	} else if found.marked != known.Start {
		known.Start, known.Bytes = found.marked, 0
	}
	l.marked, l.snapshots, l.losses = known.Start, snapshots{offsets: found.snapshots}, found.losses
	l.suspects = found.suspects

	// Segments are created in order, so the log begins with the one that
	// holds its start, though a power cut may have kept a later one only.
	segments := found.segments
	neverSynced := known.Synced.Offset <= known.Start && len(found.snapshots) == 0
	if len(segments) == 0 || neverSynced && segments[0].base > known.Start {
		segments, unsynced = slices.Insert(segments, 0, l.newSegment(known.Start, 0)), true
		if err := segments[0].create(); err != nil {
			return nil, err
		}
	}
	if unsynced {
		if err := l.syncFiles(segments[len(segments)-1:], true, inherited); err != nil {
			return nil, err
		}
	}

	n := holding(segments, known.Start)
	for _, s := range segments[:n] {
		err = errors.Join(err, l.removeSegment(s))
	}
	for _, path := range found.leftovers {
		err = errors.Join(err, l.env().FS.Remove(path))
	}
	return segments[n:], err
}

// restoreMarker puts back the marker of a log that is known to have had one.
func (l *Log) restoreMarker(dirExists bool, start ids.Offset) error {
	l.logger().Warn("the file that marks the log's start is missing or misnamed; the start is that of the last checkpoint", "dir", l.dir(), "start", start)
	if !dirExists {
		if err := l.createDir(); err != nil {
			return err
		}
		if err := l.env().FS.SyncDir(l.env().Dir); err != nil {
			return err
		}
	}
	return touch(l.env().FS, l.markerPath(start))
}
