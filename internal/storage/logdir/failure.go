package logdir

import (
	"errors"
	"fmt"
	"slices"
)

// ErrStalled is the cause of a directory's going offline when its disk does not answer.
var ErrStalled = errors.New("its disk has not finished an operation within log.dir.io.timeout.ms")

// failed is told of each directory that goes offline.
func (s *Set) failed(d *Dir, cause error) {
	s.opts.Logger.Error("a log directory failed and is offline", "dir", d.Path(), "error", cause)
	s.mu.Lock()
	s.advance()
	s.mu.Unlock()
	if err := s.CheckVital(); err != nil {
		s.opts.Fatal(err)
	}
}

// CheckVital says why the node cannot go on, if it cannot.
func (s *Set) CheckVital() error {
	if d := s.metadata; d != nil && d.offline() {
		return fmt.Errorf("the directory %s, which holds the metadata, failed: %w", d.Path(), d.Cause())
	}
	var errs []error
	for _, d := range s.latest() {
		if !d.offline() {
			return nil
		}
		errs = append(errs, fmt.Errorf("%s: %w", d.Path(), d.Cause()))
	}
	return fmt.Errorf("the last log directory has failed: %w", errors.Join(errs...))
}

// latest is Dirs with those that were readmitted. Follow may be waiting for a stalled disk.
func (s *Set) latest() []*Dir {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.succeeded(s.Dirs())
}

func (s *Set) canSpare(d *Dir) bool {
	return d != s.metadata && slices.ContainsFunc(s.latest(), func(other *Dir) bool { return other != d && !other.offline() })
}

// stalled is told when a directory's disk stops answering, and when it answers again.
// The node goes on without it if it can. If not, it waits, and has others take over.
func (s *Set) stalled(d *Dir, stalled bool) {
	s.stalls.Lock()
	defer s.stalls.Unlock()
	_, waited := s.stalls.vital[d]
	switch {
	case !stalled && !waited, stalled && d.offline():
		return
	case !stalled:
		s.opts.Logger.Info("a directory's disk answers again", "dir", d.Path())
		delete(s.stalls.vital, d)
	case s.canSpare(d):
		_ = d.disk.Fail(ErrStalled)
		return
	default:
		s.opts.Logger.Error("a directory that the node cannot do without is stalled; other nodes take over until it answers",
			"dir", d.Path(), "error", ErrStalled)
		s.stalls.vital[d] = struct{}{}
	}
	s.opts.Stalled(len(s.stalls.vital) > 0)
}

// reviewStalls gives up a stalled directory that is no longer the last.
func (s *Set) reviewStalls() {
	s.stalls.Lock()
	defer s.stalls.Unlock()
	for d := range s.stalls.vital {
		if s.canSpare(d) {
			_ = d.disk.Fail(ErrStalled)
			delete(s.stalls.vital, d)
			s.opts.Stalled(len(s.stalls.vital) > 0)
		}
	}
}
