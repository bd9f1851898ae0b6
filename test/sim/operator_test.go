package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// healthTime is how long a cluster that serves again may take to have every replica in sync.
	healthTime = 20 * time.Second

	// requestTime is the time-out in the operator's requests.
	requestTime = 5 * time.Second
	pollPause   = 50 * time.Millisecond
)

// ask makes one request of one broker. Any goroutine may call it.
func ask[Response kmsg.Response](c *cluster, id int32, version int16, req kmsg.Request) (Response, error) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTime)
	defer cancel()
	conn, err := c.operator.Dial(ctx, "tcp", address(id, clientPort))
	if err != nil {
		return req.ResponseKind().(Response), err
	}
	defer conn.Close()
	return Call[Response](conn, 2*requestTime, version, req)
}

// await fails the test unless check stops failing in time.
func (c *cluster) await(what string, within time.Duration, check func() error) {
	c.t.Helper()
	for deadline := time.Now().Add(within); ; time.Sleep(pollPause) {
		err := check()
		if time.Now().After(deadline) {
			c.fatalf("waited for more than %v until %s: %v", within, what, err)
		}
		if err == nil {
			c.note("ok: %s", what)
			return
		}
	}
}

func (c *cluster) metadata(asked int32) (*kmsg.MetadataResponse, error) {
	return ask[*kmsg.MetadataResponse](c, asked, 12, kmsg.NewPtrMetadataRequest())
}

type partitionState = kmsg.MetadataResponseTopicPartition

// partition returns the first partition of the workload's topic, as a broker sees it.
func (c *cluster) partition(asked int32) (partitionState, error) {
	return c.partitionOf(asked, topic, 0)
}

func (c *cluster) partitionOf(asked int32, name string, index int32) (partitionState, error) {
	resp, err := c.metadata(asked)
	for _, t := range resp.Topics {
		if i := slices.IndexFunc(t.Partitions, func(p partitionState) bool { return p.Partition == index }); *t.Topic == name && i >= 0 {
			return t.Partitions[i], err
		}
	}
	return partitionState{}, cmp.Or(err, errors.New("the topic is not listed"))
}

// checkPartition fails unless a broker shows that partition with the leader and the sorted ISR.
func (c *cluster) checkPartition(asked, leader int32, isr ...int32) error {
	p, err := c.partition(asked)
	if err == nil && (p.Leader != leader || !slices.Equal(slices.Sorted(slices.Values(p.ISR)), isr)) {
		return errors.New(describePartition(topic, p))
	}
	return err
}

func (c *cluster) awaitPartition(asked int32, within time.Duration, leader int32, isr ...int32) {
	c.t.Helper()
	c.await(fmt.Sprintf("the leader is %d and the ISR %v", leader, isr), within, func() error {
		return c.checkPartition(asked, leader, isr...)
	})
}

type (
	quorumState = kmsg.DescribeQuorumResponseTopicPartition
	memberState = kmsg.DescribeQuorumResponseTopicPartitionReplicaState
)

func (c *cluster) quorum(asked int32) (quorumState, error) {
	resp, err := ask[*kmsg.DescribeQuorumResponse](c, asked, 2, &kmsg.DescribeQuorumRequest{
		Topics: []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}},
	})
	if err := cmp.Or(err, kerr.ErrorForCode(resp.ErrorCode)); err != nil {
		return quorumState{}, err
	}
	q := resp.Topics[0].Partitions[0]
	return q, kerr.ErrorForCode(q.ErrorCode)
}

// awaitHealth waits until the cluster can again afford to lose any node.
func (c *cluster) awaitHealth() {
	c.t.Helper()
	c.await("the cluster is healthy", healthTime, c.checkHealth)
}

func (c *cluster) checkHealth() error {
	for _, m := range c.machines {
		if !m.isReady() {
			return fmt.Errorf("node %d has not started", m.id)
		}
	}
	// Only a broker itself is sure to know what its restart has changed.
	for id := int32(1); id <= c.brokers; id++ {
		if err := cmp.Or(c.checkBrokers(id, c.brokers), c.checkOnline(id), c.checkReplicas(id)); err != nil {
			return fmt.Errorf("node %d: %w", id, err)
		}
	}
	moves, err := ask[*kmsg.ListPartitionReassignmentsResponse](c, 1, 0, kmsg.NewPtrListPartitionReassignmentsRequest())
	if err := cmp.Or(err, kerr.ErrorForCode(moves.ErrorCode)); err != nil {
		return err
	}
	if len(moves.Topics) > 0 {
		return fmt.Errorf("partitions are still moving: %+v", moves.Topics)
	}
	q, err := c.quorum(1)
	if err != nil {
		return err
	}
	behind := func(voter memberState) bool { return voter.LogEndOffset < q.HighWatermark }
	if len(q.CurrentVoters) < int(c.voters) || slices.ContainsFunc(q.CurrentVoters, behind) {
		return fmt.Errorf("the quorum is at %d with voters %+v", q.HighWatermark, q.CurrentVoters)
	}
	return nil
}

