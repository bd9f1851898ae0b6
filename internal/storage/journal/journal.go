// Package journal makes small appends to many partitions durable with one sync.
//
// A sync is per file, so a request that writes to a hundred partitions would
// need a hundred. Instead, copies of the batches go to the journal, and the
// segments are synced later, in the background. The journal is read only after a
// crash.
//
// It owns two files in a log directory and writes them in turn, a lap at a
// time. Writing over blocks that exist spares the file system from syncing
// its own metadata, which would cost several times as much as the data.
//
// A Writer is used by one goroutine, but Lap and Release are safe from any.
package journal

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"

	"github.com/odradek-mq/odradek/internal/vfs"
)

const (
	// A lap ends at one part in lapShare of its volume, within these bounds, if the other
	// file is free by then. If not, it stops taking batches at overrun times that.
	lapShare               = 64
	minLapSize, maxLapSize = 64 << 10, 32 << 20
	overrun                = 4
	// A file grows by doubling, in steps within these bounds.
	minGrowth = 64 << 10
	maxGrowth = 1 << 20
)

func path(dir string, lap uint64) string {
	return filepath.Join(dir, fmt.Sprintf("odradek.journal.%d", lap%2))
}

// Writer appends to the journal of one directory.
type Writer struct {
	fs      vfs.FS
	dir     string
	lapSize int64

	lap      atomic.Uint64 // 0 until the first write
	released atomic.Uint64 // the laps before this one are no longer needed

	files    [2]file
	header   header
	position int64
}

type file struct {
	vfs.File
	size int64 // that has been written at least once
}

// NewWriter returns the writer for a directory that has no journal, on a volume of
// so many bytes. It creates the files when they are needed.
func NewWriter(fs vfs.FS, dir string, volumeSize int64) *Writer {
	w := &Writer{fs: fs, dir: dir, lapSize: min(max(volumeSize/lapShare, minLapSize), maxLapSize)}
	w.released.Store(1)
	return w
}

// Lap returns the number of the lap that is being written.
func (w *Writer) Lap() uint64 { return w.lap.Load() }

// Release lets the laps before lap be overwritten. Their batches must have been
// synced in their segments.
func (w *Writer) Release(lap uint64) { w.released.Store(max(lap, 1)) }

// Full reports that the journal should be given no more batches until a Release.
func (w *Writer) Full() bool {
	return w.position >= overrun*w.lapSize && w.released.Load() < w.Lap()
}

// Write makes a frame that is not empty durable. If it fails because the disk is
// full, the Writer remains usable.
func (w *Writer) Write(frame *Frame) error {
	if lap := w.Lap(); lap == 0 || w.position >= w.lapSize && w.released.Load() >= lap {
		if err := w.begin(lap + 1); err != nil {
			return err
		}
	}
	f := &w.files[w.Lap()%2]
	blocks := frame.seal(w.header)
	end := w.position + int64(len(blocks))
	if end > f.size {
		size := end + min(max(f.size, minGrowth), maxGrowth, w.lapSize/4)
		if _, err := f.WriteAt(make([]byte, size-f.size), f.size); err != nil {
			return err
		}
		f.size = size
	}
	if _, err := f.WriteAt(blocks, w.position); err != nil {
		return err
	}
	w.position = end
	return f.Sync()
}

// begin starts a lap. Its header is synced before any frame is written, or a
// power cut could leave the file's previous lap with holes in it.
func (w *Writer) begin(lap uint64) (err error) {
	f := &w.files[lap%2]
	if f.File == nil {
		if f.File, err = w.fs.Create(path(w.dir, lap)); err != nil {
			return err
		}
	}
	var random [8]byte
	rand.Read(random[:])
	h := header{lap: lap, salt: binary.BigEndian.Uint64(random[:])}
	if _, err := f.WriteAt(h.encode(), 0); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	if f.size == 0 {
		if err := w.fs.SyncDir(w.dir); err != nil {
			return err
		}
		f.size = blockSize
	}
	w.header, w.position = h, blockSize
	w.lap.Store(lap)
	return nil
}

// Close closes the files and leaves them where they are.
func (w *Writer) Close() error {
	var err error
	for _, f := range w.files {
		if f.File != nil {
			err = errors.Join(err, f.Close())
		}
	}
	return err
}
