package record

import (
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/odradek-mq/odradek/internal/ids"
)

// MaxStringBytes is the longest string that a record holds. Append panics on a
// longer one, which the flexible versions of a request can carry: refuse it first.
const MaxStringBytes = math.MaxInt16

// A writer appends fields in the protocol's plain or flexible encoding.
type writer struct {
	buf      []byte
	flexible bool
}

// newValueWriter starts a value of that version.
func newValueWriter(dst []byte, version int16, flexible bool) writer {
	return writer{kbin.AppendInt16(dst, version), flexible}
}

func (w *writer) int8(n int8)            { w.buf = kbin.AppendInt8(w.buf, n) }
func (w *writer) int16(n int16)          { w.buf = kbin.AppendInt16(w.buf, n) }
func (w *writer) int32(n int32)          { w.buf = kbin.AppendInt32(w.buf, n) }
func (w *writer) int64(n int64)          { w.buf = kbin.AppendInt64(w.buf, n) }
func (w *writer) uvarint(n int)          { w.buf = kbin.AppendUvarint(w.buf, uint32(n)) }
func (w *writer) topicID(id ids.TopicID) { w.buf = append(w.buf, id[:]...) }

// length starts an array or a field of bytes.
func (w *writer) length(n int) {
	if w.flexible {
		w.uvarint(n + 1)
	} else {
		w.int32(int32(n))
	}
}

func (w *writer) string(s string) {
	if len(s) > MaxStringBytes {
		panic(fmt.Sprintf("record: string of %d bytes, starting %.40q", len(s), s))
	}
	if w.flexible {
		w.buf = kbin.AppendCompactString(w.buf, s)
	} else {
		w.buf = kbin.AppendString(w.buf, s)
	}
}

func (w *writer) nullableString(s *string) {
	switch {
	case s != nil:
		w.string(*s)
	case w.flexible:
		w.uvarint(0)
	default:
		w.int16(-1)
	}
}

func (w *writer) bytes(b []byte) {
	w.length(len(b))
	w.buf = append(w.buf, b...)
}

func (w *writer) int32s(list []int32) {
	w.length(len(list))
	for _, n := range list {
		w.int32(n)
	}
}

// sortedStrings writes a set of names, in order so that equal sets encode alike.
func (w *writer) sortedStrings(names []string) {
	if !slices.IsSorted(names) {
		names = slices.Sorted(slices.Values(names))
	}
	w.length(len(names))
	for _, name := range names {
		w.string(name)
	}
}

// noTags ends a structure that has no tagged field.
func (w *writer) noTags() {
	if w.flexible {
		w.uvarint(0)
	}
}

// tagZero ends a flexible structure with a field of that size under tag 0, the
// only tag that these formats use. The caller writes the field next.
func (w *writer) tagZero(size int) {
	w.uvarint(1)
	w.uvarint(0)
	w.uvarint(size)
}

// A reader takes fields in either encoding. After a fault it returns zeros, and
// finish reports it.
type reader struct {
	kbin.Reader
	flexible bool
}

func newReader(b []byte) reader { return reader{Reader: kbin.Reader{Src: b}} }

// version reads a value's version and sets the encoding by it.
func (r *reader) version(newest, firstFlexible int16) (int16, error) {
	v := r.Int16()
	if v > newest {
		return 0, fmt.Errorf("the value has version %d, and this release reads up to %d; run a newer one", v, newest)
	}
	if v < 0 {
		r.fail()
	}
	r.flexible = v >= firstFlexible
	return v, nil
}

func (r *reader) fail() { r.Span(-1) }

// finish ignores bytes that are left over, as Kafka does.
func (r *reader) finish(what string) error {
	if !r.Ok() {
		return fmt.Errorf("the %s is cut short or malformed", what)
	}
	return nil
}

// length reads the length of an array or of bytes, which is negative for null.
func (r *reader) length() int {
	if r.flexible {
		return int(r.Uvarint()) - 1
	}
	return int(r.Int32())
}

// stringLength is negative for null.
func (r *reader) stringLength() int {
	if !r.flexible {
		return int(r.Int16())
	}
	n := r.length()
	if n > MaxStringBytes {
		r.fail()
	}
	return n
}

func (r *reader) string() string { return r.stringLike("") }

// stringLike returns old itself, and so does not allocate, if the next string equals it.
func (r *reader) stringLike(old string) string {
	b := r.Span(r.stringLength())
	if string(b) == old {
		return old
	}
	return string(b)
}

func (r *reader) nullableString() *string {
	n := r.stringLength()
	if n < 0 {
		return nil
	}
	return new(string(r.Span(n)))
}

// bytes returns a copy, or nil for an empty field.
func (r *reader) bytes() []byte { return append([]byte(nil), r.Span(r.length())...) }

func (r *reader) topicID() (id ids.TopicID) {
	copy(id[:], r.Span(len(id)))
	return id
}

// tagZero reads the tagged fields that end a structure and returns the one
// under tag 0, or nil. Others are from a later release and are skipped.
func (r *reader) tagZero() (field []byte) {
	if !r.flexible {
		return nil
	}
	for n := r.Uvarint(); n > 0 && r.Ok(); n-- {
		tag := r.Uvarint()
		if b := r.Span(int(r.Uvarint())); tag == 0 {
			field = b
		}
	}
	return field
}

func (r *reader) skipTags() { r.tagZero() }

// within has read take a tagged field, unless it is absent.
func (r *reader) within(field []byte, read func(*reader)) {
	if field == nil {
		return
	}
	inner := reader{kbin.Reader{Src: field}, true}
	if read(&inner); !inner.Ok() {
		r.fail()
	}
}

// list reads an array; an empty or null one is nil. Memory grows with the
// elements that are there, not with the length that the bytes claim.
func list[T any](r *reader, element func(*reader) T) []T {
	const maxPresized = 1024
	n := r.length()
	if n <= 0 {
		return nil
	}
	elements := make([]T, 0, min(n, len(r.Src), maxPresized))
	for ; n > 0 && r.Ok(); n-- {
		elements = append(elements, element(r))
	}
	return elements
}

func (r *reader) int32s() []int32 { return list(r, (*reader).Int32) }

func (r *reader) strings() []string { return list(r, (*reader).string) }
