package logdir

import (
	"context"
	"sync"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/storage/log"
)

const (
	// writebackChunk is how much of a segment is handed to the disk at a time.
	// Starting early keeps dirty pages from piling up until the kernel stalls
	// an append, or until a checkpoint has to write them all at once.
	writebackChunk = 2 << 20
	// maxWritebacks bounds the chunks that wait. The checkpointer gets the rest.
	maxWritebacks = 256
)

// janitor starts write-back and deletes the directories of removed logs.
type janitor struct {
	dir        *Dir
	writebacks chan writeback
	wake       chan struct{}

	mu    sync.Mutex
	trash []string
}

// writeback is the chunk of a segment that ends at end.
type writeback struct {
	log *Log
	end log.Mark
}

func newJanitor(d *Dir) *janitor {
	return &janitor{dir: d, writebacks: make(chan writeback, maxWritebacks), wake: make(chan struct{}, 1)}
}

// wrote takes note of n bytes that were written to l up to end.
func (j *janitor) wrote(l *Log, end log.Mark, n int) {
	from := end.Position - int64(n)
	for end.Position -= end.Position % writebackChunk; end.Position > from; end.Position -= writebackChunk {
		select {
		case j.writebacks <- writeback{l, end}:
		default:
		}
	}
}

// delete has directories deleted. The next start finishes what this one does not.
func (j *janitor) delete(paths []string) {
	j.mu.Lock()
	j.trash = append(j.trash, paths...)
	j.mu.Unlock()
	chans.Signal(j.wake)
}

func (j *janitor) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case w := <-j.writebacks:
			w.log.StartWriteback(w.end.Segment, w.end.Position-writebackChunk, writebackChunk)
		case <-j.wake:
			j.deleteOne()
		}
	}
}

// deleteOne deletes one directory, so that write-back gets its turns in between.
func (j *janitor) deleteOne() {
	j.mu.Lock()
	if len(j.trash) == 0 {
		j.trash = nil
		j.mu.Unlock()
		return
	}
	path := j.trash[0]
	j.trash = j.trash[1:]
	j.mu.Unlock()
	if err := j.dir.disk.RemoveAll(path); err != nil && j.dir.Err() == nil {
		j.dir.env.Logger.Warn("cannot delete a removed partition until the next start", "path", path, "error", err)
	}
	chans.Signal(j.wake)
}
