package history

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// recordsPerCommit is how many of the producers' intervals pass between commits.
const recordsPerCommit = 4

// commitOffsets commits rising offsets for partition 0, and fetches the offset
// before each: a new coordinator that has lost one shows it before it is replaced.
func (w *Workload) commitOffsets(ctx context.Context) {
	for pause(ctx, recordsPerCommit*w.opts.Interval) {
		err := w.replaceOffset(ctx)
		// A client library repeats a request after any other failure.
		if code, ok := errors.AsType[*kerr.Error](err); ok && !code.Retriable {
			w.recordError(err)
		}
		if err != nil {
			pause(ctx, retryPause)
		}
	}
}

// findCoordinator returns a broker that is sent each request once: the checker has to
// know of every copy of a commit.
func findCoordinator(ctx context.Context, client *kgo.Client, group string) (*kgo.Broker, error) {
	req := kmsg.NewPtrFindCoordinatorRequest()
	req.CoordinatorKey = group
	resp, err := req.RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		return nil, fmt.Errorf("find the coordinator of group %q: %w", group, err)
	}
	return client.Broker(int(resp.NodeID)), nil
}

// replaceOffset records its fetch only if the commit succeeds. As in Kafka, a
// coordinator that was replaced and has yet to hear of it answers fetches from
// what it knows, but it can commit nothing.
func (w *Workload) replaceOffset(ctx context.Context) error {
	coordinator, err := findCoordinator(ctx, w.admin, w.opts.Topic)
	if err != nil {
		return err
	}
	fetched, err := w.fetchOffset(ctx, coordinator, w.opts.Topic)
	if err != nil {
		return err
	}
	w.mu.Lock()
	w.committed++
	event := OffsetEvent{Stray, w.committed}
	w.mu.Unlock()

	resp, err := w.offsetCommit(w.opts.Topic, event.Offset, 0).RequestWith(ctx, coordinator)
	if err == nil {
		event.Kind = Doubtful
		err = kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
	}
	w.record(func(h *History) {
		if err == nil {
			event.Kind, w.confirmed = Confirmed, event.Offset
			h.Offsets[0].Events = append(h.Offsets[0].Events, fetched)
		}
		h.Offsets[0].Events = append(h.Offsets[0].Events, event)
	})
	if err != nil {
		return fmt.Errorf("commit an offset of group %q: %w", w.opts.Topic, err)
	}
	return nil
}

func (w *Workload) offsetCommit(group string, offset int64, partitions ...int32) *kmsg.OffsetCommitRequest {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.Topics = group, []kmsg.OffsetCommitRequestTopic{{Topic: w.opts.Topic, TopicID: w.topics[0].id}}
	for _, partition := range partitions {
		asked := kmsg.NewOffsetCommitRequestTopicPartition()
		asked.Partition, asked.Offset = partition, offset
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, asked)
	}
	return req
}

// readOffset records the offset, in a cluster that is healthy.
func (w *Workload) readOffset(ctx context.Context) error {
	coordinator, err := findCoordinator(ctx, w.admin, w.opts.Topic)
	if err != nil {
		return err
	}
	fetched, err := w.fetchOffset(ctx, coordinator, w.opts.Topic)
	if err == nil {
		w.record(func(h *History) { h.Offsets[0].Events = append(h.Offsets[0].Events, fetched) })
	}
	return err
}

func (w *Workload) fetchOffset(ctx context.Context, coordinator *kgo.Broker, group string) (OffsetEvent, error) {
	asked := kmsg.NewOffsetFetchRequestGroup()
	asked.Group = group
	asked.Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: w.opts.Topic, TopicID: w.topics[0].id, Partitions: []int32{0}}}
	req := kmsg.NewPtrOffsetFetchRequest()
	req.Groups, req.RequireStable = append(req.Groups, asked), true
	resp, err := req.RequestWith(ctx, coordinator)
	if err == nil {
		err = kerr.ErrorForCode(resp.Groups[0].ErrorCode)
	}
	if err == nil {
		err = kerr.ErrorForCode(resp.Groups[0].Topics[0].Partitions[0].ErrorCode)
	}
	if err != nil {
		return OffsetEvent{}, fmt.Errorf("fetch the offset of group %q: %w", group, err)
	}
	return OffsetEvent{Fetched, resp.Groups[0].Topics[0].Partitions[0].Offset}, nil
}
