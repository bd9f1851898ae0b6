package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/coordinator/txn"
	"github.com/odradek-mq/odradek/test/history"
)

// In an office, two brokers hold the state of transactions and two others all that is
// written in them. So the path between the pairs carries markers and verifications, and
// nothing else.
const (
	coordinator, deputy = 1, 2
	// Each follows what the other leads. The offsets are with the credits.
	debitLeader, creditLeader = 3, 4

	// neverTimesOut is longer than any script.
	neverTimesOut = 10 * time.Minute
	// clerkPatience covers a failover, and a call between nodes that has to be given up.
	clerkPatience = 40 * time.Second
)

// office is a cluster on which a script runs transactions.
type office struct {
	*cluster
	*Books
	informant int32 // is asked who leads, and so has to be in touch
}

func runOffice(t *testing.T, test func(*office), settings ...string) {
	t.Parallel()
	p := plan{layout: separate, seed: *firstSeed, latency: time.Millisecond, settings: slices.Concat(settings, []string{
		"min.insync.replicas=1", "offsets.topic.replication.factor=2", "transaction.state.log.replication.factor=2",
	})}
	simulate(t, p, func(c *cluster) {
		c.heal()
		c.awaitHealth()
		o := &office{cluster: c, informant: deputy}
		o.create(txn.Topic, []int32{coordinator, deputy})
		o.create(group.Topic, []int32{creditLeader, debitLeader})
		id := o.create(topic, []int32{debitLeader, creditLeader}, []int32{creditLeader, debitLeader})
		o.Books = &Books{Topic: topic, TopicID: id, Send: o.route, Patience: clerkPatience}
		c.awaitHealth()
		test(o)
	})
}

func (o *office) create(name string, assignment ...[]int32) (id [16]byte) {
	o.t.Helper()
	asked := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for i, replicas := range assignment {
		asked.ReplicaAssignment = append(asked.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: replicas})
	}
	resp, err := ask[*kmsg.CreateTopicsResponse](o.cluster, deputy, 7, &kmsg.CreateTopicsRequest{
		Topics: []kmsg.CreateTopicsRequestTopic{asked}, TimeoutMillis: int32(requestTime.Milliseconds()),
	})
	o.must(err)
	o.must(kerr.ErrorForCode(resp.Topics[0].ErrorCode))
	return resp.Topics[0].TopicID
}

func (o *office) sender(id int32) Sender {
	return func(req kmsg.Request) (kmsg.Response, error) {
		return ask[kmsg.Response](o.cluster, id, req.GetVersion(), req)
	}
}

// route sends a request to the leader that it is for.
func (o *office) route(req kmsg.Request) (kmsg.Response, error) {
	name, index := txn.Topic, int32(0)
	switch req := req.(type) {
	case *kmsg.ProduceRequest:
		name, index = topic, req.Topics[0].Partitions[0].Partition
	case *kmsg.FetchRequest:
		name, index = topic, req.Topics[0].Partitions[0].Partition
	case *kmsg.TxnOffsetCommitRequest, *kmsg.OffsetFetchRequest:
		name = group.Topic
	}
	p, err := o.partitionOf(o.informant, name, index)
	if err != nil || p.Leader == noLeader {
		return nil, cmp.Or[error](err, kerr.LeaderNotAvailable)
	}
	return o.sender(p.Leader)(req)
}

func (o *office) awaitLeader(name string, leader int32) {
	o.t.Helper()
	o.await(fmt.Sprintf("%d leads %s", leader, name), progressTime, func() error {
		p, err := o.partitionOf(o.informant, name, 0)
		if err == nil && p.Leader != leader {
			return errors.New(describePartition(name, p))
		}
		return err
	})
}

func (o *office) hire(id string, v2 bool, timeout time.Duration) *Clerk {
	o.t.Helper()
	c := o.NewClerk(id, v2)
	o.must(c.Init(timeout))
	return c
}

// open begins a transfer, and writes all of it.
func (o *office) open(c *Clerk) *Transfer {
	o.t.Helper()
	t := c.Begin()
	o.must(t.Do(Parts...))
	return t
}

// later makes requests that are going to be held up, and returns what waits for them.
func (o *office) later(requests func() error) (wait func() error) {
	answer := make(chan error, 1)
	o.running.Go(func() { answer <- requests() })
	return func() error { return <-answer }
}

// expectOpen has the consumer read on, once all has happened that is not held up.
func (o *office) expectOpen(debits, credits bool) {
	o.t.Helper()
	time.Sleep(moment)
	open, err := o.Consume()
	o.must(err)
	if want := [2]bool{debits, credits}; open != want {
		o.fatalf("the partitions have a transaction open: %v, want %v", open, want)
	}
}

// awaitStates waits until every transactional id is in one of the states.
func (o *office) awaitStates(within time.Duration, want ...string) {
	o.t.Helper()
	o.await(fmt.Sprint("all transactions are ", want), within, func() error {
		states, err := o.States()
		if slices.ContainsFunc(slices.Collect(maps.Values(states)), func(s string) bool { return !slices.Contains(want, s) }) {
			return fmt.Errorf("they are %v", states)
		}
		return err
	})
}

func (o *office) audit() history.History {
	o.t.Helper()
	o.heal()
	o.awaitHealth()
	h, err := o.Audit(
		history.Source{Node: debitLeader, Requestor: o.sender(debitLeader)},
		history.Source{Node: creditLeader, Requestor: o.sender(creditLeader)},
	)
	o.must(err)
	return h
}

func (o *office) judge() {
	o.t.Helper()
	o.must(errors.Join(history.Check(o.audit()), o.trace.alarm()))
}
