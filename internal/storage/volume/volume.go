// Package volume stands between one directory and its disk. All of the directory's
// I/O passes through it, so that nothing which the disk does goes unnoticed:
//
//   - After an error the volume is offline, and nothing more is read, written or
//     synced: a second sync might succeed with the data gone.
//   - An operation that outlasts a deadline is reported. If the volume is then taken
//     offline, those who wait for the disk can be let go.
//   - A mount that vanishes is a failure too, and its mount point is not written to.
//   - A lack of room is no failure. The volume is full until there is room again,
//     and a reserve lets essential writes through meanwhile.
//
// It writes only its reserve and its probe. A Volume is safe for concurrent use.
package volume

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/metrics"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// Options describe a volume. Its callbacks must not block.
type Options struct {
	FS     vfs.FS
	Dir    string
	Logger *slog.Logger
	// ReserveBytes is the room to hold back, unless the volume is small.
	ReserveBytes int64

	// OnFail is told the first cause, once.
	OnFail func(cause error)
	// OnStall is told when an operation has outlasted Timeout, and when it has
	// returned. With no Timeout it is never called.
	Timeout time.Duration
	OnStall func(stalled bool)
	// Detached runs each operation on a goroutine and a buffer of its own, so that its
	// caller returns once the volume is offline, even if the disk never answers.
	Detached bool
}

// Volume is a vfs.FS whose errors a client sees as KAFKA_STORAGE_ERROR.
type Volume struct {
	opts     Options
	watchdog watchdog
	reserve  reserve
	syncs    metrics.Histogram
	anchor   atomic.Pointer[string]

	failure atomic.Pointer[failure]
	offline chan struct{} // closed once failure is set
	faulty  atomic.Bool
}

// failure is why a volume is offline.
type failure struct{ cause, refusal error }

// New returns a volume that has yet to touch its disk. It must be closed.
func New(opts Options) *Volume {
	v := &Volume{opts: opts, offline: make(chan struct{})}
	v.watchdog.start(opts.Timeout, opts.OnStall)
	return v
}

// Close ends the timing of operations.
func (v *Volume) Close() { v.watchdog.stop() }

// Err returns the error of all operations once the volume is offline, or nil.
func (v *Volume) Err() error {
	if f := v.failure.Load(); f != nil {
		return f.refusal
	}
	return nil
}

// Cause returns what took the volume offline, or nil.
func (v *Volume) Cause() error {
	if f := v.failure.Load(); f != nil {
		return f.cause
	}
	return nil
}

// Offline returns a channel that is closed when the volume fails.
func (v *Volume) Offline() <-chan struct{} { return v.offline }

// Fail takes the volume offline, keeping the first cause, and returns Err.
func (v *Volume) Fail(cause error) error {
	// The cause is flattened so that nobody takes it for a full disk, or for
	// a file that is merely missing, and carries on.
	refusal := storageError{fmt.Errorf("the directory %s is offline: %s", v.opts.Dir, cause.Error())}
	if v.failure.CompareAndSwap(nil, &failure{cause, refusal}) {
		close(v.offline)
		v.opts.OnFail(cause)
	}
	return v.Err()
}

// Busy reports whether the disk has yet to answer an operation. Once an offline
// volume is not, nothing more can change beneath a successor.
func (v *Volume) Busy() bool { return v.watchdog.busy() }

// Faulty reports whether the disk has answered any operation with a failure, even
// one that its caller no longer waited for.
func (v *Volume) Faulty() bool { return v.faulty.Load() }

// storageError is a failed operation. A client sees only that storage failed.
type storageError struct{ cause error }

func (e storageError) Error() string { return e.cause.Error() }

func (e storageError) Unwrap() []error {
	if vfs.IsFull(e.cause) {
		return []error{reject.With(kerr.KafkaStorageError, "the broker's disk is full"), e.cause}
	}
	return []error{kerr.KafkaStorageError, e.cause}
}

// check judges the result of an operation other than a sync.
func (v *Volume) check(err error) error {
	switch {
	case err == nil || err == io.EOF: //nolint:errorlint // io.ReaderAt returns it bare, and so must we
		return err
	case vfs.IsFull(err):
		v.filled()
		return storageError{err}
	case errors.Is(err, fs.ErrNotExist):
		return v.checkMissing(err)
	case vfs.IsPassing(err), errors.Is(err, fs.ErrExist), errors.Is(err, vfs.ErrLocked):
		return storageError{err}
	default:
		return v.blame(err)
	}
}

// checkSync judges a sync, for which even a full disk is a failure.
func (v *Volume) checkSync(err error) error {
	switch {
	case err == nil:
		return v.Err()
	case vfs.IsOutOfDescriptors(err):
		return storageError{err} // a directory could not be opened, so nothing was tried
	default:
		return v.blame(err)
	}
}

func (v *Volume) blame(err error) error {
	// The files of an offline volume are closed under the operations that were given up.
	if !errors.Is(err, fs.ErrClosed) {
		v.faulty.Store(true)
	}
	return v.Fail(err)
}
