//go:build cluster

package cluster

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/odradek-mq/odradek/test/process"
)

func TestEveryPartitionMovesThoughANodeIsKilledOnTheWay(t *testing.T) {
	t.Parallel()
	forEachVictim(t, func(t *testing.T, victim func(*rig) *process.Broker) {
		r := startLikeKafka(t, 4, nil)
		// Each partition leaves its leader for the one node that has no replica of it.
		targets := map[int32][]int32{}
		for _, p := range r.partitionsOf(topic) {
			spare := r.Nodes[slices.IndexFunc(r.Nodes, func(n *process.Broker) bool { return !slices.Contains(p.Replicas, n.ID) })]
			staying := slices.DeleteFunc(p.Replicas, func(id int32) bool { return id == p.Leader })
			targets[p.Partition] = append([]int32{spare.ID}, staying...)
		}
		r.throttle(kadm.SetConfig)
		r.reassign(targets)
		r.awaitProgress("the moves began")

		node := victim(r)
		node.Kill()
		r.awaitProgress(fmt.Sprint("killing node ", node.ID))
		if r.moving() == 0 {
			t.Fatal("every move was over, in spite of the throttle")
		}
		r.throttle(kadm.DeleteConfig)
		r.awaitProgress("the throttle was lifted")
		r.start(node)

		r.awaitReplicas(targets)
		r.judge()
	})
}

// throttle sets or deletes a limit under which no new replica can catch up.
func (r *rig) throttle(op kadm.IncrementalOp) {
	r.t.Helper()
	admin := r.admin()
	rate, err := admin.AlterBrokerConfigs(r.ctx(), []kadm.AlterConfig{{Op: op, Name: "follower.replication.throttled.rate", Value: new("1")}})
	r.must(err)
	r.must(rate[0].Err)
	list, err := admin.AlterTopicConfigs(r.ctx(), []kadm.AlterConfig{{Op: op, Name: "follower.replication.throttled.replicas", Value: new("*")}}, topic)
	r.must(err)
	r.must(list[0].Err)
}

func (r *rig) reassign(targets map[int32][]int32) {
	r.t.Helper()
	results, err := r.admin().AlterPartitionAssignments(r.ctx(), kadm.AlterPartitionAssignmentsReq{topic: targets})
	r.must(err)
	r.must(results.Error())
}

// moving returns how many of the topic's partitions are being reassigned.
func (r *rig) moving() int {
	r.t.Helper()
	var asked kadm.TopicsSet
	for partition := range int32(partitions) {
		asked.Add(topic, partition)
	}
	moves, err := r.admin().ListPartitionReassignments(r.ctx(), asked)
	r.must(err)
	return len(moves[topic])
}

// awaitReplicas waits until each partition is on its target nodes, and on no other's disk.
func (r *rig) awaitReplicas(targets map[int32][]int32) {
	r.t.Helper()
	r.await("the moves to end", func(context.Context) error {
		for _, p := range r.partitionsOf(topic) {
			target := targets[p.Partition]
			if !slices.Equal(p.Replicas, target) {
				return fmt.Errorf("partition %d has replicas %v and in sync %v, want %v", p.Partition, p.Replicas, p.ISR, target)
			}
			for _, node := range r.Nodes {
				found, err := filepath.Glob(filepath.Join(node.DataDir, fmt.Sprintf("%s-%d", topic, p.Partition)))
				if err != nil {
					return err
				}
				if len(found) > 0 != slices.Contains(target, node.ID) {
					return fmt.Errorf("partition %d is on %v, and node %d has the directories %q for it", p.Partition, target, node.ID, found)
				}
			}
		}
		return nil
	})
	if moving := r.moving(); moving != 0 {
		r.t.Errorf("%d moves are still listed", moving)
	}
}
