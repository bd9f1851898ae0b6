// Package diskfile gives small files one of two crash-safe shapes: a file that is
// replaced whole, and a Log that is appended to. Both carry a magic number, a
// format version and checksums. It touches only the path it is given and that
// path plus TempSuffix; callers see to it that a path has one writer at a time.
//
// A whole file is laid out as follows. Integers are big-endian, and checksums are
// CRC-32C.
//
//	magic [4] | version [2] | payload | checksum of all before it [4]
//
// That envelope is the same in every version, so that a damaged file can be told
// from one that a newer release wrote.
package diskfile

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"path/filepath"

	"github.com/odradek-mq/odradek/internal/vfs"
)

// TempSuffix marks a replacement that is being written. One that a crash leaves
// behind means nothing, and the next replacement overwrites it.
const TempSuffix = ".tmp"

const (
	magicSize    = 4
	prefixSize   = magicSize + 2
	checksumSize = 4
)

// Format names a kind of file, and the version of it that this release writes.
type Format struct {
	Magic   string // four bytes
	Version uint16
}

// DamageError reports bytes that are not what was written.
type DamageError struct {
	Path     string
	Position int64
	Reason   string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at byte %d: %s", e.Path, e.Position, e.Reason)
}

// NewerError reports a sound file in a format that this release cannot read.
type NewerError struct {
	Path               string
	Version, Supported uint16
}

func (e *NewerError) Error() string {
	return fmt.Sprintf("%s has format version %d and this release reads up to %d: run the release that wrote it, or a later one",
		e.Path, e.Version, e.Supported)
}

// Replace makes payload the contents of path, durably. After an error or a crash
// the file has its old contents or the new.
func (f Format) Replace(fsys vfs.FS, path string, payload []byte) error {
	return ReplacePlain(fsys, path, f.seal(payload))
}

// ReplacePlain is Replace with no envelope, for a file that other programs read.
func ReplacePlain(fsys vfs.FS, path string, data []byte) error {
	if err := stage(fsys, path, data); err != nil {
		return err
	}
	return publish(fsys, path)
}

// Read returns the payload of a file that Replace wrote. Besides the disk's own
// errors, fs.ErrNotExist among them, it fails with *DamageError or *NewerError.
func (f Format) Read(fsys vfs.FS, path string) ([]byte, error) {
	data, err := vfs.ReadFile(fsys, path)
	if err != nil {
		return nil, err
	}
	return f.unseal(path, data)
}

func (f Format) seal(payload []byte) []byte {
	if len(f.Magic) != magicSize {
		panic(fmt.Sprintf("diskfile: magic %q is not %d bytes long", f.Magic, magicSize))
	}
	data := make([]byte, 0, prefixSize+len(payload)+checksumSize)
	data = append(data, f.Magic...)
	data = binary.BigEndian.AppendUint16(data, f.Version)
	data = append(data, payload...)
	return binary.BigEndian.AppendUint32(data, checksum(data))
}

func (f Format) unseal(path string, data []byte) ([]byte, error) {
	end := len(data) - checksumSize
	switch {
	case end < prefixSize:
		return nil, &DamageError{path, int64(len(data)), "it ends inside its header"}
	case string(data[:magicSize]) != f.Magic:
		return nil, &DamageError{path, 0, fmt.Sprintf("it starts with %q instead of %q", data[:magicSize], f.Magic)}
	case binary.BigEndian.Uint32(data[end:]) != checksum(data[:end]):
		return nil, &DamageError{path, 0, "the checksum does not match"}
	}
	if version := binary.BigEndian.Uint16(data[magicSize:]); version > f.Version {
		return nil, &NewerError{path, version, f.Version}
	}
	return data[prefixSize:end:end], nil
}

func checksum(data []byte) uint32 {
	return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
}

// stage writes and syncs the replacement of path, which it leaves alone.
func stage(fsys vfs.FS, path string, data []byte) error {
	file, err := fsys.Create(path + TempSuffix)
	if err != nil {
		return err
	}
	err = writeDurably(file, data, 0)
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		// On a full disk, the space matters. If this fails too, nothing is lost.
		_ = fsys.Remove(path + TempSuffix)
	}
	return err
}

// publish moves a staged replacement into place.
func publish(fsys vfs.FS, path string) error {
	if err := fsys.Rename(path+TempSuffix, path); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}

func writeDurably(file vfs.File, data []byte, off int64) error {
	if _, err := file.WriteAt(data, off); err != nil {
		return err
	}
	return file.Sync()
}
