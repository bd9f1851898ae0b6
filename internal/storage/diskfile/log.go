package diskfile

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"math/rand/v2"
	"path/filepath"

	"github.com/odradek-mq/odradek/internal/vfs"
)

// Log is an append-only file of records that is small enough to read whole. One
// goroutine uses it at a time.
type Log struct {
	format Format
	fsys   vfs.FS
	path   string

	file vfs.File
	salt salt
	size int64 // all of it durable
	// broken is the failure that left the file's contents unknown. Only OpenLog
	// can find them out, so every later write returns it.
	broken error
}

// OpenLog opens the log at path, or creates it, and passes its records to each,
// oldest first. Each may keep them, and an error from it ends the opening.
//
// If the last Append is not sound, it is taken as torn by a crash: OpenLog cuts it
// and returns its size. Anything else unsound is a *DamageError, and nothing is
// cut. The records are durable by the time that OpenLog returns.
func (f Format) OpenLog(fsys vfs.FS, path string, each func(record []byte) error) (l *Log, tornBytes int64, err error) {
	return f.openLog(fsys, path, each, true)
}

// OpenWholeLog is OpenLog for a log that no crash has touched, so that an unsound
// last Append is damage too.
func (f Format) OpenWholeLog(fsys vfs.FS, path string, each func(record []byte) error) (*Log, error) {
	l, _, err := f.openLog(fsys, path, each, false)
	return l, err
}

func (f Format) openLog(fsys vfs.FS, path string, each func([]byte) error, mayBeTorn bool) (l *Log, tornBytes int64, err error) {
	l = &Log{format: f, fsys: fsys, path: path}
	l.file, err = fsys.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = l.Rewrite()
	} else if err == nil {
		if tornBytes, err = l.recover(each, mayBeTorn); err != nil {
			_ = l.file.Close()
		}
	}
	if err != nil {
		return nil, 0, err
	}
	return l, tornBytes, nil
}

// ReadLog passes on the same records as OpenLog, and changes nothing.
func (f Format) ReadLog(fsys vfs.FS, path string, each func(record []byte) error) error {
	data, err := vfs.ReadFile(fsys, path)
	if err != nil {
		return err
	}
	return (&Log{format: f, path: path}).replay(data, each)
}

func (l *Log) recover(each func([]byte) error, mayBeTorn bool) (tornBytes int64, err error) {
	data, err := vfs.ReadAll(l.file)
	if err != nil {
		return 0, err
	}
	if err := l.replay(data, each); err != nil {
		return 0, err
	}
	if tornBytes = int64(len(data)) - l.size; tornBytes > 0 {
		if !mayBeTorn {
			return 0, &DamageError{l.path, l.size, "its last write is unsound, though the last stop was clean"}
		}
		if err := l.file.Truncate(l.size); err != nil {
			return 0, err
		}
	}
	// The last process may have been killed before it synced the bytes or the name.
	if err := l.file.Sync(); err != nil {
		return 0, err
	}
	return tornBytes, l.fsys.SyncDir(filepath.Dir(l.path))
}

// replay passes on the records in data, and sets size to the end of the last.
func (l *Log) replay(data []byte, each func([]byte) error) error {
	header, err := l.format.unseal(l.path, data[:min(len(data), logHeaderSize)])
	if err != nil {
		return err
	}
	if len(data) < logHeaderSize {
		return &DamageError{l.path, int64(len(data)), "it ends inside its header"}
	}
	l.salt, l.size = salt(binary.BigEndian.Uint64(header)), logHeaderSize
	sealed := int64(binary.BigEndian.Uint64(header[8:]))

	for {
		body, ok := l.salt.body(data, l.size)
		if !ok {
			break
		}
		for rest := body; len(rest) > 0; {
			var record []byte
			if record, rest, ok = nextRecord(rest); !ok {
				return &DamageError{l.path, l.size, "a record overruns its frame"}
			}
			if err := each(record); err != nil {
				return err
			}
		}
		l.size += frameHeaderSize + int64(len(body))
	}
	if l.size < sealed || !l.salt.isLast(data, l.size) {
		return &DamageError{l.path, l.size, "records that had been synced are missing or fail their checksum"}
	}
	return nil
}

// Append adds records with one write and one sync. A crash keeps all or none of
// them. After an error for which vfs.IsFull holds, none was added and the Log is
// still usable; after a failure of the disk, it is not.
func (l *Log) Append(records ...[]byte) error {
	if l.broken != nil {
		return l.broken
	}
	frame, err := l.salt.frame(l.size, records)
	if err != nil {
		return err
	}
	switch err := writeDurably(l.file, frame, l.size); {
	case err == nil:
		l.size += int64(len(frame))
		return nil
	case vfs.IsFull(err):
		// Remains of this frame beyond the end of the next would look like damage.
		if cutErr := l.cut(); cutErr != nil {
			return l.fail(cutErr)
		}
		return err
	default:
		return l.fail(err)
	}
}

func (l *Log) cut() error {
	if err := l.file.Truncate(l.size); err != nil {
		return err
	}
	return l.file.Sync()
}

// Rewrite atomically replaces the log's contents with records. Its errors mean
// the same as those of Append.
func (l *Log) Rewrite(records ...[]byte) error {
	if l.broken != nil {
		return l.broken
	}
	fresh := salt(rand.Uint64())
	frame, err := fresh.frame(logHeaderSize, records)
	if err != nil {
		return err
	}
	size := logHeaderSize + int64(len(frame))
	header := binary.BigEndian.AppendUint64(nil, uint64(fresh))
	header = binary.BigEndian.AppendUint64(header, uint64(size))
	if err := stage(l.fsys, l.path, append(l.format.seal(header), frame...)); err != nil {
		return err
	}
	if err := publish(l.fsys, l.path); err != nil {
		return l.fail(err)
	}
	file, err := l.fsys.Open(l.path)
	if err != nil {
		return l.fail(err)
	}
	if l.file != nil {
		_ = l.file.Close() // It is synced, and has no name any more.
	}
	l.file, l.salt, l.size = file, fresh, size
	return nil
}

// fail retires the Log. A cause that can pass is flattened, because it would tell
// the caller that the Log is still usable.
func (l *Log) fail(err error) error {
	if vfs.IsPassing(err) {
		err = errors.New(err.Error())
	}
	l.broken = err
	return err
}

// Size returns the size of the file in bytes.
func (l *Log) Size() int64 { return l.size }

// Close closes the file. There is nothing left to sync.
func (l *Log) Close() error { return l.file.Close() }
