package faults

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/test/history"
)

// Each request here notes what it asks for before it is sent, and what the node
// promised once it is answered.

const timeoutMillis = 30_000

// topicLedger is what clients know of a topic that they have seen exist.
type topicLedger struct {
	id         [16]byte
	partitions []*ledger
	configs    map[string]string // acknowledged
	doomed     bool              // its deletion was asked for, so it may be gone
}

func (w *world) newProducer() error {
	resp, err := call[*kmsg.InitProducerIDResponse](w.conn, 4, kmsg.NewPtrInitProducerIDRequest())
	if err := cmp.Or(err, kerr.ErrorForCode(resp.ErrorCode)); err != nil {
		return err
	}
	if slices.Contains(w.producers, resp.ProducerID) {
		return violated("producer id %d was given out twice", resp.ProducerID)
	}
	w.producers = append(w.producers, resp.ProducerID)
	for _, topic := range w.topics {
		for _, l := range topic.partitions {
			l.nextSequence = 0
		}
	}
	return nil
}

func (w *world) createTopic(name string, partitions int32, configs map[string]string) error {
	topic := &topicLedger{configs: map[string]string{"internal.segment.bytes": strconv.Itoa(segmentBytes)}}
	maps.Copy(topic.configs, configs)
	asked := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}
	for key, value := range topic.configs {
		asked.Configs = append(asked.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	req := &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{asked}, TimeoutMillis: timeoutMillis}
	resp, err := call[*kmsg.CreateTopicsResponse](w.conn, 7, req)
	if err != nil {
		return err
	}
	switch created := resp.Topics[0]; created.ErrorCode {
	case 0:
		topic.id = created.TopicID
	case kerr.TopicAlreadyExists.Code: // by an attempt that got no answer
		listed, err := w.listTopics()
		if err != nil {
			return err
		}
		topic.id = listed[name].TopicID
	default:
		return kerr.ErrorForCode(created.ErrorCode)
	}
	for i := range partitions {
		topic.partitions = append(topic.partitions, &ledger{Partition: history.Partition{Name: fmt.Sprintf("%s[%d]", name, i)}})
	}
	w.topics[name] = topic
	return nil
}

func (w *world) deleteTopic(name string) error {
	topic := w.topics[name]
	if topic == nil { // by an attempt that got no answer
		return nil
	}
	topic.doomed = true
	req := &kmsg.DeleteTopicsRequest{TopicNames: []string{name}, TimeoutMillis: timeoutMillis}
	resp, err := call[*kmsg.DeleteTopicsResponse](w.conn, 5, req)
	if err == nil {
		err = kerr.ErrorForCode(resp.Topics[0].ErrorCode)
	}
	if err == nil {
		w.bury(name)
	}
	return err
}

func (w *world) bury(name string) {
	w.deleted = append(w.deleted, w.topics[name].id)
	delete(w.topics, name)
}

func (w *world) listTopics() (map[string]kmsg.MetadataResponseTopic, error) {
	resp, err := call[*kmsg.MetadataResponse](w.conn, 12, kmsg.NewPtrMetadataRequest())
	topics := map[string]kmsg.MetadataResponseTopic{}
	for _, topic := range resp.Topics {
		topics[*topic.Topic] = topic
	}
	return topics, err
}

func (w *world) configure(topic, key, value string) error {
	req := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic,
		ResourceName: topic,
		Configs:      []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}},
	}}}
	resp, err := call[*kmsg.IncrementalAlterConfigsResponse](w.conn, 1, req)
	if err == nil {
		err = kerr.ErrorForCode(resp.Resources[0].ErrorCode)
	}
	if err == nil {
		w.topics[topic].configs[key] = value
	}
	return err
}

func (w *world) checkConfigs(topic string) error {
	want := w.topics[topic].configs
	req := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: slices.Collect(maps.Keys(want)),
	}}}
	resp, err := call[*kmsg.DescribeConfigsResponse](w.conn, 4, req)
	if err != nil {
		return err
	}
	got := map[string]string{}
	for _, config := range resp.Resources[0].Configs {
		got[config.Name] = *config.Value
	}
	if !maps.Equal(got, want) {
		return violated("topic %s has settings %v, want %v", topic, got, want)
	}
	return nil
}

// pending is a batch that is ready to be sent, any number of times.
type pending struct {
	partition int32
	values    []string
	batch     batch.Batch
}