func (c *cluster) checkBrokers(asked, want int32) error {
	resp, err := c.metadata(asked)
	if err == nil && len(resp.Brokers) != int(want) {
		return fmt.Errorf("%d brokers are listed", len(resp.Brokers))
	}
	return err
}

func (c *cluster) checkReplicas(asked int32) error {
	resp, err := c.metadata(asked)
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if p.Leader < 0 || len(p.ISR) != len(p.Replicas) {
				return errors.New(describePartition(*t.Topic, p))
			}
		}
	}
	return nil
}

func describePartition(topic string, p partitionState) string {
	return fmt.Sprintf("%s[%d] has leader %d at epoch %d, replicas %v and ISR %v", topic, p.Partition, p.Leader, p.LeaderEpoch, p.Replicas, p.ISR)
}

// describe says what each running broker believes that none before it does.
func (c *cluster) describe() string {
	var text strings.Builder
	said := map[string]bool{}
	for _, m := range c.machines {
		if m.id > c.brokers || !m.isReady() {
			continue
		}
		resp, err := c.metadata(m.id)
		fmt.Fprintf(&text, "\n\tnode %d lists %d brokers (error: %v)", m.id, len(resp.Brokers), err)
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if line := describePartition(*t.Topic, p); !said[line] {
					said[line] = true
					fmt.Fprintf(&text, "\n\t\t%s", line)
				}
			}
		}
	}
	return text.String()
}

// reassign starts a move, or with no replicas cancels one.
func (c *cluster) reassign(asked int32, name string, partition int32, replicas []int32) error {
	req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	req.TimeoutMillis = int32(requestTime.Milliseconds())
	req.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: partition, Replicas: replicas}},
	}}
	resp, err := ask[*kmsg.AlterPartitionAssignmentsResponse](c, asked, 0, req)
	if err := cmp.Or(err, kerr.ErrorForCode(resp.ErrorCode)); err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

// The kinds of election.
const preferred, unclean = 0, 1

// electAll asks for an election in every partition.
func (c *cluster) electAll(asked int32, kind int8) error {
	resp, err := ask[*kmsg.ElectLeadersResponse](c, asked, 2, &kmsg.ElectLeadersRequest{
		ElectionType: kind, TimeoutMillis: int32(requestTime.Milliseconds()),
	})
	return cmp.Or(err, kerr.ErrorForCode(resp.ErrorCode))
}

// configure changes a setting of the workload's topic.
func (c *cluster) configure(asked int32, key, value string) error {
	resp, err := ask[*kmsg.IncrementalAlterConfigsResponse](c, asked, 1, &kmsg.IncrementalAlterConfigsRequest{
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}},
		}},
	})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.Resources[0].ErrorCode)
}

func (c *cluster) addVoter(asked int32, member memberState) error {
	resp, err := ask[*kmsg.AddRaftVoterResponse](c, asked, 0, &kmsg.AddRaftVoterRequest{
		TimeoutMillis: int32(requestTime.Milliseconds()), VoterID: member.ReplicaID, VoterDirectoryID: member.ReplicaDirectoryID,
		Listeners: []kmsg.AddRaftVoterRequestListener{{Name: "PLAINTEXT", Host: host(member.ReplicaID).String(), Port: clientPort}},
	})
	return cmp.Or(err, kerr.ErrorForCode(resp.ErrorCode))
}

func (c *cluster) removeVoter(asked int32, member memberState) error {
	resp, err := ask[*kmsg.RemoveRaftVoterResponse](c, asked, 0, &kmsg.RemoveRaftVoterRequest{
		VoterID: member.ReplicaID, VoterDirectoryID: member.ReplicaDirectoryID,
	})
	return cmp.Or(err, kerr.ErrorForCode(resp.ErrorCode))
}

// bloat writes more than a MiB to the metadata log, which makes every node replace it with
// a snapshot, and leaves nothing of that in the metadata.
func (c *cluster) bloat(asked int32) error {
	for _, remove := range []bool{false, true} {
		req := kmsg.NewPtrAlterClientQuotasRequest()
		for letter := 'a'; letter <= 'z'; letter++ {
			req.Entries = append(req.Entries, kmsg.AlterClientQuotasRequestEntry{
				Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: new(strings.Repeat(string(letter), 24<<10))}},
				Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 1, Remove: remove}},
			})
		}
		resp, err := ask[*kmsg.AlterClientQuotasResponse](c, asked, 1, req)
		if err == nil {
			err = kerr.ErrorForCode(resp.Entries[0].ErrorCode)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
