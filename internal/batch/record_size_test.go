package batch

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestTheRecordLimitAppliesToEachRecordOfACompressedBatch(t *testing.T) {
	// Around a 50-byte value, a record has six fields of one byte each.
	const recordBytes = 56
	records := []Record{{Timestamp: now}, {Timestamp: now, Value: make([]byte, 50)}}
	for _, codec := range allCodecs {
		for _, limit := range []int{recordBytes, recordBytes - 1} {
			var want error
			if codec != None && limit < recordBytes {
				want = kerr.InvalidRecord
			}
			rules := defaultRules()
			rules.MaxRecordBytes = limit
			if _, err := Admit(Build(Header{Codec: codec}, records...), rules, now, new(Allowance)); !errors.Is(err, want) {
				t.Errorf("codec %v, limit %d: Admit = %v, want %v", codec, limit, err, want)
			}
		}
	}
}
