//go:build interop

package interop

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/test/process"
)

// epoch is the timestamp that those of the samples count from.
const epoch = 1_700_000_000_000

// A codec has the name that every client knows it by.
type codec struct {
	name   string
	stored batch.Codec
	franz  kgo.CompressionCodec
}

// codecs are in the order of the partitions that get them.
var codecs = []codec{
	{"none", batch.None, kgo.NoCompression()},
	{"gzip", batch.Gzip, kgo.GzipCompression()},
	{"snappy", batch.Snappy, kgo.SnappyCompression()},
	{"lz4", batch.LZ4, kgo.Lz4Compression()},
	{"zstd", batch.Zstd, kgo.ZstdCompression()},
}

// A record is null where a slice is nil.
type record struct {
	timestamp  int64
	key, value []byte
	headers    []kgo.RecordHeader
}

// An isolation has the name that every client knows it by.
type isolation string

const (
	readCommitted   isolation = "read_committed"
	readUncommitted isolation = "read_uncommitted"
)

// A partition is what a reader should find in one.
type partition struct {
	topic   string
	index   int32
	records []record
	// offsets are those of the records, unless these simply count from 0.
	offsets []int64
}

// samples returns records that a client or broker is likely to confuse or damage.
func samples() []record {
	var binary []byte
	for b := range 256 {
		binary = append(binary, byte(b))
	}
	return []record{
		{timestamp: epoch, key: []byte("key"), value: []byte("value")},
		{timestamp: epoch + 10, key: nil, value: []byte("null key")},
		{timestamp: epoch + 20, key: []byte{}, value: []byte("empty key")},
		{timestamp: epoch + 30, key: []byte("null value"), value: nil},
		{timestamp: epoch + 40, key: []byte("empty value"), value: []byte{}},
		{timestamp: epoch + 50, key: nil, value: nil},
		{timestamp: epoch + 60, key: binary, value: binary},
		{timestamp: epoch - 1000, key: []byte("ключ"), value: []byte("earlier than the first of its batch")},
		{timestamp: epoch + 70, key: []byte("headers"), value: []byte("many"), headers: sampleHeaders()},
		{timestamp: epoch + 80, key: []byte("large"), value: largeValue()},
	}
}

func sampleHeaders() []kgo.RecordHeader {
	return []kgo.RecordHeader{
		{Key: "twice", Value: []byte("first")},
		{Key: "null", Value: nil},
		{Key: "empty", Value: []byte{}},
		{Key: "twice", Value: []byte("second")},
		{Key: "größe", Value: []byte("ü")},
	}
}

// largeValue compresses well, so that no client sends it as it is, and spans
// several of the blocks in which snappy and lz4 are framed.
func largeValue() []byte {
	var value []byte
	for i := 0; len(value) < 200_000; i++ {
		value = fmt.Appendf(value, `{"line":%d,"text":"the cares of a family man"}`, i)
	}
	return value
}

// size is the length of a key or value as tools print it, with -1 for null.
func size(b []byte) int {
	if b == nil {
		return -1
	}
	return len(b)
}

// String is the form in which programs read and print records: fields apart
// by spaces, with bytes in hexadecimal after an x, or a dash for null.
func (r record) String() string {
	field := func(b []byte) string {
		if b == nil {
			return "-"
		}
		return fmt.Sprintf("x%x", b)
	}
	fields := []string{fmt.Sprint(r.timestamp), field(r.key), field(r.value)}
	for _, h := range r.headers {
		fields = append(fields, field([]byte(h.Key)), field(h.Value))
	}
	return strings.Join(fields, " ")
}

func (p partition) String() string { return fmt.Sprintf("%s-%d", p.topic, p.index) }

// all yields the records with their offsets.
func (p partition) all() iter.Seq2[int64, record] {
	return func(yield func(int64, record) bool) {
		for i, r := range p.records {
			offset := int64(i)
			if p.offsets != nil {
				offset = p.offsets[i]
			}
			if !yield(offset, r) {
				return
			}
		}
	}
}

// changed returns the partition with each record passed through change, if there is one.
func (p partition) changed(change func(record) record) partition {
	if change != nil {
		p.records = slices.Clone(p.records)
		for i, r := range p.records {
			p.records[i] = change(r)
		}
	}
	return p
}

// line says where a record was read.
func (p partition) line(offset int64, r record) string {
	return fmt.Sprintf("%v %d %v\n", p, offset, r)
}

func lines(partitions []partition) string {
	var text strings.Builder
	for _, p := range partitions {
		for offset, r := range p.all() {
			text.WriteString(p.line(offset, r))
		}
	}
	return text.String()
}

// segments returns the paths of the partition's segment files on a node.
func (p partition) segments(t *testing.T, node *process.Broker) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(node.DataDir, p.String(), "*.log"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("%v has no segment on node %d: %v", p, node.ID, err)
	}
	return paths
}

// stored returns the batches in the segment files of the partition's leader.
func (p partition) stored(t *testing.T) (batches []batch.Batch) {
	t.Helper()
	for _, path := range p.segments(t, shared.Node(shared.describe(t, p.topic)[p.index].Leader)) {
		rest, err := os.ReadFile(path)
		for err == nil && len(rest) > 0 {
			b := batch.Batch(rest)
			if err = b.CheckHeader(); err == nil {
				batches, rest = append(batches, b[:b.Size()]), rest[b.Size():]
			}
		}
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
	}
	return batches
}

// requireSame shows only the start of the first line that differs, since lines can be huge.
func requireSame(t *testing.T, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	line := strings.LastIndexByte(want[:same], '\n') + 1
	t.Fatalf("the output differs at byte %d of a line:\n got %.300q\nwant %.300q", same-line, got[line:], want[line:])
}
