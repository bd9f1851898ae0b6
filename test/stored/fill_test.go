package stored

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// The methods in this file give a cluster its state, as clients and operators do.

const timeoutMs = 5000

func (c *cluster) createTopic(name string, partitions int32, settings ...string) {
	c.t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: -1}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	c.do(&kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: timeoutMs, Topics: []kmsg.CreateTopicsRequestTopic{topic}})
}

func (c *cluster) deleteTopic(name string) {
	c.t.Helper()
	c.do(&kmsg.DeleteTopicsRequest{Version: 5, TimeoutMillis: timeoutMs, TopicNames: []string{name}})
}

func (c *cluster) set(kind kmsg.ConfigResourceType, name, key, value string) {
	c.t.Helper()
	c.do(setting(kind, name, key, value))
}

// setting changes a dynamic setting, or with no value removes it.
func setting(kind kmsg.ConfigResourceType, name, key, value string) kmsg.Request {
	change := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Value: &value}
	if value == "" {
		change.Op = kmsg.IncrementalAlterConfigOpDelete
	}
	return &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kind, ResourceName: name, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{change},
	}}}
}

// admit gives a user a password, a right and a quota.
func (c *cluster) admit(user string) {
	const iterations, sha256Mechanism = 4096, 1
	salted, err := pbkdf2.Key(sha256.New, password(user), []byte(user), iterations, sha256.Size)
	must(c.t, err)
	c.do(&kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{{
		Name: user, Mechanism: sha256Mechanism, Iterations: iterations, Salt: []byte(user), SaltedPassword: salted,
	}}})
	c.allow(user, "ord")
	c.do(&kmsg.AlterClientQuotasRequest{Version: 1, Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: &user}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 1 << 20}, {Key: "request_percentage", Value: 12.5}},
	}}})
}

func (c *cluster) allow(user, prefix string) {
	c.do(&kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: prefix, ResourcePatternType: kmsg.ACLResourcePatternTypePrefixed,
		Principal: "User:" + user, Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
	}}})
}

func (c *cluster) disallow(user string) {
	c.do(&kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Principal: new("User:" + user), Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}}})
}

// fillMetadata leaves some of it in a snapshot, and some in entries after that.
func (c *cluster) fillMetadata() {
	const upgrade, downgrade = 1, 2
	level := func(level int16, how int8) {
		c.do(&kmsg.UpdateFeaturesRequest{Version: 1, TimeoutMillis: timeoutMs, FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{{
			Feature: metadata.TransactionFeature, MaxVersionLevel: level, UpgradeType: how,
		}}})
	}
	c.admit(users[0])
	c.set(kmsg.ConfigResourceTypeBroker, "", "log.retention.ms", "8640000000")
	c.set(kmsg.ConfigResourceTypeGroupConfig, consumerGroup, "consumer.session.timeout.ms", "60000")
	c.createTopic("empty", 1, "max.message.bytes=5000")
	level(1, downgrade)

	for size := int64(0); ; { // until the log shrinks
		c.allow("filler", strings.Repeat("x", 30_000))
		c.disallow("filler")
		info, err := c.disk.Stat("/1/a/quorum/log")
		must(c.t, err)
		if info.Size() < size {
			break
		}
		size = info.Size()
	}

	level(2, upgrade)
	c.admit(users[1])
	c.allow("former", "users")
	c.disallow("former")
	c.set(kmsg.ConfigResourceTypeBroker, "1", "log.cleaner.threads", "2")
	c.createTopic("deleted", 1)
	c.deleteTopic("deleted")
}

// writer is a producer.
type writer struct {
	*cluster
	transactionalID *string
	producer        ids.Producer
	sequences       map[partition]int32
}

func (c *cluster) anonymous() *writer {
	return &writer{cluster: c, producer: ids.Producer{ID: ids.NoProducerID, Epoch: ids.NoProducerEpoch}}
}

