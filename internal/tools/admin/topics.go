package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/odradek-mq/odradek/internal/ids"
)

// TopicSummary is a line of a listing.
type TopicSummary struct {
	Name       string `json:"name"`
	Partitions int32  `json:"partitions"`
	// Replicas is the fewest that any partition has.
	Replicas int  `json:"replicas"`
	Internal bool `json:"internal"`
}

// Summary returns the topic's line.
func (t Topic) Summary() TopicSummary {
	s := TopicSummary{Name: t.Name, Partitions: int32(len(t.Partitions)), Internal: t.Internal}
	for _, p := range t.Partitions {
		s.Replicas = min(cmp.Or(s.Replicas, len(p.Replicas)), len(p.Replicas))
	}
	return s
}

// CreateTopic takes 0 for the cluster's default of either number.
func (c *Client) CreateTopic(ctx context.Context, name string, partitions int32, replicas int16, settings Edits) (TopicSummary, error) {
	all, err := c.kadm.CreateTopics(ctx, cmp.Or(partitions, -1), cmp.Or(replicas, -1), settings, name)
	created := all[name]
	return TopicSummary{Name: name, Partitions: created.NumPartitions, Replicas: int(created.ReplicationFactor)},
		about(cmp.Or(err, refused(created.Err, created.ErrMessage)), "create topic %q", name)
}

// GrowTopic raises the number of partitions to count.
func (c *Client) GrowTopic(ctx context.Context, name string, count int32) error {
	all, err := c.kadm.UpdatePartitions(ctx, int(count), name)
	return aboutTopic(cmp.Or(err, refused(all[name].Err, all[name].ErrMessage)), name)
}

// DeleteTopic deletes one with its records.
func (c *Client) DeleteTopic(ctx context.Context, name string) error {
	all, err := c.kadm.DeleteTopics(ctx, name)
	return aboutTopic(cmp.Or(err, refused(all[name].Err, all[name].ErrMessage)), name)
}

// TopicSizes returns the bytes of one copy of each topic.
func (c *Client) TopicSizes(ctx context.Context) (map[string]int64, error) {
	cluster, err := c.look(ctx, nil, nil)
	if err != nil {
		return nil, err
	}
	sizes := map[string]int64{}
	for _, p := range cluster.Partitions {
		sizes[p.Topic] += cluster.Size(p)
	}
	return sizes, nil
}

// TopicDetail is all that there is to say of a topic.
type TopicDetail struct {
	Name       string            `json:"name"`
	ID         string            `json:"id"`
	Internal   bool              `json:"internal"`
	Partitions []PartitionDetail `json:"partitions"`
	// Settings is null for a user who may not see them.
	Settings Settings `json:"settings"`
}

// PartitionDetail has null for what has no leader to tell it, or the user may not see.
type PartitionDetail struct {
	Partition
	Start *int64 `json:"start_offset"`
	End   *int64 `json:"end_offset"`
	Bytes *int64 `json:"bytes"`
}

// DescribeTopic needs only the right to describe it.
func (c *Client) DescribeTopic(ctx context.Context, name string) (TopicDetail, error) {
	topics, err := c.Topics(ctx, name)
	if err != nil {
		return TopicDetail{}, err
	}
	topic := topics[0]
	detail := TopicDetail{Name: name, ID: ids.FormatUUID(topic.ID), Internal: topic.Internal}
	if detail.Settings, err = c.Settings(ctx, OfTopic(name)); IsDenied(err) {
		detail.Settings = nil
	} else if err != nil {
		return detail, err
	}
	answers, err := askLive(ctx, c, AnyNode, func(ctx context.Context, b Broker) (map[int32]PartitionDetail, error) {
		return c.detailsAt(ctx, b, topic)
	})
	for _, p := range topic.Partitions {
		var shown PartitionDetail
		if i := slices.IndexFunc(answers, func(a Answer[map[int32]PartitionDetail]) bool { return a.ID == p.Leader }); i >= 0 {
			shown = answers[i].Value[p.Index]
		}
		shown.Partition = p
		detail.Partitions = append(detail.Partitions, shown)
	}
	return detail, err
}

// detailsAt returns what a broker tells of the partitions that it leads, by their index.
func (c *Client) detailsAt(ctx context.Context, b Broker, topic Topic) (map[int32]PartitionDetail, error) {
	topic.Partitions = slices.DeleteFunc(slices.Clone(topic.Partitions), func(p Partition) bool { return p.Leader != b.ID })
	if len(topic.Partitions) == 0 {
		return nil, nil
	}
	dirs, noSizes := c.describeLogDirs(ctx, b, []Topic{topic})
	if IsUnreachable(noSizes) {
		return nil, noSizes
	}
	spans, err := c.Spans(ctx, topic.Partitions, Position{}, false)
	if err != nil {
		return nil, err
	}
	details := map[int32]PartitionDetail{}
	for id, span := range spans {
		detail := PartitionDetail{Start: &span.Start, End: &span.End}
		if noSizes == nil {
			detail.Bytes = new(dirs.sizes[id])
		}
		details[id.Index] = detail
	}
	return details, nil
}

// Shift takes one of a partition's offsets from one value to another.
type Shift struct {
	PartitionID
	// From is null if there was none.
	From *int64 `json:"from"`
	To   int64  `json:"to"`
}

// PlanTrim returns how the starts of some partitions would move up to a position.
func (c *Client) PlanTrim(ctx context.Context, partitions []Partition, before Position) ([]Shift, error) {
	spans, err := c.Spans(ctx, partitions, before, false)
	if err != nil {
		return nil, err
	}
	shifts := []Shift{}
	for _, p := range partitions {
		span := spans[p.PartitionID]
		if span.At > span.End {
			return nil, errBeyondEnd(p.PartitionID, span)
		}
		shifts = append(shifts, Shift{p.PartitionID, &span.Start, span.Within()})
	}
	return shifts, nil
}

// Trim deletes the records before each To.
func (c *Client) Trim(ctx context.Context, shifts []Shift) error {
	results, err := c.kadm.DeleteRecords(ctx, offsetsOf(shifts))
	failures := []error{err}
	for _, r := range results.Sorted() {
		failures = append(failures, about(r.Err, "partition %v", PartitionID{r.Topic, r.Partition}))
	}
	return errors.Join(failures...)
}

func offsetsOf(shifts []Shift) (offsets kadm.Offsets) {
	for _, s := range shifts {
		offsets.AddOffset(s.Topic, s.Index, s.To, -1)
	}
	return offsets
}
