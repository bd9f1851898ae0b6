//go:build interop

package interop

import (
	"slices"
	"testing"

	"github.com/odradek-mq/odradek/internal/batch"
)

// A client is one implementation of Kafka's protocol.
type client struct {
	name string
	// produce writes to each partition of a topic with the codec of that index,
	// and returns what the partitions should now hold.
	produce func(t *testing.T, topic string) []partition
	// read fails unless the client finds exactly the partitions' records.
	read func(t *testing.T, want []partition)
}

func TestEveryClientReadsWhatAnyWritesWithEveryCodec(t *testing.T) {
	clients := []client{
		{"java", javaProduce, javaRead},
		{"kcat", kcatProduce, kcatRead},
		{"franz-go", franzProduce, franzRead},
	}
	var written []partition
	for _, c := range clients {
		t.Run(c.name+" writes", func(t *testing.T) {
			topic := "from-" + c.name
			createTopic(t, topic, len(codecs), nil)
			partitions := c.produce(t, topic)
			written = append(written, partitions...)
			for _, p := range partitions {
				checkCodec(t, p, codecs[p.index])
			}
		})
	}
	if len(written) == 0 {
		t.Fatal("there is nothing to read")
	}
	for _, c := range clients {
		t.Run(c.name+" reads", func(t *testing.T) { c.read(t, written) })
	}
	t.Run("DumpLogSegments verifies the segments", func(t *testing.T) { checkDump(t, written) })
}

// checkCodec catches a client that silently stops compressing, as librdkafka
// does when it dislikes what a broker advertises.
func checkCodec(t *testing.T, p partition, want codec) {
	t.Helper()
	// Clients rightly leave a batch alone when compression would not shrink it.
	const worthCompressing = 4 << 10
	batches := slices.DeleteFunc(p.stored(t), func(b batch.Batch) bool {
		return b.Codec() == batch.None && b.Size() < worthCompressing
	})
	if len(batches) == 0 {
		t.Errorf("%v has no batch with the large value", p)
	}
	for _, b := range batches {
		if b.Codec() != want.stored {
			t.Errorf("%v: the batch at offset %d has codec %v, want %s", p, b.BaseOffset(), b.Codec(), want.name)
		}
	}
}

// withSamples describes a topic that has the samples in each codec's partition.
func withSamples(topic string) (partitions []partition) {
	for i := range codecs {
		partitions = append(partitions, partition{topic, int32(i), samples()})
	}
	return partitions
}
