package sim

import (
	"errors"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/odradek-mq/odradek/internal/vfs"
)

// disk is a bay for one volume, which holds one of a node's directories.
type disk struct {
	dir string

	mu     sync.Mutex
	mem    *vfs.Mem
	user   *life // nil while the node is down
	before func(vfs.Op)

	failure, hang *trouble
	incidents     int  // how many operations have failed or hung
	stalls        int  // how many hangs were long enough to take it offline
	unattended    bool // it has given its user an error, and no operator has come since
	destroyed     bool // only another will do
	replaced      bool // it is another, and the node has yet to be told
}

// symptom says which operations a trouble strikes.
type symptom struct {
	name     string
	strikes  func(vfs.Op) bool
	once     bool
	dropsOut bool // the volume loses what is not synced, and the files that are open
}

var (
	oneChange    = symptom{name: "one change", strikes: vfs.Op.Mutates, once: true}
	oneOperation = symptom{name: "one operation", strikes: anyOp, once: true}
	everything   = symptom{name: "everything", strikes: anyOp}
	syncs        = symptom{name: "syncs", strikes: isSync}
	reads        = symptom{name: "reads", strikes: func(op vfs.Op) bool { return op.Kind == vfs.OpRead }}
	theDevice    = symptom{name: "the device", strikes: anyOp, dropsOut: true}
)

func anyOp(vfs.Op) bool     { return true }
func isSync(op vfs.Op) bool { return op.Kind == vfs.OpSync || op.Kind == vfs.OpSyncDir }

// trouble is a failure or a hang.
type trouble struct {
	symptom
	spare int // how many operations it lets pass first

	// Of a hang.
	lasts time.Duration
	// relapse, if positive, is how many operations it lets pass before it begins once more.
	relapse int
	ends    time.Time // zero until it has begun
	over    chan struct{}
}

func (t *trouble) hits(op vfs.Op) bool {
	if t == nil || !t.strikes(op) {
		return false
	}
	t.spare--
	return t.spare == -1 || t.spare < 0 && !t.once
}

// holds is hits for a hang, which ends by itself.
func (t *trouble) holds(op vfs.Op) bool {
	now := time.Now()
	if t != nil && t.relapse > 0 && !t.ends.IsZero() && !now.Before(t.ends) {
		t.spare, t.relapse, t.ends = t.relapse, 0, time.Time{}
	}
	if !t.hits(op) {
		return false
	}
	if t.ends.IsZero() {
		t.ends = now.Add(t.lasts)
	}
	return now.Before(t.ends)
}

// insertBlank puts an empty volume into the bay. Their sizes differ, and so do their reserves.
func (d *disk) insertBlank(r *rand.Rand) error {
	mem := vfs.NewMem(r.Uint64())
	mem.SetCapacity(pick[int64](r, 64<<20, 96<<20, 1<<30))
	err := vfs.MkdirAll(mem, filepath.Dir(d.dir))
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.mem != nil {
		d.mem.Kill()
	}
	d.mount(mem)
	return err
}

// mount is called with d.mu held.
func (d *disk) mount(mem *vfs.Mem) {
	d.mem = mem
	if l, before := d.user, d.before; l != nil {
		mem.Intercept(func(op vfs.Op) error {
			before(op)
			d.hold(l, op)
			return d.fail(l, op)
		})
	}
}

func (d *disk) attach(l *life, before func(vfs.Op)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.user, d.before, d.unattended = l, before, false
	d.mount(d.mem)
}

func (d *disk) detach(die func(*vfs.Mem) *vfs.Mem) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.user, d.mem = nil, die(d.mem)
}

// seenBy gives a life that is over a volume on which everything fails.
func (d *disk) seenBy(l *life) *vfs.Mem {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.user == l {
		return d.mem
	}
	dead := d.mem.Outsider()
	dead.Kill()
	return dead
}

// outsider returns the volume as another program sees it, which no trouble strikes.
func (d *disk) outsider() *vfs.Mem {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.mem.Outsider()
}

func (d *disk) update(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

// hold keeps an operation waiting for as long as a hang strikes it.
func (d *disk) hold(l *life, op vfs.Op) {
	var hang trouble
	d.update(func() {
		if d.user == l && d.hang.holds(op) {
			hang = *d.hang
			d.incidents++
		}
	})
	if hang.over == nil {
		return
	}
	if hang.lasts > briefHang {
		l.stalled.Store(d, true)
	}
	select {
	case <-time.After(time.Until(hang.ends)):
	case <-hang.over:
	}
}

func (d *disk) fail(l *life, op vfs.Op) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.user != l || !d.failure.hits(op) {
		return nil
	}
	if d.failure.dropsOut && d.failure.spare == -1 {
		d.mount(d.mem.PowerCut())
	}
	d.incidents++
	d.unattended = true
	l.failed.Store(d, true)
	return syscall.EIO
}

// endHang is called with d.mu held.
func (d *disk) endHang() {
	if d.hang != nil {
		close(d.hang.over)
		d.hang = nil
	}
}

// markIfReplaced is what an operator does for a new disk before a start.
func (d *disk) markIfReplaced() error {
	var replaced bool
	if d.update(func() { replaced, d.replaced = d.replaced, false }); !replaced {
		return nil
	}
	outsider := d.outsider()
	if err := vfs.MkdirAll(outsider, d.dir); err != nil {
		return err
	}
	mark, err := outsider.Create(filepath.Join(d.dir, "odradek.replaced"))
	if err != nil {
		return err
	}
	return errors.Join(mark.Close(), outsider.SyncDir(d.dir))
}

func (l *life) hasFailed(d *disk) bool {
	_, failed := l.failed.Load(d)
	return failed
}

// hasLost reports whether a disk has given the node cause to take it offline.
func (l *life) hasLost(d *disk) bool {
	_, stalled := l.stalled.Load(d)
	return stalled || l.hasFailed(d)
}
