package wire

import (
	"math"

	"github.com/twmb/franz-go/pkg/kbin"
)

// decoder reads the types whose layout depends on whether a version is
// flexible. After a fault every read returns zero and Ok is false, so a caller
// checks once, at the end, and in loops over a count that the client gave.
type decoder struct {
	kbin.Reader
	flexible bool
}

func newDecoder(b []byte, flexible bool) decoder {
	return decoder{Reader: kbin.Reader{Src: b}, flexible: flexible}
}

func (d *decoder) fail() { d.Span(-1) }

// length reads the length of an array or of bytes. It is negative for null.
func (d *decoder) length() int {
	if d.flexible {
		return int(int32(d.Uvarint() - 1))
	}
	return int(d.Int32())
}

// count reads the length of an array that cannot be null.
func (d *decoder) count() int {
	n := d.length()
	if n < 0 || n > len(d.Src) {
		d.fail()
		return 0
	}
	return n
}

func (d *decoder) nullableBytes() []byte {
	if n := d.length(); n >= 0 {
		return d.Span(n)
	}
	return nil
}

func (d *decoder) nullableString() (s string, present bool) {
	var n int
	if d.flexible {
		n = d.length()
	} else {
		n = int(d.Int16())
	}
	if n > math.MaxInt16 {
		d.fail()
	}
	if n < 0 {
		return "", false
	}
	return kbin.UnsafeString(d.Span(n)), true
}

func (d *decoder) string() string {
	s, present := d.nullableString()
	if !present {
		d.fail()
	}
	return s
}

func (d *decoder) skipTags() {
	if !d.flexible {
		return
	}
	for n := d.Uvarint(); n > 0 && d.Ok(); n-- {
		d.Uvarint()
		d.Span(int(d.Uvarint()))
	}
}
