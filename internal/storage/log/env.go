package log

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/filecache"
	"github.com/odradek-mq/odradek/internal/storage/iolock"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// Env is what all logs of one log directory share. It must not be copied once
// a log uses it.
type Env struct {
	FS     vfs.FS
	Dir    string
	Files  *filecache.Cache
	Now    func() time.Time
	Logger *slog.Logger
	// Vacate, unless it is nil, has to succeed before a log's directory is made.
	Vacate func(ids.Partition) error

	lost    atomic.Bool
	created atomic.Int64 // partition directories, by this process
	syncing iolock.Mutex
	synced  ticket // the names up to this one are durable; guarded by syncing
}

// LostRecords reports whether a recovery has cut a log or found damage in one.
func (e *Env) LostRecords() bool { return e.lost.Load() }

// A ticket orders the names in Env.Dir, so that one sync serves all logs that
// were created before it.
type ticket int64

const (
	unborn    ticket = iota
	inherited        // from an earlier process, which may not have synced it
)

// newTicket is for a directory that has just been created.
func (e *Env) newTicket() ticket { return inherited + ticket(e.created.Add(1)) }

// syncDir makes the name with ticket t durable.
func (e *Env) syncDir(t ticket) error {
	e.syncing.Lock()
	defer e.syncing.Unlock()
	if t <= e.synced {
		return nil
	}
	upTo := inherited + ticket(e.created.Load())
	if err := e.FS.SyncDir(e.Dir); err != nil {
		return err
	}
	e.synced = upTo
	return nil
}
