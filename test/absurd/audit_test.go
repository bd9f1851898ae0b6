package absurd

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// bystander is the name of a topic and a group that no absurd request names.
const (
	bystander       = "bystander"
	bystanderOffset = 2
)

var bystanderValues = []string{"one", "two", "three"}

// prepare makes the actors' topics, and the bystander, whose settings leave no default a say in what it keeps.
func (r *run) prepare() {
	r.create(bystander, "cleanup.policy", "delete", "retention.ms", "-1", "retention.bytes", "-1", "unclean.leader.election.enable", "false")
	r.create(topicNames[0], "internal.segment.bytes", "500", "retention.ms", "30000",
		"leader.replication.throttled.replicas", "*", "follower.replication.throttled.replicas", "*")
	r.create(topicNames[1], "cleanup.policy", "compact")
	for _, value := range bystanderValues {
		r.eventually("write to the bystander", func() error { return r.produce(bystander, nil, batch.Anonymous(batch.None), value) })
	}
	r.eventually("commit the bystander's offset", func() error {
		// Only an old version can say how long an offset is kept.
		req := &kmsg.OffsetCommitRequest{Version: 4, Group: bystander, Generation: -1, RetentionTimeMillis: math.MaxInt32}
		req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: bystander, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: bystanderOffset}}}}
		_, err := askCoordinator[*kmsg.OffsetCommitResponse](r.cluster, ofGroup, bystander, req)
		return err
	})
	r.offsetsTopic = r.image().Topic(metadata.OffsetsTopic).ID
}

// audit requires that nothing is lost or stuck, and that new clients are served. They go by the name.
func (r *run) audit(name string) {
	r.eventually("load the coordinators and use every directory", func() (failures error) {
		for _, m := range r.machines {
			_, groups := ask[*kmsg.ListGroupsResponse](r.cluster, m.id, &kmsg.ListGroupsRequest{Version: 5})
			_, transactions := ask[*kmsg.ListTransactionsResponse](r.cluster, m.id, &kmsg.ListTransactionsRequest{Version: 0})
			_, dirs := ask[*kmsg.DescribeLogDirsResponse](r.cluster, m.id, &kmsg.DescribeLogDirsRequest{Version: 4})
			failures = errors.Join(failures, groups, transactions, dirs)
		}
		return failures
	})
	r.eventually("read the bystander", func() error { return r.expectValues(bystander, bystanderValues...) })
	if !r.offsetsForfeit {
		r.eventually("fetch the bystander's offset", func() error { return r.expectOffset(bystander, bystanderOffset) })
	}
	for topic := range r.image().Topics() {
		for index := range topic.Partitions() {
			at := place{topic.Name, index}
			r.eventually(fmt.Sprint("settle and read ", at), func() error {
				if p, _ := r.image().Topic(at.topic).Partition(index); p.Move != nil || len(p.ISR) < len(p.Replicas) {
					return fmt.Errorf("its replicas are %+v", p)
				}
				_, err := r.read(at)
				if errors.Is(err, errOpen) && r.forged[at] {
					return nil
				}
				return err
			})
		}
	}

	r.create(name)
	r.eventually("join a group", func() error { return r.join(name) })
	r.eventually("commit a transaction", func() error { return r.transact(name) })
	r.eventually("read the transaction", func() error { return errors.Join(r.expectValues(name, name), r.expectOffset(name, 1)) })
}

func askCoordinator[Resp kmsg.Response](c *cluster, kind int8, key string, req kmsg.Request) (none Resp, err error) {
	id, err := c.coordinator(kind, key)
	if err != nil {
		return none, err
	}
	return ask[Resp](c, id, req)
}

func (c *cluster) create(name string, settings ...string) {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: 2, ReplicationFactor: int16(len(c.machines))}
	for pair := range slices.Chunk(settings, 2) {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: pair[0], Value: &pair[1]})
	}
	c.eventually("create "+name, func() error {
		_, err := ask[*kmsg.CreateTopicsResponse](c, 1, &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 5000, Topics: []kmsg.CreateTopicsRequestTopic{topic}})
		if errors.Is(err, kerr.TopicAlreadyExists) {
			return nil // An attempt that timed out has made it.
		}
		return err
	})
}

func (c *cluster) produce(topic string, transaction *string, header batch.Header, value string) error {
	records := batch.Build(header, batch.Record{Timestamp: time.Now().UnixMilli(), Value: []byte(value)})
	_, err := ask[*kmsg.ProduceResponse](c, c.leader(place{topic, 0}), &kmsg.ProduceRequest{
		Version: 11, TransactionID: transaction, Acks: -1, TimeoutMillis: 30_000,
		Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}}},
	})
	return err
}

var errOpen = errors.New("a transaction is open")

