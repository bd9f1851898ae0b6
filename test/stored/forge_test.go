package stored

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// The functions in this file change what a file says and leave its checksums right. They
// follow docs/storage.md and docs/metadata.md.

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// sumBefore puts the checksum of the rest of b at its head, and sumAfter at its end.
func sumBefore(b []byte) { binary.BigEndian.PutUint32(b, crc32.Checksum(b[4:], castagnoli)) }

func sumAfter(b []byte) {
	binary.BigEndian.PutUint32(b[len(b)-4:], crc32.Checksum(b[:len(b)-4], castagnoli))
}

// editLog returns a manifest or a metadata log with its records changed.
func editLog(t testing.TB, data []byte, edit func(records [][]byte) [][]byte) []byte {
	const name = "/log"
	format, disk := diskfile.Format{Magic: string(data[:4]), Version: binary.BigEndian.Uint16(data[4:])}, tree{name: data}.disk(t)
	var records [][]byte
	log, _, err := format.OpenLog(disk, name, func(record []byte) error {
		records = append(records, record)
		return nil
	})
	must(t, err)
	must(t, log.Rewrite(edit(records)...))
	must(t, log.Close())
	data, err = vfs.ReadFile(disk, name)
	must(t, err)
	return data
}

func encode(r metadata.Record) []byte { return metadata.Encode(slices.Values([]metadata.Record{r})) }

// editMetadata returns a metadata log in which each record is replaced by some bytes.
func editMetadata(t testing.TB, data []byte, edit func(metadata.Record) []byte) []byte {
	editAll := func(records []byte) (edited []byte) {
		must(t, metadata.Decode(records, func(r metadata.Record) error {
			edited = append(edited, edit(r)...)
			return nil
		}))
		return edited
	}
	return editLog(t, data, func(items [][]byte) [][]byte {
		for i, item := range items {
			var edited []byte
			switch tag, body := item[0], item[1:]; tag {
			case 'S':
				edited = editMessage(t, body, func(s *raftpb.Snapshot) { s.Data = editAll(s.GetData()) })
			case 'E':
				edited = editMessage(t, body, func(e *raftpb.Entry) {
					if e.GetType() == raftpb.EntryNormal {
						e.Data = editAll(e.GetData())
					} else {
						e.Data = editMessage(t, e.GetData(), func(c *raftpb.ConfChange) { c.Context = editAll(c.GetContext()) })
					}
				})
			default:
				edited = body
			}
			items[i] = append(item[:1:1], edited...)
		}
		return items
	})
}

func editMessage[T any, Message interface {
	*T
	proto.Message
}](t testing.TB, encoded []byte, edit func(Message)) []byte {
	message := Message(new(T))
	must(t, proto.Unmarshal(encoded, message))
	edit(message)
	encoded, err := proto.Marshal(message)
	must(t, err)
	return encoded
}

// absurdities are values that a count, a length, an offset or an id should not have.
var absurdities = []int64{-1, 0, 1, -2, math.MaxInt64, math.MinInt64, math.MaxInt64 - 1, math.MaxInt32, math.MinInt32, 1 << 40, 1 << 28, 1000}

// spoil writes an absurd number somewhere in b, as 2, 4 or 8 bytes.
func (d *dice) spoil(b []byte) {
	width := min(len(b), 2<<d.roll(3))
	number := binary.BigEndian.AppendUint64(nil, uint64(pick(d, absurdities)))
	if d.roll(2) == 0 {
		number = number[8-width:]
	}
	copy(b[d.roll(len(b)-width+1):], number[:width])
}

// spoilVarint puts an absurd varint in the place of a byte.
func (d *dice) spoilVarint(b []byte) []byte {
	at := d.roll(len(b))
	return slices.Concat(b[:at], binary.AppendVarint(nil, pick(d, absurdities)), b[at+1:])
}

// forge returns a file with something absurd in it, or nil if it has no checksum.
func (d *dice) forge(t testing.TB, name string, data []byte) []byte {
	data = slices.Clone(data)
	switch kind := kindOf(name); {
	case len(data) == 0:
		return nil
	case kind == "log":
		return d.forgeMetadata(t, data)
	case kind == "odradek.manifest":
		return editLog(t, data, func(records [][]byte) [][]byte {
			if len(records) > 0 {
				d.spoil(records[len(records)-1-d.roll(min(len(records), 8))]) // the early ones are outdated
			}
			return records
		})
	case kind == "*.idx":
		page := data[d.roll(len(data)/pageSize)*pageSize:][:pageSize]
		d.spoil(page[pageSize-pick(d, []int{20, pageSize - 24}):]) // a start reads the last entry
		sumBefore(page)
	case kind == "*.aborts":
		const entrySize = 36
		number := d.roll(len(data) / entrySize)
		entry := data[number*entrySize:][:entrySize]
		d.spoil(entry[:entrySize-4])
		binary.BigEndian.PutUint32(entry[entrySize-4:], crc32.Update(uint32(number), castagnoli, entry[:entrySize-4]))
	case kind == "*.log" || kind == "*.swap":
		d.forgeBatch(pick(d, whole(data)))
	case kind == "odradek.journal*":
		d.forgeJournal(data)
	case string(data[:2]) == "OD" && !strings.HasSuffix(name, ".damaged"):
		d.spoil(data[6 : len(data)-4])
		sumAfter(data)
	default:
		return nil
	}
	return data
}

