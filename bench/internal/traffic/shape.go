package traffic

import (
	"fmt"
	"math/rand/v2"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
)

// Shape describes the batch that a producer sends to each partition.
type Shape struct {
	Records    int
	ValueBytes int
	Codec      batch.Codec
}

// build returns the producer's first batch. Its values depend only on seed, so
// that every broker gets the same ones.
func (s Shape) build(producer ids.ProducerID, seed uint64, nowMs int64) batch.Batch {
	var source rand.PCG
	source.Seed(seed, 0)
	random := rand.New(&source)
	records := make([]batch.Record, s.Records)
	for i := range records {
		records[i] = batch.Record{Timestamp: nowMs, Value: jsonLike(random, s.ValueBytes)}
	}
	return batch.Build(batch.Header{ProducerID: producer, Codec: s.Codec}, records...)
}

// jsonLike returns events with fixed keys and varied values, cut to size, which
// compress about as well as real ones.
func jsonLike(random *rand.Rand, size int) []byte {
	actions := [...]string{"view", "click", "search", "add_to_cart", "checkout", "refund"}
	var text []byte
	for len(text) < size {
		text = fmt.Appendf(text, `{"id":"%08x","user":%d,"action":%q,"path":"/items/%d","price":%d.%02d,"ok":%t}`,
			random.Uint32(), random.IntN(1_000_000), actions[random.IntN(len(actions))],
			random.IntN(10_000), random.IntN(500), random.IntN(100), random.IntN(10) > 0)
	}
	return text[:size]
}
