package queue_test

import (
	"slices"
	"strings"
	"testing"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/odradek-mq/odradek/queue"
)

func TestASlowPartitionBuffersItsShareAndOnePollAtMost(t *testing.T) {
	const budget, poll, records, size = 200_000, 10, 1000, 1000
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			r, reader, seen := onOdradek(t, 2), sdkmetric.NewManualReader(), new(tally)
			for partition := range int32(2) {
				batch := r.numbered(partition, records, 1)
				for _, record := range batch {
					record.Value = slices.Repeat(record.Value[:1], size)
				}
				r.send(batch...)
			}
			g := r.newGate()
			config := shape(seen, g.at(0, 0))
			config.Fetch = queue.Fetch{MaxBufferedBytes: budget, MaxRecords: poll, MaxPartitionBytes: 20_000}
			config.MeterProvider = sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
			r.start(config)
			r.awaitCommit(1, records)
			for _, line := range readings(t, reader) {
				if fields := strings.Fields(line); fields[0] == "queue.buffered" && number([]byte(fields[2])) > budget/2+2*poll*size {
					t.Errorf("the buffer is too large: %s", line)
				}
			}

			// By now its records have been copied out of their responses.
			g.open()
			r.awaitCommit(0, records)
			var next [2]int64
			for _, record := range seen.all() {
				if record.Offset != next[record.Partition] || len(record.Value) != size || string(record.Key) != "0" {
					t.Fatalf("offset %d came for %d, with %d bytes", record.Offset, next[record.Partition], len(record.Value))
				}
				next[record.Partition]++
			}
		})
	}
}
