package records

import (
	"errors"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// errOverBudget has a consumer stop at a batch, and fetch it again.
var errOverBudget = errors.New("enough is decompressed for now")

// budget bounds what is decompressed from one poll to the next. A fetch's limits count compressed bytes.
type budget struct {
	kgo.Decompressor
	limit int64
	spent atomic.Int64
}

// Decompress lets one batch go over the limit, so that each poll gets on.
func (b *budget) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if b.limit > 0 && b.spent.Load() >= b.limit {
		return nil, errOverBudget
	}
	data, err := b.Decompressor.Decompress(src, codec)
	b.spent.Add(int64(len(data)))
	return data, err
}

func (b *budget) renew() { b.spent.Store(0) }
