package traffic

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
)

// The fetch version and defaults of the Java consumer.
const (
	fetchVersion        = 18
	fetchWaitMillis     = 500
	fetchBytes          = 50 << 20
	fetchPartitionBytes = 1 << 20
)

// Consumer reads the partitions of a topic from their start. Like the Java consumer it
// asks for a session, and then names only the partitions in which it has moved.
type Consumer struct {
	conn    *Conn
	name    string
	request *kmsg.FetchRequest
	all     []kmsg.FetchRequestTopicPartition
	byIndex map[int32]*kmsg.FetchRequestTopicPartition // in all
}

// NewConsumer returns a consumer that has read nothing.
func NewConsumer(conn *Conn, topic Topic) *Consumer {
	c := &Consumer{conn: conn, name: topic.Name, request: kmsg.NewPtrFetchRequest(), byIndex: map[int32]*kmsg.FetchRequestTopicPartition{}}
	c.all = make([]kmsg.FetchRequestTopicPartition, len(topic.Partitions))
	for i, index := range topic.Partitions {
		p := &c.all[i]
		p.Default()
		p.Partition, p.PartitionMaxBytes = index, fetchPartitionBytes
		c.byIndex[index] = p
	}
	c.request.Version, c.request.MaxWaitMillis = fetchVersion, fetchWaitMillis
	c.request.MinBytes, c.request.MaxBytes, c.request.SessionEpoch = 1, fetchBytes, 0
	c.request.Topics = []kmsg.FetchRequestTopic{{TopicID: topic.ID, Partitions: c.all}}
	return c
}

// Position returns the next offset to read from a partition.
func (c *Consumer) Position(partition int32) int64 { return c.byIndex[partition].FetchOffset }

// Poll makes one fetch, which waits briefly for records, and returns how many came.
func (c *Consumer) Poll() (int64, error) {
	resp, err := call[*kmsg.FetchResponse](c.conn, c.request)
	if err != nil {
		return 0, err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return 0, fmt.Errorf("fetch from %s: %w", c.name, err)
	}
	var (
		records int64
		moved   []kmsg.FetchRequestTopicPartition
	)
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			n, err := c.accept(&t.Partitions[i])
			if err != nil {
				return 0, fmt.Errorf("fetch from %s-%d: %w", c.name, t.Partitions[i].Partition, err)
			}
			if records += n; n > 0 {
				moved = append(moved, *c.byIndex[t.Partitions[i].Partition])
			}
		}
	}
	if resp.SessionID != 0 {
		c.request.SessionID, c.request.Topics[0].Partitions = resp.SessionID, moved
		c.request.SessionEpoch++
	}
	return records, nil
}

// accept moves past a partition's whole batches, which must be sound and leave no gap.
func (c *Consumer) accept(p *kmsg.FetchResponseTopicPartition) (records int64, err error) {
	if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
		return 0, err
	}
	want, asked := c.byIndex[p.Partition]
	if !asked {
		return 0, kerr.UnknownTopicOrPartition
	}
	position := &want.FetchOffset
	for rest := batch.Batch(p.RecordBatches); len(rest) >= batch.HeaderSize; rest = rest[rest.Size():] {
		if err := rest.CheckHeader(); err != nil {
			return 0, err
		}
		if rest.Size() > len(rest) {
			break // a size limit may cut the last batch short
		}
		if err := rest[:rest.Size()].Verify(); err != nil {
			return 0, err
		}
		if int64(rest.BaseOffset()) != *position {
			return 0, fmt.Errorf("got offset %d when %d was next", rest.BaseOffset(), *position)
		}
		*position = int64(rest.NextOffset())
		records += int64(rest.Count())
	}
	return records, nil
}
