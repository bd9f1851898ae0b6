//go:build cluster

package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/test/process"
)

const (
	offsetsTopic = "__consumer_offsets"
	pollInterval = 50 * time.Millisecond
)

// await polls until the cluster is in some state, which check returns nil for.
func (r *rig) await(what string, check func(context.Context) error) {
	r.t.Helper()
	ctx := r.ctx()
	for deadline := time.Now().Add(patience - time.Second); ; time.Sleep(pollInterval) {
		err := check(ctx)
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("waiting for %s: %v", what, err)
		}
	}
}

func address(broker kmsg.MetadataResponseBroker) string {
	return net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
}

// metadata returns the cluster as the first running broker sees it.
func (r *rig) metadata() *kmsg.MetadataResponse {
	r.t.Helper()
	m, err := r.running()[0].Metadata(r.ctx())
	r.must(err)
	return m
}

func (r *rig) partitionsOf(name string) []kmsg.MetadataResponseTopicPartition {
	r.t.Helper()
	for _, t := range r.metadata().Topics {
		if *t.Topic == name {
			return t.Partitions
		}
	}
	r.t.Fatalf("there is no topic %q", name)
	return nil
}

// controller returns the leader of the quorum.
func (r *rig) controller() *process.Broker {
	r.t.Helper()
	quorum, err := r.running()[0].Quorum(r.ctx())
	r.must(err)
	return r.Node(quorum.LeaderID)
}

// leader returns a node that leads a partition of the topic and is not the controller.
func (r *rig) leader() *process.Broker {
	r.t.Helper()
	controller := r.controller()
	for _, p := range r.partitionsOf(topic) {
		if p.Leader != controller.ID {
			return r.Node(p.Leader)
		}
	}
	r.t.Fatal("the controller leads every partition")
	return nil
}

// awaitWhole waits until the quorum has all its voters, and the running brokers
// agree that they are the cluster and that every replica is in sync.
func (r *rig) awaitWhole() {
	r.t.Helper()
	brokers := r.running()
	voters := cmp.Or(len(r.Controllers), r.voters, len(brokers))
	r.await("a whole cluster", func(ctx context.Context) error {
		for _, node := range brokers {
			m, err := node.Metadata(ctx)
			if err == nil {
				err = r.checkWhole(m, brokers)
			}
			if err != nil {
				return fmt.Errorf("at node %d: %w", node.ID, err)
			}
		}
		quorum, err := brokers[0].Quorum(ctx)
		if err == nil && len(quorum.CurrentVoters) != voters {
			err = fmt.Errorf("the voters are %+v, want %d", quorum.CurrentVoters, voters)
		}
		return err
	})
}

func (r *rig) checkWhole(m *kmsg.MetadataResponse, brokers []*process.Broker) error {
	if *m.ClusterID != r.clusterID {
		r.t.Fatalf("a node is of cluster %q, not of %q", *m.ClusterID, r.clusterID)
	}
	for _, node := range brokers {
		listed := func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == node.ID && address(b) == node.Addr }
		if len(m.Brokers) != len(brokers) || !slices.ContainsFunc(m.Brokers, listed) {
			return fmt.Errorf("the brokers are %+v, want %d with node %d at %s", m.Brokers, len(brokers), node.ID, node.Addr)
		}
	}
	for _, t := range m.Topics {
		for _, p := range t.Partitions {
			if p.Leader < 0 || len(p.ISR) != len(p.Replicas) {
				return fmt.Errorf("%s[%d] has leader %d, replicas %v and in sync %v", *t.Topic, p.Partition, p.Leader, p.Replicas, p.ISR)
			}
		}
	}
	return nil
}
