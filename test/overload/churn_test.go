//go:build overload && linux

package overload

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
)

// workers is how many connections share a churn, so that their syncs are shared too.
const workers = 64

// briefly is how many milliseconds an abandoned thing lasts.
const briefly = 2000

var (
	producerExpiry = map[string]string{
		// It outlasts a retry of the ordinary client, which could else be stored twice.
		"producer.id.expiration.ms":                "15000",
		"producer.id.expiration.check.interval.ms": "500",
	}
	transactionExpiry = map[string]string{
		"transactional.id.expiration.ms":                              "5000",
		"transaction.remove.expired.transaction.cleanup.interval.ms":  "500",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "500",
	}
	groupExpiry = map[string]string{
		"group.min.session.timeout.ms":             fmt.Sprint(briefly),
		"group.consumer.min.session.timeout.ms":    fmt.Sprint(briefly),
		"group.consumer.session.timeout.ms":        fmt.Sprint(briefly),
		"group.consumer.min.heartbeat.interval.ms": "500",
		"group.consumer.heartbeat.interval.ms":     "500",
		"offsets.retention.minutes":                "1",
		"offsets.retention.check.interval.ms":      "500",
	}
	sessionExpiry = map[string]string{"connections.max.idle.ms": "10000"}
)

var churnLoads = []load{
	{name: "offsets", run: churnOffsets, settings: groupExpiry},
	{name: "client-ids", run: churnClientIDs},
	{name: "fetch-sessions", run: churnSessions, settings: sessionExpiry},
	{name: "producer-ids", run: churnProducers, settings: producerExpiry},
	{name: "transactional-ids", run: churnTransactions, settings: transactionExpiry, short: 10},
	{name: "classic-groups", run: churnClassicGroups, settings: groupExpiry, short: 10},
	{name: "consumer-groups", run: churnConsumerGroups, settings: groupExpiry},
	{name: "topics", run: churnTopics, short: 4},
}

// churn calls do for the wave's part of so many things, each with a connection and a new id.
// The ids are long, so that a leak of them stands out.
func (w *wave) churn(full int, do func(c *conn, id string) error) {
	w.Helper()
	prefix := w.name(strings.Repeat("x", 200))
	n := w.scaled(full)
	conns := w.connect(min(w.scaled(workers), n), plain)
	w.each(len(conns), len(conns), func(worker int) error {
		for i := worker; i < n; i += len(conns) {
			if err := do(conns[worker], fmt.Sprint(prefix, "-", i)); err != nil {
				return err
			}
		}
		return nil
	})
}

// lastingTopic returns a topic that outlives the wave, so that only expiry can free what
// the broker knows of its clients. Its records go by retention.
func (w *wave) lastingTopic(partitions int) string {
	w.Helper()
	key := lasting{w.target.ID, partitions}
	if w.lasting[key] == "" {
		w.lasting[key] = w.manyTopics(1, partitions, map[string]string{"retention.ms": fmt.Sprint(briefly)})[0]
		w.topics = w.topics[:len(w.topics)-1]
	}
	return w.lasting[key]
}

// lasting tells such topics apart.
type lasting struct {
	leader     int32
	partitions int
}

// coordinated sends a request to a coordinator, until the code that it reads from the reply is no reason to ask again.
func coordinated[R kmsg.Response](w *wave, c *conn, req kmsg.Request, code func(R) int16) (resp R, err error) {
	retries := eventually(func() error {
		if len(w.nodes) == 1 {
			resp, err = ask[R](c, req)
		} else {
			var routed kmsg.Response
			routed, err = w.client.Request(w.Context(), req)
			resp, _ = routed.(R)
		}
		if err == nil {
			err = kerr.ErrorForCode(code(resp))
		}
		if kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions) {
			return err
		}
		return nil
	})
	if err = cmp.Or(retries, err); err != nil {
		err = fmt.Errorf("%s: %w", kmsg.NameForKey(req.Key()), err)
	}
	return resp, err
}

func (w *wave) initProducer(c *conn, transactionalID *string) (batch.Header, error) {
	req := kmsg.NewPtrInitProducerIDRequest()
	req.Version, req.TransactionalID, req.TransactionTimeoutMillis = 4, transactionalID, briefly
	resp, err := coordinated(w, c, req, func(r *kmsg.InitProducerIDResponse) int16 { return r.ErrorCode })
	if err != nil {
		return batch.Header{}, err
	}
	return batch.Header{
		ProducerID: ids.ProducerID(resp.ProducerID), ProducerEpoch: ids.ProducerEpoch(resp.ProducerEpoch), Transactional: transactionalID != nil,
	}, nil
}

// churnProducers has each producer write once, as a program does that starts one for every record.
func churnProducers(w *wave) {
	const partitions = 8
	topic := w.lastingTopic(partitions)
	w.churn(20_000, func(c *conn, _ string) error {
		header, err := w.initProducer(c, nil)
		if err != nil {
			return err
		}
		return c.produce(produceTo(topic, partitions, batchOf(header, nil)))
	})

	// A log's last snapshot lists the producers of its time, until a later write replaces it.
	w.must(eventually(func() error {
		described, err := w.admin.DescribeProducers(w.Context(), kadm.TopicsSet{topic: {partitions - 1: {}}})
		if left := len(described.SortedProducers()); err == nil && left > 0 {
			err = fmt.Errorf("%d producers have not expired", left)
		}
		return err
	}))
	w.must(w.connect(1, plain)[0].produce(produceTo(topic, partitions, plainBatch(1))))
}

