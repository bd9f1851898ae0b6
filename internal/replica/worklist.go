package replica

import (
	"maps"
	"slices"
	"sync"

	"github.com/odradek-mq/odradek/internal/chans"
)

// worklist is the partitions that a goroutine has yet to attend to, each once.
type worklist struct {
	wake chan struct{} // signalled when it stops being empty

	mu  sync.Mutex
	due map[*Partition]struct{}
}

func newWorklist() *worklist { return &worklist{wake: make(chan struct{}, 1)} }

func (w *worklist) add(p *Partition) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.due == nil {
		w.due = make(map[*Partition]struct{})
		chans.Signal(w.wake)
	}
	w.due[p] = struct{}{}
}

// enrol puts p on the list or takes it off. listed is p's note of where it stands, which
// keeps the list's lock off the path of its appends. p.mu is held.
func (w *worklist) enrol(p *Partition, listed *bool, want bool) {
	switch {
	case *listed == want:
	case want:
		w.add(p)
	default:
		w.remove(p)
	}
	*listed = want
}

func (w *worklist) remove(p *Partition) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if delete(w.due, p); len(w.due) == 0 {
		w.due = nil
	}
}

func (w *worklist) list() []*Partition {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.due))
}

func (w *worklist) take() map[*Partition]struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	due := w.due
	w.due = nil
	return due
}
