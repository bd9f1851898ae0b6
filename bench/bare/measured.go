package main

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/wire"
)

func (c *conn) produce(header wire.Header, body []byte) error {
	if err := c.request.Decode(header.Version, body); err != nil {
		return err
	}
	rules := batch.Rules{MaxBytes: maxFrame, TimestampBeforeMax: math.MaxInt64, TimestampAfterMax: math.MaxInt64}
	nowMs := time.Now().UnixMilli()
	var allowance batch.Allowance
	c.response.Partitions = c.response.Partitions[:0]
	for _, entry := range c.request.Partitions {
		b, err := batch.Admit(entry.Records, &rules, nowMs, &allowance)
		if err != nil {
			return err
		}
		if err := c.store.topic(entry.Topic.ID).partitions[entry.Index].append(b); err != nil {
			return err
		}
		c.response.Partitions = append(c.response.Partitions, wire.ProduceResult{Topic: entry.Topic, Index: entry.Index, BaseOffset: b.BaseOffset()})
	}
	c.replies.AppendProduce(header.CorrelationID, header.Version, &c.response)
	return nil
}

// fetch is for the partitions of one topic. If none has records it waits for the first.
func (c *conn) fetch(header wire.Header, req *kmsg.FetchRequest) {
	asked := req.Topics[0]
	topic := c.store.topic(asked.TopicID)
	var resp wire.FetchResponse
	read := func() {
		for _, want := range asked.Partitions {
			if records := topic.partitions[want.Partition].read(ids.Offset(want.FetchOffset), int64(want.PartitionMaxBytes)); records != nil {
				resp.Partitions = append(resp.Partitions, wire.FetchResult{Topic: wire.Topic{ID: asked.TopicID}, Index: want.Partition, Records: records})
			}
		}
	}
	if read(); resp.Partitions == nil {
		first := asked.Partitions[0]
		topic.partitions[first.Partition].await(ids.Offset(first.FetchOffset))
		read()
	}
	c.replies.AppendFetch(header.CorrelationID, header.Version, &resp)
}

// commit writes the request as it came, and keeps its last offset for all partitions.
func (s *store) commit(req *kmsg.OffsetCommitRequest, frame []byte) (kmsg.Response, error) {
	g, err := s.group(req.Group)
	if err != nil {
		return nil, err
	}
	var results kmsg.OffsetCommitResponseTopic
	for _, p := range req.Topics[0].Partitions {
		results.Partitions = append(results.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition})
		g.offset.Store(p.Offset)
	}
	_, err = g.file.WriteAt(frame, g.size.Add(int64(len(frame)))-int64(len(frame)))
	return &kmsg.OffsetCommitResponse{Topics: []kmsg.OffsetCommitResponseTopic{results}}, err
}