// churnTransactions commits half of its transactions, and abandons the others.
func churnTransactions(w *wave) {
	topic := w.topic(2)
	w.must(eventually(func() error { return w.admin.FindTxnCoordinators(w.Context(), "any").Error() }))
	w.churn(10_000, func(c *conn, id string) error {
		header, err := w.initProducer(c, &id)
		if err != nil {
			return err
		}
		write := produceTo(topic, 2, batchOf(header, nil))
		write.Version, write.TransactionID = 12, &id
		err = c.produce(write)
		if err == nil && header.ProducerID%2 == 0 {
			end := &kmsg.EndTxnRequest{Version: 5, TransactionalID: id, ProducerID: int64(header.ProducerID), ProducerEpoch: int16(header.ProducerEpoch), Commit: true}
			_, err = coordinated(w, c, end, func(r *kmsg.EndTxnResponse) int16 { return r.ErrorCode })
		}
		return unlessOutlived(err)
	})
}

// unlessOutlived excuses the errors of a client that was so slow that its brief time ran out.
func unlessOutlived(err error) error {
	for _, late := range []error{kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping, kerr.UnknownMemberID} {
		if errors.Is(err, late) {
			return nil
		}
	}
	return err
}

// churnClassicGroups has the one member of each group vanish, once it has its assignment.
func churnClassicGroups(w *wave) {
	w.churn(10_000, func(c *conn, group string) error {
		join := &kmsg.JoinGroupRequest{
			Version: 9, Group: group, SessionTimeoutMillis: briefly, RebalanceTimeoutMillis: briefly,
			ProtocolType: "overload", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "any", Metadata: make([]byte, 500)}},
		}
		code := func(r *kmsg.JoinGroupResponse) int16 { return r.ErrorCode }
		joined, err := coordinated(w, c, join, code)
		if errors.Is(err, kerr.MemberIDRequired) {
			join.MemberID = joined.MemberID
			joined, err = coordinated(w, c, join, code)
		}
		if err == nil {
			_, err = coordinated(w, c, &kmsg.SyncGroupRequest{
				Version: 4, Group: group, Generation: joined.Generation, MemberID: joined.MemberID,
				ProtocolType: &join.ProtocolType, Protocol: joined.Protocol,
				GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: make([]byte, 500)}},
			}, func(r *kmsg.SyncGroupResponse) int16 { return r.ErrorCode })
		}
		return unlessOutlived(err)
	})
}

// churnConsumerGroups has two members of each group vanish. One subscribes by a pattern that no other has.
func churnConsumerGroups(w *wave) {
	topic := w.lastingTopic(8)
	w.churn(5000, func(c *conn, group string) (err error) {
		for _, member := range []string{"by-name", "by-pattern"} {
			req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
			req.Version, req.Group, req.MemberID, req.RebalanceTimeoutMillis = 1, group, member, briefly
			req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
			if member == "by-name" {
				req.SubscribedTopicNames = []string{topic}
			} else {
				req.SubscribedTopicRegex = new(topic + "|" + group)
			}
			_, failed := coordinated(w, c, req, func(r *kmsg.ConsumerGroupHeartbeatResponse) int16 { return r.ErrorCode })
			err = cmp.Or(err, failed)
		}
		return err
	})
}

// churnOffsets commits once for each group, and leaves the offsets to expire.
func churnOffsets(w *wave) {
	topic := kmsg.OffsetCommitRequestTopic{Topic: w.lastingTopic(8)}
	for p := range int32(8) {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: p, LeaderEpoch: -1})
	}
	if described, err := w.admin.ListTopics(w.Context(), topic.Topic); err == nil {
		topic.TopicID = described[topic.Topic].ID
	} else {
		w.Fatal(err)
	}
	w.churn(10_000, func(c *conn, group string) error {
		req := &kmsg.OffsetCommitRequest{Version: 8, Group: group, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{topic}}
		_, err := coordinated(w, c, req, func(r *kmsg.OffsetCommitResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode })
		return err
	})
}

// churnSessions opens more fetch sessions than the broker has room for, and abandons them.
func churnSessions(w *wave) {
	partitions := w.scaled(500)
	req := fetchFrom(w.lastingTopic(partitions), partitions)
	req.SessionEpoch = 0
	w.churn(1500, func(c *conn, _ string) error {
		first, err := ask[*kmsg.FetchResponse](c, req)
		if err != nil || first.SessionID == 0 {
			return err
		}
		// The second fetch leaves a watcher with each partition.
		next := *req
		next.SessionID, next.SessionEpoch, next.Topics = first.SessionID, 1, nil
		return c.skip(frame(&next))
	})
}

// churnClientIDs gives each request an id of its own, under a quota that keeps an account for each.
func churnClientIDs(w *wave) {
	altered, err := w.admin.AlterClientQuotas(w.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id"}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "request_percentage", Value: 1000}},
	}})
	w.must(err)
	w.must(altered[0].Err)
	req := metadataOf(w.witnessTopic)
	w.churn(100_000, func(c *conn, id string) error { return c.skip(frameFrom(id, req)) })
}

// churnTopics creates topics, writes to them, reads them and deletes them. No name comes again.
func churnTopics(w *wave) {
	const partitions = 4
	records := plainBatch(2000)
	conns := w.connect(w.scaled(workers), plain)
	for range w.scaled(5) {
		topics := w.manyTopics(w.scaled(200), partitions, nil)
		w.each(len(conns), len(conns), func(worker int) error {
			for i := worker; i < len(topics); i += len(conns) {
				if err := conns[worker].produce(produceTo(topics[i], partitions, records)); err != nil {
					return err
				}
				if err := conns[worker].skip(frame(fetchFrom(topics[i], partitions))); err != nil {
					return err
				}
			}
			return nil
		})
		w.deleteTopics(topics...)
		w.topics = nil
	}
}
