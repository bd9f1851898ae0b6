package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	move       = kmsg.AlterPartitionAssignmentsRequestTopic
	movesAsked = kmsg.ListPartitionReassignmentsRequestTopic
	ongoing    = kmsg.ListPartitionReassignmentsResponseTopicPartition
)

func ids(ids ...int32) []int32 { return ids }

// to cancels the partition's move if there are no replicas.
func (p partition) to(replicas ...int32) move {
	return move{Topic: p.name, Partitions: list(kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: p.index, Replicas: replicas})}
}

func reassignment(moves ...move) *kmsg.AlterPartitionAssignmentsRequest {
	return &kmsg.AlterPartitionAssignmentsRequest{Topics: moves, AllowReplicationFactorChange: true, TimeoutMillis: int32(patience.Milliseconds())}
}

// reassigned answers each of a request's entries with its code.
func reassigned(req *kmsg.AlterPartitionAssignmentsRequest, codes ...int16) *kmsg.AlterPartitionAssignmentsResponse {
	resp := &kmsg.AlterPartitionAssignmentsResponse{AllowReplicationFactorChange: req.AllowReplicationFactorChange}
	for i, m := range req.Topics {
		answer := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: m.Topic}
		for _, p := range m.Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: p.Partition, ErrorCode: codes[i]})
		}
		resp.Topics = append(resp.Topics, answer)
	}
	return resp
}

func (c *client) expectReassign(v int16, req *kmsg.AlterPartitionAssignmentsRequest, codes ...int16) {
	c.Helper()
	expect(c, call[*kmsg.AlterPartitionAssignmentsResponse](c, v, req), reassigned(req, codes...))
}

// reassign starts a move, or with no replicas cancels one, which must be accepted.
func (c *client) reassign(p partition, replicas ...int32) {
	c.Helper()
	c.expectReassign(newest(kmsg.AlterPartitionAssignments), reassignment(p.to(replicas...)), none)
}

// listMoves lists all if it is asked for none.
func (c *client) listMoves(asked ...movesAsked) *kmsg.ListPartitionReassignmentsResponse {
	c.Helper()
	return call[*kmsg.ListPartitionReassignmentsResponse](c, 0, &kmsg.ListPartitionReassignmentsRequest{Topics: asked, TimeoutMillis: int32(patience.Milliseconds())})
}

func (t topic) moving(partitions ...ongoing) *kmsg.ListPartitionReassignmentsResponse {
	if partitions == nil {
		return &kmsg.ListPartitionReassignmentsResponse{}
	}
	return &kmsg.ListPartitionReassignmentsResponse{Topics: list(kmsg.ListPartitionReassignmentsResponseTopic{Topic: t.name, Partitions: partitions})}
}

// expectMove checks the partition's move, or that it has none.
func (c *client) expectMove(p partition, want ...ongoing) {
	c.Helper()
	expect(c, c.listMoves(movesAsked{Topic: p.name, Partitions: list(p.index)}), p.moving(want...))
}

func TestAlterPartitionReassignmentsAnswersEachPartitionOnItsOwn(t *testing.T) {
	c := begin(t)
	known := c.newTopic(1)
	p, here := known.partition(0), c.everyNode()
	c.eachVersion(kmsg.AlterPartitionAssignments, func(c *client, v int16) {
		req, codes := reassignment(), []int16{}
		for _, entry := range []struct {
			move move
			code int16
		}{
			{missingTopic().partition(0).to(7), unknownTopicOrPartition},
			{missingTopic().partition(0).to(), unknownTopicOrPartition},
			{topic{name: ".."}.partition(0).to(here...), unknownTopicOrPartition},
			{known.partition(1).to(here...), unknownTopicOrPartition},
			{known.partition(-1).to(here...), unknownTopicOrPartition},
			{p.to([]int32{}...), invalidReplicaAssignment},
			{p.to(nodeID, 7), invalidReplicaAssignment},
			{p.to(-1), invalidReplicaAssignment},
			{p.to(nodeID, nodeID), invalidReplicaAssignment},
			{p.to(), noReassignmentInProgress},
			{p.to(here...), none},
			{move{Topic: "empty"}, none},
		} {
			req.Topics, codes = append(req.Topics, entry.move), append(codes, entry.code)
		}
		c.expectReassign(v, req, codes...)
		c.expectReassign(v, reassignment())
	})
	c.settle()
	equal(c, "metadata", c.describe(known.name), known.metadata(1))
}

func TestAlterPartitionReassignmentsTimesOutWhenGivenNoTime(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.eachVersion(kmsg.AlterPartitionAssignments, func(c *client, v int16) {
		req := reassignment(p.to(nodeID))
		req.TimeoutMillis = 0
		want := reassigned(req, requestTimedOut)
		want.ErrorCode = requestTimedOut
		expect(c, call[*kmsg.AlterPartitionAssignmentsResponse](c, v, req), want)
	})
}

func TestListPartitionReassignmentsPassesOverWhatIsUnknownOrStill(t *testing.T) {
	c := begin(t)
	known := c.newTopic(1)
	for _, asked := range [][]movesAsked{nil, {}, {
		{Topic: known.name, Partitions: ids(0, 1, -1)}, {Topic: known.name}, {Topic: freshName(), Partitions: ids(0)}, {Topic: "..", Partitions: ids(0)},
	}} {
		expect(c, c.listMoves(asked...), known.moving())
	}
}
