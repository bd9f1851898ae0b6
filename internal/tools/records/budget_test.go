package records

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestABudgetRefusesBatchesOnceSpentAndUntilRenewed(t *testing.T) {
	b := &budget{Decompressor: kgo.DefaultDecompressor(), limit: 10}
	for range 2 {
		for i, want := range []error{nil, nil, errOverBudget} {
			if _, err := b.Decompress(make([]byte, 6), kgo.CodecNone); !errors.Is(err, want) {
				t.Errorf("batch %d: got %v, want %v", i+1, err, want)
			}
		}
		b.renew()
	}
}
