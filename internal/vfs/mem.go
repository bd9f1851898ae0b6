package vfs

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"sync"
	"sync/atomic"
)

// ErrKilled is the cause of every failure of a Mem after Kill or PowerCut.
var ErrKilled = errors.New("the process that used this disk is dead")

// defaultCapacity is the size of a Mem until SetCapacity.
const defaultCapacity = 1 << 40

// Mem is one process's view of a disk in memory. It remembers what has not been
// synced, so that a power cut can do the worst that the package's contract
// allows. Relative names start at the root, and there are no symbolic links.
type Mem struct {
	disk      *disk
	intercept atomic.Pointer[func(Op) error]

	// Guarded by disk.mu.
	locked    map[*inode]bool
	successor *Mem // nil while this process lives
}

// disk is what outlives a process. Nothing blocks while mu is held.
type disk struct {
	mu       sync.Mutex
	root     *inode
	rand     *rand.Rand
	capacity int64
	used     int64 // the total size of the files that have a name
}

// inode is a file or a directory: exactly one of its fields is set.
type inode struct {
	file *content
	dir  *directory
}

// NewMem returns an empty disk. The seed decides what its faults destroy.
func NewMem(seed uint64) *Mem {
	return newProcess(&disk{
		root:     &inode{dir: newDirectory()},
		rand:     rand.New(rand.NewPCG(seed, 0)),
		capacity: defaultCapacity,
	})
}

func newProcess(d *disk) *Mem { return &Mem{disk: d, locked: map[*inode]bool{}} }

// Outsider returns another process's view of the disk, with no interceptor. It outlives m.
func (m *Mem) Outsider() *Mem { return newProcess(m.disk) }

// Kill ends the process: its locks drop, and every later call on m and its files
// fails. It returns the disk for the next process, which has no interceptor.
// What was unsynced is all there, and is still unsynced.
//
// A process dies once: on a dead Mem, Kill and PowerCut change nothing and return
// what the first of them did.
func (m *Mem) Kill() *Mem { return m.die(func() {}) }

// PowerCut is Kill, and then each unsynced write, truncation and change of name
// is lost, torn or kept. What is left is durable.
func (m *Mem) PowerCut() *Mem { return m.die(m.disk.losePower) }

func (m *Mem) die(aftermath func()) *Mem {
	m.disk.mu.Lock()
	defer m.disk.mu.Unlock()
	if m.successor == nil {
		m.successor = newProcess(m.disk)
		aftermath()
	}
	return m.successor
}

// Intercept has before called ahead of every operation, on the caller's goroutine
// and with no lock held, so it may block or call Kill or PowerCut. Nil removes it.
//
// An error from before fails the operation, which then has no effect, with two
// exceptions. A write may have written a part of its bytes. A Sync drops the
// file's unsynced writes for good, leaving the old bytes or zeros in their place.
func (m *Mem) Intercept(before func(Op) error) { m.intercept.Store(&before) }

// SetCapacity sets the size of the disk. A write that would take the total size
// of its files past that is cut short with ENOSPC.
func (m *Mem) SetCapacity(bytes int64) {
	m.disk.mu.Lock()
	defer m.disk.mu.Unlock()
	m.disk.capacity = bytes
}

// do runs an operation's effect under the disk's lock, unless the operation is
// intercepted or the process is dead.
func (m *Mem) do(op Op, effect func() error) error {
	return m.doOrFail(op, effect, func() {})
}

// doOrFail is do for an operation whose injected failure has an effect too.
func (m *Mem) doOrFail(op Op, effect func() error, failure func()) error {
	var err error
	if before := m.intercept.Load(); before != nil && *before != nil {
		err = (*before)(op)
	}
	m.disk.mu.Lock()
	defer m.disk.mu.Unlock()
	switch {
	case m.successor != nil:
		err = ErrKilled
	case err != nil:
		failure()
	default:
		err = effect()
	}
	if err != nil {
		return &fs.PathError{Op: string(op.Kind), Path: op.Path, Err: err}
	}
	return nil
}

func (d *disk) free() int64 { return max(d.capacity-d.used, 0) }
