package volume

import (
	"errors"
	"io/fs"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/odradek-mq/odradek/internal/storage/iolock"
	"github.com/odradek-mq/odradek/internal/vfs"
)

const (
	reserveName = "odradek.reserve"
	// The reserve takes at most one part in reserveShare of its volume.
	reserveShare = 16
	// minDraw is the least that is released at a time. It is little, since whatever
	// has filled the volume may take it first.
	minDraw = 32 << 10
)

// reserve is a file that holds room back. The volume is full from the first write
// that finds no room until that file is whole again, with some room to spare.
type reserve struct {
	full    atomic.Bool
	refused atomic.Int64 // the size of the last write that failed
	usable  atomic.Int64 // at the last look

	mu           iolock.Mutex
	held, wanted int64
}

// ErrFull is the error of a write that is not tried for lack of room.
var ErrFull error = storageError{syscall.ENOSPC}

func (v *Volume) reservePath() string { return filepath.Join(v.opts.Dir, reserveName) }

func (v *Volume) filled() {
	if !v.reserve.full.Swap(true) {
		v.opts.Logger.Warn("a directory's disk is full; new records are refused until there is room", "dir", v.opts.Dir)
	}
}

// Full reports whether the volume was full at the last look.
func (v *Volume) Full() bool { return v.reserve.full.Load() }

// Usable returns the free bytes at the last look.
func (v *Volume) Usable() int64 { return v.reserve.usable.Load() }

// Room returns an error if the volume is full or offline, and costs nothing if it was neither.
func (v *Volume) Room() error {
	if !v.Full() {
		return v.Err()
	}
	return v.Replenish()
}

// Measure looks at the volume and its reserve, and changes nothing.
func (v *Volume) Measure() error {
	v.reserve.mu.Lock()
	defer v.reserve.mu.Unlock()
	return v.measure()
}

func (v *Volume) measure() error {
	r := &v.reserve
	space, err := v.Space(v.opts.Dir)
	if err != nil {
		return err
	}
	r.usable.Store(space.Usable)
	r.wanted = min(v.opts.ReserveBytes, space.Total/reserveShare)
	switch info, err := v.Stat(v.reservePath()); {
	case err == nil:
		r.held = info.Size()
	case errors.Is(err, fs.ErrNotExist):
		r.held = 0
	default:
		return err
	}
	return nil
}

// Replenish is Measure, and then makes the reserve whole if there is room for that.
// It returns an error if the volume is full.
func (v *Volume) Replenish() error {
	r := &v.reserve
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := v.measure(); err != nil {
		return err
	}
	var spare int64
	if v.Full() {
		// With less, the next write would fill the volume again.
		spare = max(r.wanted/4, r.refused.Load(), 1)
	}
	if r.wanted-r.held+spare > v.Usable() {
		v.filled()
		return ErrFull
	}
	// A quota does not show in the free space, so the spare room is proved by taking it.
	if spare > 0 && r.wanted > 0 {
		if err := v.hold(r.wanted + spare); err != nil {
			return errors.Join(err, v.Reserve(v.reservePath(), r.held))
		}
	}
	if err := v.hold(r.wanted); err != nil {
		return err
	}
	if spare > 0 && r.full.Swap(false) {
		v.opts.Logger.Info("a directory's disk has room again", "dir", v.opts.Dir)
	}
	return nil
}

// hold resizes the reserve. v.reserve.mu is held.
func (v *Volume) hold(size int64) error {
	if size == v.reserve.held {
		return nil
	}
	err := v.Reserve(v.reservePath(), size)
	if err == nil {
		v.reserve.held = size
	}
	return err
}

// Need says how far a write may draw on the reserve.
type Need int8

const (
	// Commits are offsets, the state of transactions and their markers. They leave half,
	// since a busy cluster would otherwise use up what it takes to make room.
	Commits Need = iota
	// Upkeep is what starting the node and deleting data take. It may use all.
	Upkeep
)

// Insist runs op, and repeats it with more of the reserve released for as long as it
// finds the disk full and need allows. A failed op must leave all as it was.
func (v *Volume) Insist(need Need, op func() error) error {
	for size := int64(minDraw); ; size *= 2 {
		if err := op(); !vfs.IsFull(err) || !v.draw(need, size) {
			return err
		}
	}
}

// draw releases up to size bytes, and reports whether there were any.
func (v *Volume) draw(need Need, size int64) bool {
	r := &v.reserve
	r.mu.Lock()
	defer r.mu.Unlock()
	var floor int64
	if need == Commits {
		floor = r.wanted / 2
	}
	return r.held > floor && v.hold(max(r.held-size, floor)) == nil
}