const pageSize, blockSize = 1024, 4096

func (d *dice) forgeBatch(b batch.Batch) {
	const checksumAt = 17
	d.spoil(b[:pick(d, []int{batch.HeaderSize, len(b)})])
	sumBefore(b[checksumAt:])
}

func (d *dice) forgeJournal(data []byte) {
	const frameHeaderSize = 24
	var frames [][]byte
	for rest := data[blockSize:]; len(rest) > 0; rest = rest[blockSize:] {
		if bytes.Equal(rest[8:frameHeaderSize], data[12:28]) { // the lap and the salt
			frames = append(frames, rest[:frameHeaderSize+binary.BigEndian.Uint32(rest[4:])])
		}
	}
	frame := frames[len(frames)-1-d.roll(min(len(frames), 4))]
	entry := frame[frameHeaderSize:]
	batchAt := 2 + int(binary.BigEndian.Uint16(entry)) + 16 + 4 + 4
	if batches := whole(entry[batchAt:]); len(batches) > 0 && d.roll(2) == 0 {
		d.forgeBatch(batches[0])
	} else {
		d.spoil(entry[:batchAt])
	}
	sumBefore(frame)
}

// forgeMetadata spoils one of Raft's items, or a record.
func (d *dice) forgeMetadata(t testing.TB, data []byte) []byte {
	if d.roll(4) == 0 {
		return editLog(t, data, func(items [][]byte) [][]byte {
			i := pick(d, []int{0, 1, len(items) - 1, d.roll(len(items))})
			switch item := items[i]; item[0] {
			case 'S':
				items[i] = append(item[:1:1], editMessage(t, item[1:], func(s *raftpb.Snapshot) {
					at := s.GetMetadata()
					*pick(d, []*uint64{at.Index, at.Term, &at.ConfState.Voters[0]}) = uint64(pick(d, absurdities))
				})...)
			case 'E':
				items[i] = append(item[:1:1], editMessage(t, item[1:], func(e *raftpb.Entry) {
					*pick(d, []*uint64{e.Index, e.Term}) = uint64(pick(d, absurdities))
				})...)
			case 'H':
				items[i] = append(item[:1:1], editMessage(t, item[1:], func(h *raftpb.HardState) {
					*pick(d, []**uint64{&h.Term, &h.Vote, &h.Commit}) = new(uint64(pick(d, absurdities)))
				})...)
			default:
				d.spoil(item)
			}
			return items
		})
	}
	byType, count := map[byte][]int{}, 0
	editMetadata(t, data, func(r metadata.Record) []byte {
		count++
		byType[encode(r)[0]] = append(byType[encode(r)[0]], count)
		return encode(r)
	})
	places := byType[pick(d, slices.Sorted(maps.Keys(byType)))]
	victim := places[len(places)-1-d.roll(2)*d.roll(len(places))]
	return editMetadata(t, data, func(r metadata.Record) []byte {
		encoded := encode(r)
		if victim--; victim != 0 {
			return encoded
		}
		if d.roll(4) == 0 {
			return append(encoded[:2:2], d.spoilVarint(encoded[2:])...)
		}
		spoilt := reflect.New(reflect.TypeOf(r)).Elem()
		spoilt.Set(reflect.ValueOf(r))
		d.spoilField(pick(d, fieldsOf(spoilt)))
		t.Logf("a record now is %T%+[1]v", spoilt.Interface())
		return encode(spoilt.Interface().(metadata.Record))
	})
}

// fieldsOf returns the lists, maps and plain values in v, at any depth.
func fieldsOf(v reflect.Value) (fields []reflect.Value) {
	switch {
	case !v.CanSet():
	case v.Kind() == reflect.Pointer:
		return fieldsOf(v.Elem())
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fields = append(fields, fieldsOf(field)...)
		}
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		for _, element := range v.Seq2() {
			fields = append(fields, fieldsOf(element)...)
		}
		fallthrough
	default:
		return append(fields, v)
	}
	return fields
}

func (d *dice) spoilField(v reflect.Value) {
	number := pick(d, absurdities)
	text := reflect.ValueOf(pick(d, []string{"", "..", "orders", "__consumer_offsets", fmt.Sprint(number)}))
	switch kind := v.Kind(); {
	case v.CanInt():
		v.SetInt(number)
	case v.CanUint():
		v.SetUint(uint64(number))
	case v.CanFloat():
		v.SetFloat(pick(d, []float64{float64(number), math.NaN(), math.Inf(1), math.SmallestNonzeroFloat64}))
	case kind == reflect.Bool:
		v.SetBool(!v.Bool())
	case kind == reflect.String:
		v.SetString(text.String())
	case kind == reflect.Map && v.Len() > 0:
		keys := slices.Sorted(maps.Keys(v.Interface().(map[string]string)))
		v.SetMapIndex(reflect.ValueOf(pick(d, keys)), text)
	case kind == reflect.Slice && d.roll(2) == 0:
		v.Set(reflect.AppendSlice(v, v))
	case kind == reflect.Array && d.roll(2) == 0:
		d.spoilField(v.Index(0))
	default:
		v.SetZero()
	}
}
