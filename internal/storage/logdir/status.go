package logdir

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/ids"
)

// Status is what the controller is to know of the log directories.
type Status struct {
	// Epoch rises with every change.
	Epoch           int64
	Online, Offline []ids.DirID
	// Cordoned says that no directory takes new partitions.
	Cordoned bool
}

// Status returns the present one. A readmitted directory is part of it before it is
// one of Dirs.
func (s *Set) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status()
}

func (s *Set) status() Status {
	status := Status{Epoch: s.epoch, Cordoned: true}
	for _, d := range s.succeeded(s.Dirs()) {
		switch {
		case !d.offline():
			status.Online = append(status.Online, d.ID())
			status.Cordoned = status.Cordoned && s.isCordoned(d)
		case d.ID() != ids.DirID{}: // one that never had an id holds nothing
			status.Offline = append(status.Offline, d.ID())
		}
	}
	return status
}

// Changed is signalled after each change of the Status or of Dirs. It is for one receiver.
func (s *Set) Changed() <-chan struct{} { return s.changed }

// advance is called with s.mu held.
func (s *Set) advance() {
	s.epoch++
	chans.Signal(s.changed)
}

// View is what the metadata says of the log directories.
type View struct {
	// Epoch and Cordoned are those of the last Status that the controller has taken in.
	Epoch    int64
	Cordoned bool
	// CordonedPaths is the setting.
	CordonedPaths []string
}

// Follow takes in a view. A readmitted directory is put to use only once the controller
// knows of it, since that raises the leader epochs under which its replicas spoke before.
func (s *Set) Follow(view View) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for old, next := range s.successors {
		if next.epoch <= view.Epoch {
			dirs := slices.Clone(s.Dirs())
			dirs[slices.Index(dirs, old)] = next.dir
			s.dirs.Store(&dirs)
			delete(s.successors, old)
			old.endTenure()
			chans.Signal(s.changed) // it may have failed while it waited
		}
	}
	s.cordoned = view.CordonedPaths
	if view.Epoch == s.epoch && view.Cordoned != s.status().Cordoned {
		s.advance()
	}
}

// Cordoned reports whether a directory is closed to new partitions.
func (s *Set) Cordoned(d *Dir) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.isCordoned(d)
}

func (s *Set) isCordoned(d *Dir) bool {
	return slices.ContainsFunc(s.cordoned, func(path string) bool { return samePath(path, d.Path()) })
}
