package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The timestamps by which ListOffsets names the two ends of a partition.
const (
	listLatest   = -1
	listEarliest = -2
)

var listRetry = Retry{Backoff: 100 * time.Millisecond, MaxBackoff: 5 * time.Second}

// listOffsets returns the first offset at or after a timestamp in each partition, or -1.
func (c *client) listOffsets(ctx context.Context, partitions []partition, timestamp int64, committed bool) (map[partition]int64, error) {
	req := kmsg.NewPtrListOffsetsRequest()
	if committed {
		req.IsolationLevel = 1
	}
	for topic, indexes := range byTopic(partitions) {
		t := kmsg.NewListOffsetsRequestTopic()
		t.Topic = topic
		for _, index := range indexes {
			p := kmsg.NewListOffsetsRequestTopicPartition()
			p.Partition, p.Timestamp = index, timestamp
			t.Partitions = append(t.Partitions, p)
		}
		req.Topics = append(req.Topics, t)
	}
	resp, err := req.RequestWith(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("offsets cannot be listed: %w", err)
	}
	offsets := make(map[partition]int64, len(partitions))
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, fmt.Errorf("the offsets of partition %d of topic %q cannot be listed: %w", p.Partition, t.Topic, err)
			}
			offsets[partition{t.Topic, p.Partition}] = p.Offset
		}
	}
	if len(offsets) < len(partitions) {
		return nil, fmt.Errorf("the broker has listed the offsets of %d partitions out of %d", len(offsets), len(partitions))
	}
	return offsets, nil
}

func byTopic(partitions []partition) map[string][]int32 {
	topics := make(map[string][]int32)
	for _, p := range partitions {
		topics[p.topic] = append(topics[p.topic], p.index)
	}
	return topics
}

// checkFetchedOffsets has the client join again if a partition's offset is refused, since it
// would not ask twice. A topic that is deleted is no reason to give up the others.
func checkFetchedOffsets(_ context.Context, _ *kgo.Client, resp *kmsg.OffsetFetchResponse) error {
	for _, t := range resp.Groups[0].Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil && !errors.Is(err, kerr.UnknownTopicID) {
				return fmt.Errorf("the offset of a partition cannot be fetched: %w", err)
			}
		}
	}
	return nil
}

// locate tells new lanes where they begin, given the group's offsets.
//
// A start other than Earliest is looked up and committed here. If the next owner looked it
// up again, what had been written in between would be lost.
func (c *Consumer) locate(ctx context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	var fresh []partition
	for topic, partitions := range offsets {
		for index, offset := range partitions {
			l, place := c.lane(partition{topic, index}), offset.EpochOffset()
			switch {
			case l == nil:
			case place.Offset >= 0:
				l.beginAt(place, true)
			case c.config.Start != Earliest:
				fresh = append(fresh, l.id)
			}
		}
	}
	if len(fresh) == 0 {
		return offsets, nil
	}
	starts, err := c.listStarts(ctx, fresh)
	if err != nil {
		return nil, err
	}
	lanes := c.lanesOf(byTopic(fresh))
	for _, l := range lanes {
		offsets[l.id.topic][l.id.index] = kgo.NoResetOffset().At(starts[l.id])
		l.beginAt(kgo.EpochOffset{Epoch: -1, Offset: starts[l.id]}, false)
	}
	if err := c.committer.commit(ctx, lanes); err != nil && ctx.Err() == nil {
		c.committer.judge(err)
	}
	return offsets, nil
}

// listStarts keeps asking until ctx is done.
func (c *Consumer) listStarts(ctx context.Context, partitions []partition) (map[partition]int64, error) {
	committed := !c.config.ReadUncommitted
	for failures := 1; ; failures++ {
		// The ends come first, so that no record falls between the two answers.
		starts, err := c.client.listOffsets(ctx, partitions, listLatest, committed)
		if err == nil && c.config.Start != Latest {
			var found map[partition]int64
			found, err = c.client.listOffsets(ctx, partitions, int64(c.config.Start), committed)
			for p, offset := range found {
				if offset >= 0 {
					starts[p] = offset
				}
			}
		}
		if err == nil || ctx.Err() != nil || isFatal(err) {
			return starts, cmp.Or(ctx.Err(), err)
		}
		c.telemetry.report(nil, "cannot fetch; trying again", fmt.Errorf("queue: the start is not known, since %w", err))
		pause(listRetry.pauseAfter(failures), ctx.Done(), nil)
	}
}
