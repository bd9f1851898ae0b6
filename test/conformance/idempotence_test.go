package conformance

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// duplicateOf is the answer to a batch that is already stored at offset. Unlike
// the first answer, it carries the batch's largest timestamp as the append time.
func duplicateOf(offset int64) produced {
	result := appendedAt(offset)
	result.LogAppendTime = t0
	return result
}

func TestIdempotentProducersAreHeldToTheirSequence(t *testing.T) {
	type step struct {
		epoch    int16
		sequence int32
		count    int
		want     produced
	}
	outOfOrder, fenced := refusedByLog(outOfOrderSequence), refusedByLog(invalidProducerEpoch)
	c := begin(t)
	// Offset 0 holds another producer's record in each case.
	for name, steps := range map[string][]step{
		"a retry gets the first offset": {
			{0, 0, 3, appendedAt(1)}, {0, 0, 3, duplicateOf(1)}, {0, 3, 2, appendedAt(4)}, {0, 0, 3, duplicateOf(1)}, {0, 3, 2, duplicateOf(4)},
		},
		"five batches are remembered": {
			{0, 0, 1, appendedAt(1)},
			{0, 1, 1, appendedAt(2)},
			{0, 2, 1, appendedAt(3)},
			{0, 3, 1, appendedAt(4)},
			{0, 4, 1, appendedAt(5)},
			{0, 0, 1, duplicateOf(1)},
			{0, 5, 1, appendedAt(6)},
			{0, 0, 1, outOfOrder},
			{0, 1, 1, duplicateOf(2)},
		},
		"a gap is refused until it is filled": {
			{0, 0, 2, appendedAt(1)}, {0, 3, 1, outOfOrder}, {0, math.MaxInt32, 1, outOfOrder}, {0, 2, 1, appendedAt(3)}, {0, 3, 1, appendedAt(4)},
		},
		"an overlap is no duplicate": {
			{0, 0, 3, appendedAt(1)}, {0, 0, 2, outOfOrder}, {0, 0, 4, outOfOrder}, {0, 1, 2, outOfOrder}, {0, 2, 2, outOfOrder},
		},
		"an older epoch is fenced": {
			{5, 0, 1, appendedAt(1)}, {4, 1, 1, fenced}, {4, 0, 1, fenced}, {5, 1, 1, appendedAt(2)},
		},
		"a higher epoch starts at zero": {
			{0, 0, 2, appendedAt(1)}, {1, 2, 1, outOfOrder}, {0, 2, 1, appendedAt(3)}, {7, 0, 1, appendedAt(4)}, {7, 1, 1, appendedAt(5)},
		},
		"a higher epoch forgets the old one's batches": {
			{0, 0, 2, appendedAt(1)},
			{0, 2, 1, appendedAt(3)},
			{1, 0, 2, appendedAt(4)},
			{1, 2, 1, appendedAt(6)},
			{1, 0, 2, duplicateOf(4)},
			{0, 2, 1, fenced},
		},
		"a producer without state starts anywhere": {
			{3, 1000, 2, appendedAt(1)}, {3, 0, 1, outOfOrder}, {3, 1002, 1, appendedAt(3)},
		},
		"the sequence wraps between batches": {
			{0, math.MaxInt32 - 1, 2, appendedAt(1)}, {0, 1, 1, outOfOrder}, {0, 0, 1, appendedAt(3)}, {0, math.MaxInt32 - 1, 2, duplicateOf(1)},
		},
		"the sequence wraps inside a batch": {
			{0, math.MaxInt32 - 1, 4, appendedAt(1)}, {0, 0, 1, outOfOrder}, {0, 2, 1, appendedAt(5)}, {0, math.MaxInt32 - 1, 4, duplicateOf(1)},
		},
		"the last epoch works": {
			{math.MaxInt16, 0, 1, appendedAt(1)}, {0, 0, 1, fenced},
		},
	} {
		c.run(name, func(c *client) {
			p, id := c.newPartition(), c.newProducer().id
			log := c.append(p, counted(1))
			for _, s := range steps {
				b := counted(s.count).from(producer{id, s.epoch}, s.sequence)
				c.expectProduce(p, b, s.want)
				if s.want.ErrorCode == none && s.want.LogAppendTime == -1 {
					log = append(log, b.storedAt(s.want.BaseOffset))
				}
			}
			equal(c, "log", c.readAll(p), log)
		})
	}
}

func TestIdempotenceHoldsAtEveryVersion(t *testing.T) {
	begin(t).eachVersion(kmsg.Produce, func(c *client, v int16) {
		p, who := c.newPartition(), c.newProducer()
		first, gap := produceRequest(p.holding(counted(2).from(who, 0).bytes())), produceRequest(p.holding(counted(2).from(who, 3).bytes()))
		expect(c, c.produce(v, first), produceResponse(p, appendedAt(0)))
		expect(c, c.produce(v, first), produceResponse(p, duplicateOf(0)))
		expect(c, c.produce(v, gap), produceResponse(p, refusedByLog(outOfOrderSequence)))
	})
}

func TestSequencesArePerProducerAndPartition(t *testing.T) {
	c := begin(t)
	known, one, other := c.newTopic(2), c.newProducer(), c.newProducer()
	for _, p := range list(known.partition(0), known.partition(1)) {
		c.expectProduce(p, counted(1).from(one, 0), appendedAt(0))
		c.expectProduce(p, counted(1).from(other, 0), appendedAt(1))
		c.another().expectProduce(p, counted(1).from(one, 0), duplicateOf(0))
	}
}

func TestTheFirstBatchOfALogCannotBeOvertaken(t *testing.T) {
	c := begin(t)
	c.expectProduce(c.newPartition(), counted(1).from(c.newProducer(), 5),
		differs("first-sequence", refusedByLog(outOfOrderSequence), appendedAt(0)))
}

func TestARefusedBatchDoesNotAdvanceTheSequence(t *testing.T) {
	c := begin(t)
	p, who := c.newPartition(), c.newProducer()
	c.append(p, counted(1).from(who, 0))
	c.expectProduce(p, stamped(math.MaxInt64).from(who, 1), refusedByLog(invalidTimestamp, 0))
	c.expectProduce(p, stamped(math.MaxInt64).from(who, 0), refusedByLog(invalidTimestamp, 0))
	c.expectProduce(p, counted(1).from(who, 2), refusedByLog(outOfOrderSequence))
	c.expectProduce(p, counted(1).from(who, 1), appendedAt(1))
}

func TestADuplicateKeepsItsAppendTime(t *testing.T) {
	c := begin(t)
	p, b := c.newPartition("message.timestamp.type=LogAppendTime"), counted(1).from(c.newProducer(), 0)
	first := c.offer(p, b)
	equal(c, "the batch has an append time", first.LogAppendTime > t0, true)
	c.expectProduce(p, b, first)
}

func TestProducerStateOutlivesDeletedRecords(t *testing.T) {
	c := begin(t)
	p, who := c.newPartition(), c.newProducer()
	c.append(p, counted(2).from(who, 0))
	c.trim(p, 2)
	duplicate, gap := duplicateOf(0), refusedByLog(outOfOrderSequence)
	duplicate.LogStartOffset, gap.LogStartOffset = 2, 2
	c.expectProduce(p, counted(2).from(who, 0), duplicate)
	c.expectProduce(p, counted(1).from(who, 9), gap)
}
