package replica

import "sync"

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
		signal(w.wake)
	}
	w.due[p] = struct{}{}
}

func (w *worklist) take() map[*Partition]struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	due := w.due
	w.due = nil
	return due
}
