package traffic

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Topic is a topic that exists.
type Topic struct {
	Name string
	ID   [16]byte
	// Partitions are those that a Producer or Consumer of this value uses.
	Partitions []int32
}

// Only narrows the topic to one partition.
func (t Topic) Only(partition int) Topic {
	t.Partitions = t.Partitions[partition : partition+1]
	return t
}

// CreateTopics makes topics of equal size in one request.
func (c *Conn) CreateTopics(partitions, replicas int, names ...string) ([]Topic, error) {
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Version, req.TimeoutMillis = 7, brokerTimeoutMillis
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.CreateTopicsRequestTopic{
			Topic: name, NumPartitions: int32(partitions), ReplicationFactor: int16(replicas),
		})
	}
	resp, err := call[*kmsg.CreateTopicsResponse](c, req)
	if err != nil {
		return nil, err
	}
	if len(resp.Topics) != len(names) {
		return nil, fmt.Errorf("asked to create %d topics and heard of %d", len(names), len(resp.Topics))
	}
	indexes := make([]int32, partitions)
	for i := range indexes {
		indexes[i] = int32(i)
	}
	var topics []Topic
	for _, t := range resp.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return nil, fmt.Errorf("create topic %q: %w", t.Topic, err)
		}
		topics = append(topics, Topic{Name: t.Topic, ID: t.TopicID, Partitions: indexes})
	}
	return topics, nil
}

// ByLeader splits a topic by the leaders of its partitions, as far as the node knows them.
func (c *Conn) ByLeader(topic Topic) (map[ids.NodeID]Topic, error) {
	resp, err := call[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 13, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic.Name}}})
	if err != nil {
		return nil, err
	}
	leaders := map[int32]int32{}
	for _, t := range resp.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return nil, fmt.Errorf("look up topic %q: %w", topic.Name, err)
		}
		for _, p := range t.Partitions {
			leaders[p.Partition] = p.Leader
		}
	}
	led := map[ids.NodeID]Topic{}
	for _, index := range topic.Partitions {
		id, listed := leaders[index]
		if !listed || id < 0 {
			return nil, fmt.Errorf("look up %s-%d: %w", topic.Name, index, kerr.LeaderNotAvailable)
		}
		leader := ids.NodeID(id)
		led[leader] = Topic{Name: topic.Name, ID: topic.ID, Partitions: append(led[leader].Partitions, index)}
	}
	return led, nil
}

// Controller returns the leader of the metadata quorum. Kafka's Metadata names a random broker instead.
func (c *Conn) Controller() (ids.NodeID, error) {
	resp, err := call[*kmsg.DescribeQuorumResponse](c, &kmsg.DescribeQuorumRequest{
		Version: 2,
		Topics:  []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}},
	})
	if err != nil {
		return ids.NoNode, err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return ids.NoNode, fmt.Errorf("describe the quorum: %w", err)
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return ids.NoNode, errors.New("the description of the quorum is not of one log")
	}
	quorum := resp.Topics[0].Partitions[0]
	return ids.NodeID(quorum.LeaderID), kerr.ErrorForCode(quorum.ErrorCode)
}

// DeleteTopic deletes a topic. Its files may go later.
func (c *Conn) DeleteTopic(topic Topic) error {
	req := kmsg.NewPtrDeleteTopicsRequest()
	req.Version, req.TimeoutMillis = 6, brokerTimeoutMillis
	req.Topics = []kmsg.DeleteTopicsRequestTopic{{TopicID: topic.ID}}
	resp, err := call[*kmsg.DeleteTopicsResponse](c, req)
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return fmt.Errorf("delete topic %q: %w", topic.Name, err)
		}
	}
	return nil
}

// NewProducerID registers a producer, whose epoch is 0. One with no transactional id is only idempotent.
func (c *Conn) NewProducerID(transactionalID *string) (ids.ProducerID, error) {
	req := kmsg.NewPtrInitProducerIDRequest()
	req.Version, req.TransactionalID, req.TransactionTimeoutMillis = 5, transactionalID, brokerTimeoutMillis
	resp, err := call[*kmsg.InitProducerIDResponse](c, req)
	if err != nil {
		return ids.NoProducerID, err
	}
	return ids.ProducerID(resp.ProducerID), kerr.ErrorForCode(resp.ErrorCode)
}

// CheckProducers fails unless each transactional id has the producer id at its place.
func (c *Conn) CheckProducers(transactionalIDs []string, producers []ids.ProducerID) error {
	resp, err := call[*kmsg.DescribeTransactionsResponse](c, &kmsg.DescribeTransactionsRequest{TransactionalIDs: transactionalIDs})
	if err != nil {
		return err
	}
	if len(resp.TransactionStates) != len(producers) {
		return fmt.Errorf("asked for %d transactional ids and heard of %d", len(producers), len(resp.TransactionStates))
	}
	for i, s := range resp.TransactionStates {
		if err := kerr.ErrorForCode(s.ErrorCode); err != nil {
			return fmt.Errorf("describe transactional id %s: %w", s.TransactionalID, err)
		}
		if ids.ProducerID(s.ProducerID) != producers[i] {
			return fmt.Errorf("transactional id %s has producer id %d, but was given %d", s.TransactionalID, s.ProducerID, producers[i])
		}
	}
	return nil
}

// A Coordinator is a kind of coordinator, numbered as in FindCoordinator.
type Coordinator int8

// The kinds of coordinator.
const (
	GroupCoordinator Coordinator = iota
	TransactionCoordinator
)

// FindCoordinator succeeds once a group or transactional id has a coordinator, which
// is the one node. The first call makes the broker create the coordinator's topic.
func (c *Conn) FindCoordinator(kind Coordinator, key string) error {
	req := &kmsg.FindCoordinatorRequest{Version: 6, CoordinatorType: int8(kind), CoordinatorKeys: []string{key}}
	resp, err := call[*kmsg.FindCoordinatorResponse](c, req)
	if err != nil {
		return err
	}
	if len(resp.Coordinators) != 1 {
		return fmt.Errorf("asked for one coordinator and heard of %d", len(resp.Coordinators))
	}
	return kerr.ErrorForCode(resp.Coordinators[0].ErrorCode)
}

// CountRecords returns how many records of a topic consumers can see.
func (c *Conn) CountRecords(topic Topic) (int64, error) {
	const latest = -1
	asked := kmsg.ListOffsetsRequestTopic{Topic: topic.Name}
	for _, index := range topic.Partitions {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = index, latest
		asked.Partitions = append(asked.Partitions, p)
	}
	req := kmsg.NewPtrListOffsetsRequest()
	req.Version, req.Topics = 11, []kmsg.ListOffsetsRequestTopic{asked}
	resp, err := call[*kmsg.ListOffsetsResponse](c, req)
	if err != nil {
		return 0, err
	}
	var records int64
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return 0, fmt.Errorf("list offsets of %s-%d: %w", topic.Name, p.Partition, err)
			}
			records += p.Offset
		}
	}
	return records, nil
}

// Ping succeeds once the broker answers requests.
func (c *Conn) Ping() error {
	_, err := call[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 13, Topics: []kmsg.MetadataRequestTopic{}})
	return err
}
