//go:build interop

package interop

import (
	"context"
	"os/exec"
	"slices"
	"testing"

	"github.com/odradek-mq/odradek/internal/batch"
)

// A client is one implementation of Kafka's protocol.
type client struct {
	name string
	// codecs is how many it has, from the start of the list.
	codecs int
	// bothProtocols is set if it has the consumer protocol as well as the classic one.
	bothProtocols bool
	// noIsolation is set if it hands out markers and aborted records whatever it is told.
	noIsolation bool
	// dropsOnLeaving is set if a record that arrives with the signal to leave is
	// committed and never printed, so that none may be on its way then.
	dropsOnLeaving bool
	// writes and reads, if set, turn a record into the nearest that the client can
	// write, and into what it makes of one that it reads.
	writes, reads func(record) record

	// produce fills each partition with the codec of its index. It amends the
	// records if it cannot send them as they are.
	produce func(t *testing.T, want []partition)
	// read fails unless the client finds exactly the partitions' records.
	read func(t *testing.T, level isolation, want []partition)
	// member returns a command that behaves as a program's member does.
	member func(ctx context.Context, topic, group, protocol string) *exec.Cmd
	// copy, if set, returns a command that behaves as a program's copy does.
	copy func(ctx context.Context, input, output string) *exec.Cmd
	// visitor returns one that serves until the test ends.
	visitor func(t *testing.T) visitor
}

func clients() []client {
	all := len(codecs)
	franz, confluent := command(bin+"/franz"), python("confluent.py")
	kafkaJS, sarama := command("node", "node/kafkajs.js"), command(bin+"/go-clients", "sarama")
	return []client{
		client{name: "java", codecs: all, bothProtocols: true, copy: program(java).copy}.drivenBy(java),
		{name: "kcat", codecs: all, dropsOnLeaving: true, produce: kcatProduce, read: kcatRead, member: kcatMember, visitor: always(kcatVisit)},
		{
			name: "franz-go", codecs: all, bothProtocols: true,
			produce: franzProduce, read: franzRead, member: franz.member, copy: franz.copy, visitor: always(franzVisit),
		},
		client{name: "confluent-kafka", codecs: all, bothProtocols: true, copy: confluent.copy}.drivenBy(confluent),
		client{name: "kafka-python", codecs: all, writes: kafkaPythonWrites}.drivenBy(python("kafka_python.py")),
		client{name: "kafkajs", codecs: 2, writes: kafkaJSWrites, reads: headersByKey, copy: kafkaJS.copy}.drivenBy(kafkaJS),
		client{name: "sarama", codecs: all, copy: sarama.copy}.drivenBy(sarama),
		client{name: "kafka-go", codecs: all, noIsolation: true, reads: emptyAsNull}.drivenBy(command(bin+"/go-clients", "kafka-go")),
	}
}

func (c client) drivenBy(p program) client {
	c.produce, c.read, c.member, c.visitor = p.produce, p.read, p.member, p.visitor
	return c
}

// always is for a visitor that keeps no process.
func always(v visitor) func(*testing.T) visitor { return func(*testing.T) visitor { return v } }

func TestEveryClientReadsWhatAnyWritesWithEveryCodec(t *testing.T) {
	var written []partition
	for _, c := range clients() {
		t.Run(c.name+" writes", func(t *testing.T) {
			topic := "from-" + c.name
			shared.createTopic(t, topic, c.codecs, nil)
			var partitions []partition
			for i := range c.codecs {
				partitions = append(partitions, partition{topic: topic, index: int32(i), records: samples()}.changed(c.writes))
			}
			c.produce(t, partitions)
			written = append(written, partitions...)
			for _, p := range partitions {
				checkCodec(t, p, codecs[p.index])
			}
		})
	}
	if len(written) == 0 {
		t.Fatal("there is nothing to read")
	}
	for _, c := range clients() {
		t.Run(c.name+" reads", func(t *testing.T) {
			t.Parallel()
			var want []partition
			for _, p := range written {
				if int(p.index) < c.codecs {
					want = append(want, p.changed(c.reads))
				}
			}
			c.read(t, readUncommitted, want)
		})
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
