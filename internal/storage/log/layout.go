package log

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// The files of a partition's directory. The indexes and the snapshot avoid Kafka's
// extensions because they do not have its formats.
const (
	segmentExt  = ".log"
	indexExt    = ".idx"
	abortsExt   = ".aborts"
	snapshotExt = ".state"
	damagedExt  = ".damaged"
	// quarantineExt ends the name of an empty file beside a segment that has holes. It
	// has the next start verify the segment before anything is read from it.
	quarantineExt = ".quarantine"
	// lossExt ends the name of an empty file that is named for a lost offset.
	lossExt = ".lost"
	// markerExt ends the name of the empty file that every log has, which is
	// named for its start offset, its topic's id and their checksum. A name cannot be
	// torn, and it can be changed on a full disk.
	markerExt = ".start"

	offsetDigits = 20
)

// OffsetBits bounds the offsets that a recovery believes. No log lives to reach a higher
// one, and one that went on from there would overflow.
const OffsetBits = 62

func (l *Log) dir() string { return filepath.Join(l.env().Dir, l.id.String()) }

func (l *Log) path(offset ids.Offset, ext string) string {
	return fmt.Sprintf("%s%c%0*d%s", l.dir(), filepath.Separator, offsetDigits, offset, ext)
}

// parseName is the inverse of path, for a file's base name.
func parseName(name string) (offset ids.Offset, ext string, ok bool) {
	if len(name) < offsetDigits {
		return 0, "", false
	}
	n, err := strconv.ParseUint(name[:offsetDigits], 10, OffsetBits)
	return ids.Offset(n), name[offsetDigits:], err == nil
}

// IsSegment reports whether a file's base name is that of a segment.
func IsSegment(name string) bool {
	_, ext, ok := parseName(name)
	return ok && ext == segmentExt
}

func (l *Log) markerPath(start ids.Offset) string {
	return l.path(start, markerSuffix(start, l.id.TopicID))
}

// markerSuffix has a checksum because a start deletes the segments before the offset.
func markerSuffix(start ids.Offset, topic ids.TopicID) string {
	sum := crc32.Checksum(binary.BigEndian.AppendUint64(topic[:], uint64(start)), castagnoli)
	return fmt.Sprintf(".%s.%08x%s", topic, sum, markerExt)
}

// parseMarker is the inverse of markerPath, for a file's base name.
func parseMarker(name string) (start ids.Offset, topic ids.TopicID, ok bool) {
	start, ext, ok := parseName(name)
	if !ok || !strings.HasSuffix(ext, markerExt) {
		return 0, topic, false
	}
	text, _, _ := strings.Cut(ext[1:], ".")
	topic, err := ids.ParseUUID(text)
	return start, topic, err == nil && ext == markerSuffix(start, topic)
}

// owner is in each file that is derived from the log. Every log has files with the same
// names, and the checksums of one that has strayed from another log are right.
func (l *Log) owner() uint32 {
	topic := l.id.TopicID
	return crc32.Checksum(binary.BigEndian.AppendUint32(topic[:], uint32(l.id.Index)), castagnoli)
}

// Identify returns the partition whose directory is name in env.Dir. It is not
// ok if name is anything else.
func Identify(env *Env, name string) (id ids.Partition, ok bool, err error) {
	dash := strings.LastIndexByte(name, '-')
	index, parseErr := strconv.ParseInt(name[dash+1:], 10, 32)
	id = ids.Partition{Topic: name[:max(dash, 0)], Index: int32(index)}
	if parseErr != nil || id.String() != name {
		return id, false, nil
	}
	path := filepath.Join(env.Dir, name)
	if info, err := env.FS.Stat(path); err != nil || !info.IsDir() {
		return id, false, err
	}
	files, err := env.FS.List(path)
	for _, file := range files {
		if _, id.TopicID, ok = parseMarker(file); ok {
			return id, true, nil
		}
	}
	return id, false, err
}

// SetAside renames a partition's directory to a name that the broker leaves
// alone, and returns the new path. The caller syncs env.Dir.
func SetAside(env *Env, id ids.Partition) (string, error) {
	// A topic's name alone can fill a file name.
	name := fmt.Sprintf("%.200s-%d.%s.stray", id.Topic, id.Index, ids.FormatUUID(ids.NewUUID()))
	path := filepath.Join(env.Dir, name)
	return path, env.FS.Rename(filepath.Join(env.Dir, id.String()), path)
}

// createDir makes the log's directory, empty.
func (l *Log) createDir() error {
	if l.env().Vacate != nil {
		if err := l.env().Vacate(l.id); err != nil {
			return err
		}
	}
	err := l.env().FS.Mkdir(l.dir())
	if errors.Is(err, fs.ErrExist) {
		return l.reclaimName()
	}
	return err
}

// reclaimName deals with something unknown that has the directory's name, such
// as what a power cut left of an earlier attempt.
func (l *Log) reclaimName() error {
	other, ok, err := Identify(l.env(), l.id.String())
	if err != nil {
		return err
	}
	if ok {
		return fmt.Errorf("%s belongs to the topic with id %s; does the file system ignore case?", l.dir(), other.TopicID)
	}
	path, err := SetAside(l.env(), l.id)
	if err != nil {
		return err
	}
	l.logger().Warn("set aside a directory that has no topic id", "path", path)
	return l.env().FS.Mkdir(l.dir())
}

func touch(fsys vfs.FS, path string) error {
	f, err := fsys.Create(path)
	if err != nil {
		return err
	}
	return f.Close()
}

// remove removes a file that may not exist.
func remove(fsys vfs.FS, path string) error {
	if err := fsys.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
