package log

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/odradek-mq/odradek/internal/vfs"
)

// quarantine gives s the holes that a verification has found. Nothing that the disk
// refuses keeps them from readers.
func (l *Log) quarantine(s *segment, found holes) error {
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	if l.Closed() {
		return ErrClosed
	} else if l.replaced(s) {
		return errMoved
	}
	l.mu.Lock()
	suspected := slices.Contains(l.suspects, s.base)
	l.mu.Unlock()
	fresh := found.inherit(s.holes)
	switch changed := !slices.Equal(found, s.holes); {
	case !changed && !suspected && len(found) == 0:
		return nil
	case !changed && !suspected:
		return ignorePassing(l.recordHoles(s)) // a full disk may have refused it so far
	case len(fresh) == 0:
		// What the reader saw may have got into the index.
		s = l.revise(s, func(s *segment) { s.holes, s.index, s.acquitted = found, nil, l.env().Now() })
		return ignorePassing(l.recordHoles(s))
	}

	l.logger().Error("found damage in a segment; it is not served", "file", s.file.Path(),
		"holes", len(fresh), "offsets", fresh[:min(len(fresh), maxListedGaps)])
	defer l.announceDamage()
	sealErr := l.sealSegment(s.base)
	s = l.revise(s, func(s *segment) { s.holes, s.index = found, nil })
	for _, err := range []error{sealErr, l.recordHoles(s), l.restoreSize(s), l.snapshotPast(s)} {
		if err := ignorePassing(err); err != nil {
			return err
		}
	}
	return nil
}

// inherit gives up those of the holes that were given up before, and returns the new ones.
func (hs holes) inherit(known holes) (fresh holes) {
	for i, h := range hs {
		if same := known.within(h.bytes); len(same) == 1 && same[0].bytes == h.bytes {
			hs[i] = same[0]
		} else {
			fresh = append(fresh, h)
		}
	}
	return fresh
}

func ignorePassing(err error) error {
	if vfs.IsPassing(err) {
		return nil
	}
	return err
}

// revise puts a changed copy in the place of s. Whoever is at work on s finds it
// replaced and looks again, so holes need no lock. If change drops the index, a
// reader rebuilds it once recordHoles has removed its file. l.maintaining is held.
func (l *Log) revise(s *segment, change func(*segment)) *segment {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.syncing.Lock()
	defer l.syncing.Unlock()
	defer retire([]*segment{s})
	l.mu.Lock()
	defer l.mu.Unlock()
	next := *s
	next.file, next.indexFile = l.env().Files.File(s.file.Path()), l.env().Files.File(s.indexFile.Path())
	change(&next)
	if s == last(l.segments) {
		next.index = s.index // appends cannot do without
		l.recent.reset(l.end)
	}
	l.segments = slices.Clone(l.segments)
	l.segments[holding(l.segments, s.base)] = &next
	return &next
}

// recordHoles brings the files beside s in line with its holes. The quarantine file
// outlasts an index that may have been built from damaged bytes. l.maintaining is held.
func (l *Log) recordHoles(s *segment) error {
	fsys, path := l.env().FS, l.path(s.base, quarantineExt)
	if s.index == nil {
		if err := remove(fsys, s.indexFile.Path()); err != nil {
			return err
		}
	}
	if len(s.holes) > 0 {
		if err := touch(fsys, path); err != nil {
			return err
		}
	}
	if err := fsys.SyncDir(l.dir()); err != nil || len(s.holes) > 0 {
		return err
	}
	return remove(fsys, path)
}

// lift removes the quarantine file of a segment whose holes have gone with its bytes.
func (l *Log) lift(s *segment) error {
	if len(s.holes) == 0 {
		return nil
	}
	return remove(l.env().FS, l.path(s.base, quarantineExt))
}

// restoreSize pads a file that was shortened or has vanished, so that the next start
// finds a hole to patch and not a log to take apart. l.maintaining is held.
func (l *Log) restoreSize(s *segment) error {
	f, err := s.file.Acquire()
	if errors.Is(err, fs.ErrNotExist) {
		if f, err = s.file.Create(); err == nil {
			l.mu.Lock()
			l.newNames = true
			l.mu.Unlock()
		}
	}
	if err != nil {
		return err
	}
	defer s.file.Release()
	l.writing.Lock()
	defer l.writing.Unlock()
	if size, err := f.Size(); err != nil || size >= s.size {
		return err
	}
	return setSize(f, s.size)
}

// snapshotPast keeps the replay of the next start out of s. l.maintaining is held.
func (l *Log) snapshotPast(s *segment) error {
	if l.snapshots.newest.Segment > s.base {
		_, err := l.Sync()
		return err
	}
	return l.writeSnapshot()
}