func (w *world) prepare(topic string, partition int32, values ...string) pending {
	l := w.topics[topic].partitions[partition]
	header := batch.Header{ProducerID: ids.ProducerID(w.producers[len(w.producers)-1]), BaseSequence: l.nextSequence}
	l.nextSequence += int32(len(values))
	l.send(values...)
	return pending{partition, values, build(header, values...)}
}

func build(header batch.Header, values ...string) batch.Batch {
	records := make([]batch.Record, len(values))
	for i, value := range values {
		records[i] = batch.Record{Timestamp: time.Now().UnixMilli(), Value: []byte(value)}
	}
	return batch.Build(header, records...)
}

func (w *world) send(topic string, acks int16, batches ...pending) (*kmsg.ProduceResponse, error) {
	asked := kmsg.ProduceRequestTopic{Topic: topic}
	for _, p := range batches {
		asked.Partitions = append(asked.Partitions, kmsg.ProduceRequestTopicPartition{Partition: p.partition, Records: p.batch})
	}
	req := &kmsg.ProduceRequest{Acks: acks, TimeoutMillis: timeoutMillis, Topics: []kmsg.ProduceRequestTopic{asked}}
	return call[*kmsg.ProduceResponse](w.conn, 11, req)
}

func (w *world) produce(topic string, batches []pending) error {
	resp, err := w.send(topic, -1, batches...)
	if err != nil {
		return err
	}
	for _, answer := range resp.Topics[0].Partitions {
		if answer.ErrorCode != 0 {
			err = kerr.ErrorForCode(answer.ErrorCode)
			continue
		}
		sent := batches[slices.IndexFunc(batches, func(p pending) bool { return p.partition == answer.Partition })]
		l := w.topics[topic].partitions[sent.partition]
		for i, value := range sent.values {
			l.Acknowledged = append(l.Acknowledged, entry(answer.BaseOffset+int64(i), value))
		}
	}
	return err
}

func (w *world) fireAndForget(topic string, partition int32, value string) error {
	w.topics[topic].partitions[partition].send(value)
	_, err := w.send(topic, 0, pending{partition: partition, batch: build(batch.Anonymous(batch.None), value)})
	return err
}

func (w *world) deleteRecords(topic string, partition int32, before int64) error {
	l := w.topics[topic].partitions[partition]
	l.MaxStart = before
	req := &kmsg.DeleteRecordsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: before}},
	}}}
	resp, err := call[*kmsg.DeleteRecordsResponse](w.conn, 2, req)
	if err == nil {
		err = kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
	}
	if err == nil {
		l.MinStart = before
	}
	return err
}

func (w *world) logStart(topic string, partition int32) (int64, error) {
	const earliest = -2
	asked := kmsg.NewListOffsetsRequestTopicPartition()
	asked.Partition, asked.Timestamp = partition, earliest
	req := kmsg.NewPtrListOffsetsRequest()
	req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{asked}}}
	resp, err := call[*kmsg.ListOffsetsResponse](w.conn, 7, req)
	if err != nil {
		return 0, err
	}
	answer := resp.Topics[0].Partitions[0]
	return answer.Offset, kerr.ErrorForCode(answer.ErrorCode)
}

func (w *world) fetch(topic string, partition int32, offset int64) (kgo.FetchPartition, error) {
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = partition, offset, 4*large
	req := kmsg.NewPtrFetchRequest()
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	resp, err := call[*kmsg.FetchResponse](w.conn, 12, req)
	if err := cmp.Or(err, kerr.ErrorForCode(resp.ErrorCode)); err != nil {
		return kgo.FetchPartition{}, err
	}
	answer := &resp.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return kgo.FetchPartition{}, err
	}
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: offset}, answer, kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil {
		return fetched, violated("a consumer cannot read offset %d: %v", offset, fetched.Err)
	}
	return fetched, nil
}

// consume reads a whole partition and holds it against the ledger.
func (w *world) consume(topic string, partition int32) error {
	start, err := w.logStart(topic, partition)
	if err != nil {
		return err
	}
	var entries []history.Entry
	for next := start; ; {
		fetched, err := w.fetch(topic, partition, next)
		if err != nil {
			return err
		}
		for _, record := range fetched.Records {
			if record.Offset != next {
				return violated("offset %d follows %d", record.Offset, next-1)
			}
			entries = append(entries, entry(next, string(record.Value)))
			next++
		}
		if next == fetched.HighWatermark {
			return w.topics[topic].partitions[partition].check(history.Replica{Node: 1, Start: start, Watermark: next, Entries: entries})
		}
		if len(fetched.Records) == 0 {
			return violated("there is nothing at offset %d, and the high watermark is %d", next, fetched.HighWatermark)
		}
	}
}
