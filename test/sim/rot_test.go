package sim

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/vfs"
	"github.com/odradek-mq/odradek/test/history"
)

const (
	scrubInterval = 2 * time.Second
	// repairTime covers a pass, and the longest pause before a replica is asked again.
	repairTime = scrubInterval + 12*time.Second

	// checksumAt is where a batch's checksum begins. No reader can tell damage before it.
	checksumAt = 17
)

var eagerScrub = []string{fmt.Sprint("log.scrub.interval.ms=", scrubInterval.Milliseconds()), "log.initial.task.delay.ms=500"}

// segment is a file of records, as another program reads it.
type segment struct {
	node     int32
	disk     *vfs.Mem
	path     string
	closed   bool
	next     int64 // the offset that the following one is named for
	modified time.Time
	data     []byte
}

// logName is a partition.
type logName struct {
	topic     string
	partition int32
}

func (n logName) String() string { return fmt.Sprintf("%s[%d]", n.topic, n.partition) }

// logNames yields those that a workload can have.
func logNames(yield func(logName) bool) {
	for _, name := range []string{topic, history.Transfers, history.Balances} {
		for partition := range int32(partitions) {
			if !yield(logName{name, partition}) {
				return
			}
		}
	}
}

// segments returns those that a broker has of a log, but for any that goes meanwhile.
func (c *cluster) segments(id int32, log logName) (found []segment) {
	for _, d := range c.machine(id).disks {
		outsider, dir := d.outsider(), filepath.Join(d.dir, fmt.Sprint(log.topic, "-", log.partition))
		names, _ := outsider.List(dir) // Most disks do not have it.
		names = slices.DeleteFunc(names, func(name string) bool { return filepath.Ext(name) != ".log" })
		for i, name := range names {
			s := segment{node: id, disk: outsider, path: filepath.Join(dir, name), closed: i < len(names)-1}
			if s.closed {
				s.next, _ = strconv.ParseInt(strings.TrimSuffix(names[i+1], ".log"), 10, 64)
			}
			data, readErr := vfs.ReadFile(outsider, s.path)
			if info, err := outsider.Stat(s.path); err == nil && readErr == nil {
				s.data, s.modified = data, info.ModTime()
				found = append(found, s)
			}
		}
	}
	return found
}

func (c *cluster) allSegments(log logName) (found []segment) {
	for id := int32(1); id <= c.brokers; id++ {
		found = append(found, c.segments(id, log)...)
	}
	return found
}

// batches yields each whole batch with its position, sound or not.
func (s segment) batches(yield func(int, batch.Batch) bool) {
	for at := 0; len(s.data)-at >= batch.HeaderSize; {
		b := batch.Batch(s.data[at:])
		if b.Size() < batch.HeaderSize || b.Size() > len(b) || !yield(at, b[:b.Size()]) {
			return
		}
		at += b.Size()
	}
}

// rot flips a byte in one of a broker's closed segments that the other replicas have too,
// and reports whether there was any. choice picks the segment and the byte.
func (l *load) rot(id int32, log logName, choice int) bool {
	l.t.Helper()
	old := slices.DeleteFunc(l.segments(id, log), func(s segment) bool {
		return !s.closed || len(s.data) == 0 || !s.modified.Before(l.whole)
	})
	if len(old) == 0 {
		return false
	}
	s := old[choice%len(old)]
	position := choice % len(s.data)
	for at := range s.batches {
		if at <= position {
			position = max(position, at+checksumAt)
		}
	}
	f, err := s.disk.Open(s.path)
	if err != nil {
		return false // Compaction has just removed it.
	}
	l.note("flip byte %d of %s on %d", position, s.path, id)
	l.afflict(id, s.path)
	l.rotted = true
	_, err = f.WriteAt([]byte{^s.data[position]}, int64(position))
	l.must(errors.Join(err, f.Sync(), f.Close()))
	return true
}

// checkSegments fails unless every closed segment is sound to its last byte. Records that
// were to be deleted are excused, since no other replica need have them.
func (l *load) checkSegments() error {
	for log := range logNames {
		var start int64
		if log.topic == topic {
			start = l.workload.MaxStart(log.partition)
		}
		for _, s := range l.allSegments(log) {
			if !s.closed || s.next <= start {
				continue
			}
			sound := 0
			for at, b := range s.batches {
				if int64(b.BaseOffset()) <= start {
					sound = at
				}
				if at == sound && b.Verify() == nil {
					sound += len(b)
				}
			}
			if sound < len(s.data) {
				return fmt.Errorf("%s on %d is damaged at byte %d", s.path, s.node, sound)
			}
		}
	}
	return nil
}

// checkCopies fails if two replicas have different bytes at one offset. Compaction is
// each replica's own affair.
func (c *cluster) checkCopies(h history.History) error {
	for log := range logNames {
		i := slices.IndexFunc(h.Partitions, func(p history.Partition) bool { return p.Name == log.String() })
		if i < 0 || h.Partitions[i].Compacted {
			continue
		}
		copies := map[int64]batch.Batch{}
		for _, s := range c.allSegments(log) {
			for _, b := range s.batches {
				offset := int64(b.BaseOffset())
				if other, ok := copies[offset]; ok && offset >= h.Partitions[i].MaxStart && !bytes.Equal(b, other) {
					return fmt.Errorf("%s on %d differs from another replica at offset %d", s.path, s.node, offset)
				}
				copies[offset] = b
			}
		}
	}
	return nil
}

// isBadChecksum goes by the text, since the client has no type for that error.
func isBadChecksum(err error) bool {
	return strings.Contains(err.Error(), "does not match calculated crc")
}
