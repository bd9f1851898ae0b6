package absurd

import (
	"math"
	"strings"
	"time"
)

// dice makes every choice of a run from a script, so that a fuzzer can steer it.
// A script that has run out chooses zero.
type dice struct{ script []byte }

func (d *dice) spent() bool { return len(d.script) == 0 }

// below returns a number from 0 to n-1.
func (d *dice) below(n int) (roll int) {
	for span := 1; span < n && !d.spent(); span <<= 8 {
		roll, d.script = roll<<8|int(d.script[0]), d.script[1:]
	}
	return roll % n
}

// oneIn is false for a spent script, and for an n of 0.
func (d *dice) oneIn(n int) bool { return n > 0 && d.below(n) == n-1 }

func pick[T any](d *dice, from ...T) (none T) {
	if len(from) == 0 {
		return none
	}
	return from[d.below(len(from))]
}

// number returns an absurd integer of so many bits.
func (d *dice) number(bits int) int64 {
	top := int64(math.MaxInt64) >> (64 - bits)
	return pick(d,
		0, 1, 2, 7, 100, -1, -2, -3, -4, -5, -6, -100, top, top, top-1, top/2+1, -top, -top-1,
		min(top, math.MaxInt16), min(top, math.MaxInt16+1), min(top, math.MaxInt32), min(top, math.MaxInt32+1),
		min(top, math.MaxInt64/int64(time.Millisecond)), min(top, math.MaxInt64/int64(time.Millisecond)+1),
	)
}

func (d *dice) fraction() float64 {
	return pick(d, 0, 0.5, 1, -1, 1e-300, 1e18, 1e19, math.MaxFloat64, math.Inf(1), math.Inf(-1), math.NaN(), math.Copysign(0, -1))
}

var (
	shortTexts = []string{
		"", "", " ", ".", "..", "../..", "/", "*", ",", ":", "=", "-1", "0", "\x00", "a\nb", "%s%n", "<default>", "null",
		"\xff", "a\xc0\x80", "\xed\xa0\x80", "\ufffd", "é", "😀", "a.b", "a_b", "A.B", "(", "(a*)*b", ".*", "x{1000}",
		"__consumer_offsets", "__transaction_state", "__cluster_metadata", "__share_group_state", "__consumer.offsets",
	}
	// An invalid byte grows threefold if it is replaced, and fourfold or more if it is quoted.
	fillers = []string{"x", "x", "\xff", "\x00", "é", "😀", ","}
	lengths = []int{249, 250, 255, 256, 4097, 11_000, math.MaxInt16 - 37, math.MaxInt16 - 1, math.MaxInt16, math.MaxInt16}
)

// overlong stands for a string that only a flexible version can carry, and that kmsg will not encode.
var overlong = strings.Repeat("L", math.MaxInt16)

// text returns an absurd string.
func (d *dice) text() string {
	if d.oneIn(3) {
		if d.oneIn(4) {
			return overlong
		}
		filler := pick(d, fillers...)
		return strings.Repeat(filler, pick(d, lengths...)/len(filler))
	}
	return pick(d, shortTexts...)
}
