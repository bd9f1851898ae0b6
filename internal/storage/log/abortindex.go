package log

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// abortEntry is an aborted transaction in the index of the segment that has its marker.
type abortEntry struct {
	producer.Abort
	// stable ends a search: no later entry has records before it.
	stable ids.Offset
}

// An entry in a file is its producer id, first, last and stable offsets (8 bytes
// each), and a checksum (4) that starts from the entry's number.
const (
	abortFieldsSize = 32
	abortEntrySize  = abortFieldsSize + crc32.Size
)

func (e abortEntry) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, uint64(e.Producer))
	dst = binary.BigEndian.AppendUint64(dst, uint64(e.First))
	dst = binary.BigEndian.AppendUint64(dst, uint64(e.Last))
	return binary.BigEndian.AppendUint64(dst, uint64(e.stable))
}

// encodeAborts encodes entries as those from number first on.
func encodeAborts(first int64, entries []abortEntry) []byte {
	out := make([]byte, 0, len(entries)*abortEntrySize)
	for i, e := range entries {
		out = e.appendFields(out)
		out = binary.BigEndian.AppendUint32(out, crc32.Update(uint32(first)+uint32(i), castagnoli, out[len(out)-abortFieldsSize:]))
	}
	return out
}

// decodeAbort reports whether raw begins with the entry of that number.
func decodeAbort(raw []byte, number int64) (abortEntry, bool) {
	offsetAt := func(i int) ids.Offset { return ids.Offset(binary.BigEndian.Uint64(raw[i:])) }
	e := abortEntry{
		Abort:  producer.Abort{Producer: ids.ProducerID(binary.BigEndian.Uint64(raw)), First: offsetAt(8), Last: offsetAt(16)},
		stable: offsetAt(24),
	}
	return e, binary.BigEndian.Uint32(raw[abortFieldsSize:]) == crc32.Update(uint32(number), castagnoli, raw[:abortFieldsSize])
}

// abortSummary stands for a segment's entries up to some point. A snapshot has one for
// each segment with aborts, and a file is believed only as far as it matches one. So
// no loss of the file, nor anything stale in it, can pass for a lack of aborts.
type abortSummary struct {
	count int64
	// first is the least of the entries' first offsets, and last the newest marker's.
	first, last ids.Offset
	digest      uint64
}

func (s *abortSummary) add(e abortEntry) {
	if s.count == 0 || e.First < s.first {
		s.first = e.First
	}
	s.count++
	s.last = e.Last
	// This is FNV-1a by whole fields, which a marker's append can afford.
	const prime = 1099511628211
	for _, field := range [...]int64{int64(e.Producer), int64(e.First), int64(e.Last), int64(e.stable)} {
		s.digest = (s.digest ^ uint64(field)) * prime
	}
}

// abortIndex is the part of a segment's index of aborts that lives in memory. A segment
// with no abort has none. The entries are in the order of their markers.
type abortIndex struct {
	all   abortSummary
	filed abortSummary // the entries in the file
	tail  []abortEntry // those after them; readers share it, so it is only appended to
	// unchecked says that the file has to be compared with filed before it is read.
	unchecked bool
}

// copied returns what x is now, for use without the log's lock. x may be nil.
func (x *abortIndex) copied() abortIndex {
	if x == nil {
		return abortIndex{}
	}
	return *x
}

// with returns x, or a new index if x is nil, with one more entry.
func (x *abortIndex) with(e abortEntry) *abortIndex {
	if x == nil {
		x = new(abortIndex)
	}
	x.all.add(e)
	x.tail = append(x.tail, e)
	return x
}

// withEnded is with for a transaction that may have been committed.
func (x *abortIndex) withEnded(e producer.Ended) *abortIndex {
	if e.Commit {
		return x
	}
	return x.with(abortEntry{producer.Abort{Producer: e.Producer, First: e.First, Last: e.Last}, e.Stable})
}

// written forgets the entries up to a summary, which are now in the file.
func (x *abortIndex) written(upTo abortSummary) {
	x.tail = append([]abortEntry(nil), x.tail[upTo.count-x.filed.count:]...)
	x.filed = upTo
}

// summarized is a segment's summary in a snapshot.
type summarized struct {
	segment ids.Offset
	abortSummary
}

func summarizeAborts(segments []*segment) (summaries []summarized) {
	for _, s := range segments {
		if s.aborts != nil {
			summaries = append(summaries, summarized{s.base, s.aborts.all})
		}
	}
	return summaries
}

// restoreAborts returns the index that a snapshot promises for the i-th segment, or
// nil. If segments were merged since, their summaries add up to one that has the right
// bounds and matches no file.
func restoreAborts(summaries []summarized, segments []*segment, i int) *abortIndex {
	from, _ := slices.BinarySearchFunc(summaries, segments[i].base, func(s summarized, base ids.Offset) int { return cmp.Compare(s.segment, base) })
	var x *abortIndex
	for _, s := range summaries[from:] {
		if holding(segments, s.segment) != i {
			break
		}
		if x != nil {
			s.count, s.first = s.count+x.all.count, min(s.first, x.all.first)
		}
		x = &abortIndex{all: s.abortSummary, filed: s.abortSummary, unchecked: true}
	}
	return x
}