func (c *cluster) newWriter(transactionalID *string) *writer {
	req := kmsg.NewPtrInitProducerIDRequest()
	req.Version, req.TransactionalID, req.TransactionTimeoutMillis = 4, transactionalID, 900_000
	resp := ask[*kmsg.InitProducerIDResponse](c, req)
	return &writer{c, transactionalID, ids.Producer{ID: ids.ProducerID(resp.ProducerID), Epoch: ids.ProducerEpoch(resp.ProducerEpoch)}, map[partition]int32{}}
}

// request returns the writer's next request for a partition.
func (w *writer) request(p partition, codec batch.Codec, records ...batch.Record) *kmsg.ProduceRequest {
	time.Sleep(time.Millisecond) // so that a search by time has one answer
	header := batch.Anonymous(codec)
	if w.sequences != nil {
		header.ProducerID, header.ProducerEpoch, header.BaseSequence = w.producer.ID, w.producer.Epoch, w.sequences[p]
		header.Transactional = w.transactionalID != nil
		w.sequences[p] += int32(len(records))
	}
	for i := range records {
		records[i].Timestamp = time.Now().UnixMilli()
	}
	return &kmsg.ProduceRequest{
		Version: 12, TransactionID: w.transactionalID, Acks: -1, TimeoutMillis: timeoutMs,
		Topics: []kmsg.ProduceRequestTopic{{
			Topic: p.topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: p.index, Records: batch.Build(header, records...)}},
		}},
	}
}

func (c *cluster) produce(req *kmsg.ProduceRequest) (offset int64) {
	c.t.Helper()
	return ask[*kmsg.ProduceResponse](c, req).Topics[0].Partitions[0].BaseOffset
}

// write writes n batches of one record each.
func (w *writer) write(p partition, n int) {
	w.t.Helper()
	for i := range n {
		w.produce(w.request(p, batch.None, record(fmt.Sprint("k", i), p.String())))
	}
}

func record(key, value string) batch.Record {
	return batch.Record{Key: []byte(key), Value: []byte(value)}
}

func (w *writer) stage(offset int64) {
	staged, req := kmsg.NewTxnOffsetCommitRequestTopicPartition(), kmsg.NewPtrTxnOffsetCommitRequest()
	staged.Offset = offset
	req.Version, req.TransactionalID, req.Group = 5, *w.transactionalID, stagedGroup
	req.ProducerID, req.ProducerEpoch = int64(w.producer.ID), int16(w.producer.Epoch)
	req.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: orders.topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{staged}}}
	w.do(req)
}

func (w *writer) ending(commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{
		Version: 5, TransactionalID: *w.transactionalID, ProducerID: int64(w.producer.ID), ProducerEpoch: int16(w.producer.Epoch), Commit: commit,
	}
}

func (w *writer) end(commit bool) {
	w.producer.Epoch = ids.ProducerEpoch(ask[*kmsg.EndTxnResponse](w.cluster, w.ending(commit)).ProducerEpoch)
	clear(w.sequences)
}

var orders, moreOrders, ledger, profiles = partition{"orders", 0}, partition{"orders", 1}, partition{"ledger", 0}, partition{"profiles", 0}

// fillOrders gives two logs several segments with an index, every codec and a trimmed start.
func (c *cluster) fillOrders(f *fixture) {
	c.createTopic(orders.topic, 2, "internal.segment.bytes=7000", "index.interval.bytes=1")
	w := c.newWriter(nil)
	for _, codec := range []batch.Codec{batch.None, batch.Gzip, batch.Snappy, batch.LZ4, batch.Zstd} {
		marked := record("marked", "")
		marked.Headers = []batch.RecordHeader{{Key: "header", Value: []byte("value")}}
		c.produce(w.request(moreOrders, codec, marked, batch.Record{Value: []byte("no key")}))
	}
	w.write(moreOrders, 55)
	w.write(orders, 150)
	f.Gone = view{recordsOf + orders.String(): c.recordLines(orders)[:20]}
	c.do(&kmsg.DeleteRecordsRequest{Version: 2, TimeoutMillis: timeoutMs, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: orders.topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 20}},
	}}})
	retried := w.request(orders, batch.None, record("retried", "once"))
	f.then(retried, c.produce(retried))
	f.then(w.request(orders, batch.None, record("next", "in sequence")), 151)
}

