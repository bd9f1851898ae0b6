package log

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"sort"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
)

// entry points at one batch of a segment. All three fields ascend from entry to
// entry, so one sparse index finds both offsets and times.
type entry struct {
	offset    ids.Offset // the batch's base offset
	position  int64
	maxBefore int64 // the largest timestamp in the segment before the batch
}

// index is the part of a segment's index that lives in memory. Entries go to the
// index file a full page at a time, once the batches they point at are synced.
// The rest are found again by a short scan, so the file never needs a sync and
// a small segment has none.
type index struct {
	pages        int     // in the file
	tail         []entry // after those pages
	last         entry
	maxTimestamp int64
}

// defaultIndexInterval spaces the entries of an index that is rebuilt from its
// segment, which can be before the topic's settings are known.
const defaultIndexInterval = 4096

func newIndex(base ids.Offset) *index {
	return &index{last: firstEntry(base), maxTimestamp: ids.NoTimestamp}
}

// firstEntry is implied, not stored.
func firstEntry(base ids.Offset) entry {
	return entry{offset: base, maxBefore: ids.NoTimestamp}
}

// add takes note of the batch at position.
func (x *index) add(b batch.Batch, position int64, interval int) {
	if position-x.last.position > int64(interval) {
		x.last = entry{offset: b.BaseOffset(), position: position, maxBefore: x.maxTimestamp}
		x.tail = append(x.tail, x.last)
	}
	if b.Count() > 0 { // compaction leaves an empty batch its timestamp
		x.maxTimestamp = max(x.maxTimestamp, b.MaxTimestamp())
	}
}

// fullPages returns the entries at the head of the tail that fill whole pages
// and lie below position.
func (x *index) fullPages(position int64) []entry {
	n := sort.Search(len(x.tail), func(i int) bool { return x.tail[i].position >= position })
	return x.tail[:n-n%pageEntries]
}

// written forgets the first n entries of the tail, which are now in the file.
func (x *index) written(n int) {
	x.pages += n / pageEntries
	x.tail = slices.Clone(x.tail[n:])
}

// target is what a search looks for: the first batch that reaches both an offset
// and a timestamp.
type target struct {
	offset    ids.Offset
	timestamp int64
	// position, with ids.NoOffset and anyTime, looks for the batch that has the byte before it.
	position int64
}

// anyTime is the timestamp of a target that is an offset alone.
const anyTime = math.MinInt64

// safeFrom reports whether a scan from e cannot miss the target. It holds for a
// prefix of a segment's entries.
func (t target) safeFrom(e entry) bool {
	return e.offset <= t.offset || e.maxBefore < t.timestamp || e.position < t.position
}

func (t target) reachedBy(b batch.Batch) bool {
	return b.LastOffset() >= t.offset && b.MaxTimestamp() >= t.timestamp
}

// nearest returns the last of entries that is safe to scan from.
func (t target) nearest(entries []entry) (entry, bool) {
	n := sort.Search(len(entries), func(i int) bool { return !t.safeFrom(entries[i]) })
	if n == 0 {
		return entry{}, false
	}
	return entries[n-1], true
}

// A page of the index file is its checksum (4 bytes), the format version (4), the
// segment's base offset (8), the log's owner (4), the page's number (4), and its
// entries: offset (8), position (4) and timestamp (8).
const (
	indexVersion   = 1
	pageSize       = 1024
	pageHeaderSize = 24
	entrySize      = 20
	pageEntries    = (pageSize - pageHeaderSize) / entrySize
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// encodePages encodes entries as the pages from number first on.
func (s *segment) encodePages(first int, entries []entry) []byte {
	out := make([]byte, 0, len(entries)/pageEntries*pageSize)
	for page := range slices.Chunk(entries, pageEntries) {
		at := len(out)
		out = binary.BigEndian.AppendUint32(out, 0)
		out = binary.BigEndian.AppendUint32(out, indexVersion)
		out = binary.BigEndian.AppendUint64(out, uint64(s.base))
		out = binary.BigEndian.AppendUint32(out, s.owner)
		out = binary.BigEndian.AppendUint32(out, uint32(first+at/pageSize))
		for _, e := range page {
			out = binary.BigEndian.AppendUint64(out, uint64(e.offset))
			out = binary.BigEndian.AppendUint32(out, uint32(e.position))
			out = binary.BigEndian.AppendUint64(out, uint64(e.maxBefore))
		}
		binary.BigEndian.PutUint32(out[at:], crc32.Checksum(out[at+4:], castagnoli))
	}
	return out
}

// decodePage reports whether raw is that page of s, and fills entries if so.
func (s *segment) decodePage(raw []byte, number int, entries *[pageEntries]entry) bool {
	if len(raw) != pageSize ||
		binary.BigEndian.Uint32(raw) != crc32.Checksum(raw[4:], castagnoli) ||
		binary.BigEndian.Uint32(raw[4:]) != indexVersion ||
		binary.BigEndian.Uint64(raw[8:]) != uint64(s.base) ||
		binary.BigEndian.Uint32(raw[16:]) != s.owner ||
		binary.BigEndian.Uint32(raw[20:]) != uint32(number) {
		return false
	}
	for i := range entries {
		e := raw[pageHeaderSize+i*entrySize:]
		entries[i] = entry{
			offset:    ids.Offset(binary.BigEndian.Uint64(e)),
			position:  int64(binary.BigEndian.Uint32(e[8:])),
			maxBefore: int64(binary.BigEndian.Uint64(e[12:])),
		}
	}
	return true
}
