// The race detector makes sync.Pool drop what it is given.
//go:build !race

package batch

import "testing"

func TestAdmitDoesNotAllocate(t *testing.T) {
	records := textRecords(150, 100)
	body := bodyOf(records...)
	batches := []Batch{around(Snappy, 150, snappyBlock(body)), around(LZ4, 150, lz4Stream(body)), around(Zstd, 150, zstdUnsized(21, body, 0))}
	for _, codec := range allCodecs {
		batches = append(batches, Build(Anonymous(codec), records...))
	}
	rules := defaultRules()
	for _, b := range batches {
		allocations := testing.AllocsPerRun(20, func() {
			b.putInt64(maxTimestampAt, -1)
			b.seal()
			if err := CheckFraming(b, firstZstdProduceVersion); err != nil {
				t.Fatal(err)
			}
			if _, err := Admit(b, rules, now, new(Allowance)); err != nil {
				t.Fatal(err)
			}
		})
		if allocations != 0 {
			t.Errorf("%v: %v allocations for a batch", b.Codec(), allocations)
		}
	}
}
