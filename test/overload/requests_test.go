//go:build overload && linux

package overload

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
)

// fullBatch is the size of a value that nearly fills a batch of the default max.message.bytes.
const fullBatch = 1_000_000

func noise(size int) []byte {
	value := make([]byte, size)
	rand.Read(value)
	return value
}

func batchOf(header batch.Header, value []byte) []byte {
	return batch.Build(header, batch.Record{Timestamp: time.Now().UnixMilli(), Value: value})
}

func plainBatch(size int) []byte { return batchOf(batch.Anonymous(batch.None), noise(size)) }

// produceTo writes the same batch to the first partitions of a topic.
func produceTo(topic string, partitions int, records []byte) *kmsg.ProduceRequest {
	entry := kmsg.ProduceRequestTopic{Topic: topic}
	for p := range int32(partitions) {
		entry.Partitions = append(entry.Partitions, kmsg.ProduceRequestTopicPartition{Partition: p, Records: records})
	}
	return &kmsg.ProduceRequest{Version: 9, Acks: -1, TimeoutMillis: int32(patience.Milliseconds()), Topics: []kmsg.ProduceRequestTopic{entry}}
}

// produce fails unless every batch is stored.
func (c *conn) produce(req *kmsg.ProduceRequest) error { return c.produceFramed(req, frame(req)) }

func (c *conn) produceFramed(req *kmsg.ProduceRequest, frame []byte) error {
	resp, err := exchange[*kmsg.ProduceResponse](c, req, frame)
	if err != nil {
		return err
	}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return fmt.Errorf("produce to %s-%d: %w", topic.Topic, p.Partition, err)
			}
		}
	}
	return nil
}

// fetchFrom reads the first partitions of a topic from their start, with no session and no wait.
func fetchFrom(topic string, partitions int) *kmsg.FetchRequest {
	entry := kmsg.FetchRequestTopic{Topic: topic}
	for index := range int32(partitions) {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.PartitionMaxBytes = index, 50<<20
		entry.Partitions = append(entry.Partitions, p)
	}
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.ReplicaID, req.SessionEpoch, req.MinBytes, req.MaxBytes = 12, -1, -1, 1, 50<<20
	req.Topics = []kmsg.FetchRequestTopic{entry}
	return req
}

// metadataOf asks about all topics if it is given none.
func metadataOf(topics ...string) *kmsg.MetadataRequest {
	req := &kmsg.MetadataRequest{Version: 12}
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return req
}

// settingsOf asks for all that can be said of the topics' settings.
func settingsOf(topics []string) *kmsg.DescribeConfigsRequest {
	req := &kmsg.DescribeConfigsRequest{Version: 4, IncludeSynonyms: true, IncludeDocumentation: true}
	for _, topic := range topics {
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic})
	}
	return req
}