// read returns all values of a partition. It fails if a batch is unsound or a transaction is open.
func (c *cluster) read(at place) (values []string, err error) {
	list := kmsg.NewPtrListOffsetsRequest()
	list.Version, list.Topics = 6, []kmsg.ListOffsetsRequestTopic{{
		Topic: at.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: at.partition, CurrentLeaderEpoch: -1, Timestamp: -2}},
	}}
	listed, err := ask[*kmsg.ListOffsetsResponse](c, c.leader(at), list)
	if err != nil {
		return nil, err
	}
	for next := ids.Offset(listed.Topics[0].Partitions[0].Offset); ; {
		got, err := c.fetch(at, next)
		switch {
		case err != nil:
			return nil, err
		case got.LastStableOffset != got.HighWatermark:
			return nil, fmt.Errorf("%w at %d", errOpen, got.LastStableOffset)
		case int64(next) == got.HighWatermark:
			return values, nil
		}
		b, err := batch.First(got.RecordBatches)
		if err != nil {
			return nil, fmt.Errorf("at %d of %d: %w", next, got.HighWatermark, err)
		}
		records, err := b.Records()
		if err := errors.Join(err, b.Verify()); err != nil || b.NextOffset() <= next {
			return nil, fmt.Errorf("at %d is a batch that ends at %d: %w", next, b.NextOffset(), err)
		}
		for _, record := range records {
			if !b.Control() {
				values = append(values, string(record.Value))
			}
		}
		next = b.NextOffset()
	}
}

// fetch gets one batch.
func (c *cluster) fetch(at place, offset ids.Offset) (got kmsg.FetchResponseTopicPartition, err error) {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = at.partition, int64(offset), 1
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.Topics = 12, []kmsg.FetchRequestTopic{{Topic: at.topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	call := &call{draft: &draft{req: req}, frame: frameOf(req, clientID), sent: time.Now()}
	if c.leader(at) < 1 {
		return got, kerr.LeaderNotAvailable
	}
	resp, err := call.exchange(c.clients, address(c.leader(at), clientPort))
	if err != nil {
		return got, err
	}
	return resp.(*kmsg.FetchResponse).Topics[0].Partitions[0], refusal(resp)
}

func (c *cluster) expectValues(topic string, want ...string) error {
	got, err := c.read(place{topic, 0})
	// A write that was tried again may be there twice.
	if err == nil && !slices.Equal(slices.Compact(got), want) {
		return fmt.Errorf("it holds %q, want %q", got, want)
	}
	return err
}

// expectOffset checks what a group has committed for the topic of the same name.
func (c *cluster) expectOffset(name string, want int64) error {
	resp, err := askCoordinator[*kmsg.OffsetFetchResponse](c, ofGroup, name, &kmsg.OffsetFetchRequest{
		Version: 7, Group: name, RequireStable: true, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: name, Partitions: []int32{0}}},
	})
	if err == nil && resp.Topics[0].Partitions[0].Offset != want {
		return fmt.Errorf("it is %d, want %d", resp.Topics[0].Partitions[0].Offset, want)
	}
	return err
}

func (c *cluster) join(name string) error {
	group := name + "-members"
	joined, err := askCoordinator[*kmsg.JoinGroupResponse](c, ofGroup, group, &kmsg.JoinGroupRequest{
		Version: 3, Group: group, SessionTimeoutMillis: 6000, RebalanceTimeoutMillis: 1000,
		ProtocolType: "plain", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "only"}},
	})
	if err != nil {
		return err
	}
	_, err = askCoordinator[*kmsg.SyncGroupResponse](c, ofGroup, group, &kmsg.SyncGroupRequest{
		Version: 2, Group: group, Generation: joined.Generation, MemberID: joined.MemberID,
	})
	return err
}

// transact writes a record and commits an offset. The id, the topic, the group and the value are all the name.
func (c *cluster) transact(name string) error {
	p, err := askCoordinator[*kmsg.InitProducerIDResponse](c, ofTransaction, name, &kmsg.InitProducerIDRequest{
		Version: 2, TransactionalID: &name, TransactionTimeoutMillis: 30_000,
	})
	if err != nil {
		return err
	}
	id, epoch := p.ProducerID, p.ProducerEpoch
	_, added := askCoordinator[kmsg.Response](c, ofTransaction, name, &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: name, ProducerID: id, ProducerEpoch: epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: name, Partitions: []int32{0}}},
	})
	written := c.produce(name, &name, batch.Header{ProducerID: ids.ProducerID(id), ProducerEpoch: ids.ProducerEpoch(epoch), Transactional: true}, name)
	_, enlisted := askCoordinator[kmsg.Response](c, ofTransaction, name, &kmsg.AddOffsetsToTxnRequest{
		Version: 3, TransactionalID: name, ProducerID: id, ProducerEpoch: epoch, Group: name,
	})
	_, staged := askCoordinator[kmsg.Response](c, ofGroup, name, &kmsg.TxnOffsetCommitRequest{
		Version: 3, TransactionalID: name, ProducerID: id, ProducerEpoch: epoch, Group: name, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: name, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 1}}}},
	})
	if err := errors.Join(added, written, enlisted, staged); err != nil {
		return err
	}
	_, err = askCoordinator[kmsg.Response](c, ofTransaction, name, &kmsg.EndTxnRequest{
		Version: 3, TransactionalID: name, ProducerID: id, ProducerEpoch: epoch, Commit: true,
	})
	return err
}
