package conformance

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestCompaction(t *testing.T) {
	c := beginAlone(t, settings{"log.cleaner.backoff.ms": "20", "log.cleaner.dedupe.buffer.size": "2097152"})
	c.run("offsets stay and a fetch in a gap gets the next batch", compactionLeavesGaps)
	c.run("every codec is kept", compactionKeepsTheCodec)
	c.run("a tombstone is seen once and then goes", tombstonesGo)
	c.run("a live producer's last batch stays empty", producersLastBatchStays)
	c.run("young records are spared", compactionSparesTheYoung)
}

// compacted is a partition to be filled, a segment for each batch, and only then compacted.
type compacted struct {
	*client
	partition
	clock int64
}

func (c *client) newCompacted(settings ...string) *compacted {
	c.Helper()
	settings = append(settings, "segment.ms=1000", "min.cleanable.dirty.ratio=0", "retention.ms=-1")
	// On a cluster, Odradek keeps the headers of younger batches for their retries.
	return &compacted{client: c, partition: c.newPartition(settings...), clock: ago(2 * time.Hour)}
}

// pairs returns a batch of records like "key=value", or "key" for a tombstone.
func (p *compacted) pairs(pairs ...string) batch {
	p.clock += 2000
	var records []record
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		r := record{timestamp: p.clock, key: []byte(key)}
		if ok {
			r.value = []byte(value)
		}
		records = append(records, r)
	}
	return batchOf(records...)
}

func (p *compacted) compact() { p.alter(topicResource(p.name), set("cleanup.policy=compact")) }

// outline is a batch's first and last offset, and how many records it has.
type outline [3]int64

func outlines(batches []batch) (list []outline) {
	for _, b := range batches {
		list = append(list, outline{b.FirstOffset, b.FirstOffset + int64(b.LastOffsetDelta), int64(b.NumRecords)})
	}
	return list
}

func (p *compacted) await(want ...outline) {
	p.Helper()
	eventually(p.client, "batches", want, func() []outline { return outlines(p.readAll(p.partition)) })
}

func compactionLeavesGaps(c *client) {
	p := c.newCompacted()
	c.append(p.partition, p.pairs("a=1"), p.pairs("keep=1", "a=2", "b=1"), p.pairs("b=2"), p.pairs("a=3", "b=3"), p.pairs("a=4"))
	p.compact()
	p.await(outline{1, 3, 1}, outline{5, 6, 2}, outline{7, 7, 1})
	equal(c, "start and end", list(c.startOffset(p.partition), c.endOffset(p.partition)), []int64{0, 8})
	for offset, want := range map[int64]int64{0: 1, 3: 1, 4: 5} {
		fetched := c.decodeBatches(c.fetchOne(newest(kmsg.Fetch), p.at(offset)).RecordBatches)
		equal(c, "first batch", fetched[0].FirstOffset, want)
	}
}

func compactionKeepsTheCodec(c *client) {
	for _, with := range codecs {
		p := c.newCompacted()
		stored := c.append(p.partition, p.pairs("a=1", "a=2").compressed(with), p.pairs("z=1"))
		p.compact()
		p.await(outline{0, 1, 1}, outline{2, 2, 1})
		equal(c, "attributes", c.readAll(p.partition)[0].Attributes, stored[0].Attributes)
	}
}

// hasDeleteHorizon is an attribute of a batch.
const hasDeleteHorizon = 0x40

func tombstonesGo(c *client) {
	p := c.newCompacted("delete.retention.ms=0")
	stored := c.append(p.partition, p.pairs("a=1"), p.pairs("a"), p.pairs("y=1"))
	p.compact()
	p.await(outline{1, 1, 1}, outline{2, 2, 1})
	tombstone := c.readAll(p.partition)[0]
	equal(c, "attributes and timestamp", list(int64(tombstone.Attributes), tombstone.MaxTimestamp), list(hasDeleteHorizon, stored[1].MaxTimestamp))

	c.append(p.partition, p.pairs("z=1"))
	p.await(outline{2, 2, 1}, outline{3, 3, 1})
}

func producersLastBatchStays(c *client) {
	p, from := c.newCompacted(), c.newProducer()
	c.append(p.partition, p.pairs("a=1").from(from, 0), p.pairs("a=2", "a=3").from(from, 1), p.pairs("a=4"), p.pairs("z=1"))
	p.compact()
	p.await(outline{1, 2, 0}, outline{3, 3, 1}, outline{4, 4, 1})
	c.expectProduce(p.partition, p.pairs("a=5").from(from, 3), appendedAt(5))
}

func compactionSparesTheYoung(c *client) {
	p := c.newCompacted("min.compaction.lag.ms=1800000")
	c.append(p.partition, p.pairs("a=1"), p.pairs("a=2"))
	p.clock = ago(time.Minute)
	c.append(p.partition, p.pairs("a=3"), p.pairs("a=4"), p.pairs("z=1"))
	p.compact()
	p.await(outline{1, 1, 1}, outline{2, 2, 1}, outline{3, 3, 1}, outline{4, 4, 1})
}