// fillProfiles returns once compaction has left tombstones and gaps.
func (c *cluster) fillProfiles() {
	c.createTopic(profiles.topic, 1, "cleanup.policy=compact", "internal.segment.bytes=400", "min.cleanable.dirty.ratio=0")
	w := c.anonymous()
	w.write(profiles, 6)
	c.produce(w.request(profiles, batch.Gzip, batch.Record{Key: []byte("k1")}, batch.Record{Key: []byte("k4")}, record("k2", "new")))
	c.produce(w.request(profiles, batch.None, record("last", strings.Repeat("x", 300))))
	c.await("compaction", func() bool { return len(viewer{c, view{}}.read(profiles, 0, 10)) == 5 })
}

// fillLedger has transactions commit and abort over several segments, and leaves one open.
func (c *cluster) fillLedger(f *fixture) {
	for kind := range int8(2) { // The first request for each kind of coordinator creates its topic.
		c.do(&kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: "any", CoordinatorType: kind})
	}
	c.createTopic(ledger.topic, 1, "internal.segment.bytes=600")
	ended := c.newWriter(&transactionalIDs[0])
	for i := range 6 {
		ended.write(ledger, 2)
		ended.stage(int64(i))
		ended.end(i%2 == 0)
	}
	open := c.newWriter(&transactionalIDs[1])
	open.write(ledger, 2)
	open.stage(77)
	f.then(open.ending(true), 0)
	f.Gained = view{
		"bounds":  {"ledger-0 is from 0 to 21, and stable up to 21"},
		"offsets": {`staged is at 77 in orders-0, epoch -1, ""`},
	}
}

// fillGroups makes a group of each protocol, with a member and offsets.
func (c *cluster) fillGroups(f *fixture) {
	commit := func(group, member string, generation int32) {
		c.do(&kmsg.OffsetCommitRequest{Version: 9, Group: group, MemberID: member, Generation: generation, Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic: orders.topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: 1, Offset: 7, LeaderEpoch: 0, Metadata: &group}},
		}}})
	}
	subscription := (&kmsg.ConsumerMemberMetadata{Topics: []string{orders.topic}}).AppendTo(nil)
	joined := ask[*kmsg.JoinGroupResponse](c, &kmsg.JoinGroupRequest{
		Version: 7, Group: classicGroup, InstanceID: new("instance"), SessionTimeoutMillis: 1_800_000, RebalanceTimeoutMillis: 60_000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription}},
	})
	c.do(&kmsg.SyncGroupRequest{
		Version: 3, Group: classicGroup, Generation: joined.Generation, MemberID: joined.MemberID,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: []byte("all of it")}},
	})
	commit(classicGroup, joined.MemberID, joined.Generation)
	f.then(&kmsg.HeartbeatRequest{Version: 4, Group: classicGroup, Generation: joined.Generation, MemberID: joined.MemberID}, 0)

	beat := &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: consumerGroup, MemberID: "member", RebalanceTimeoutMillis: 60_000,
		SubscribedTopicNames: []string{orders.topic}, SubscribedTopicRegex: new("led.*"), Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	c.await("an assignment of both topics", func() bool {
		resp := ask[*kmsg.ConsumerGroupHeartbeatResponse](c, beat)
		beat = &kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: consumerGroup, MemberID: "member", MemberEpoch: resp.MemberEpoch, RebalanceTimeoutMillis: -1}
		return resp.Assignment != nil && len(resp.Assignment.Topics) == 2
	})
	commit(consumerGroup, beat.MemberID, beat.MemberEpoch)
	f.then(beat, 0)
}
