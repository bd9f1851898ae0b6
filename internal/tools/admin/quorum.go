package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// quorum is the controller's view of it.
type quorum struct {
	kmsg.DescribeQuorumResponseTopicPartition
	listener string // on which the voters meet
}

type quorumMember = kmsg.DescribeQuorumResponseTopicPartitionReplicaState

func describeQuorum(ctx context.Context, to kmsg.Requestor) (*quorum, error) {
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)}}
	resp, err := req.RequestWith(ctx, to)
	if err != nil {
		return nil, err
	}
	var q quorum
	for _, node := range resp.Nodes {
		for _, listener := range node.Listeners {
			q.listener = cmp.Or(q.listener, listener.Name)
		}
	}
	for _, t := range resp.Topics {
		for _, q.DescribeQuorumResponseTopicPartition = range t.Partitions {
			if q.ErrorCode == 0 {
				return &q, nil
			}
		}
	}
	return nil, cmp.Or(refusedWith(resp.ErrorCode, resp.ErrorMessage), error(kerr.LeaderNotAvailable))
}

func findMember(members []quorumMember, node int32) *quorumMember {
	if i := slices.IndexFunc(members, func(m quorumMember) bool { return m.ReplicaID == node }); i >= 0 {
		return &members[i]
	}
	return nil
}

// AddVoter does nothing to a node that is one. Odradek knows the address of its controller listener.
func (c *Client) AddVoter(ctx context.Context, node int32, address string) error {
	q, err := describeQuorum(ctx, c.kgo)
	if err != nil || findMember(q.CurrentVoters, node) != nil {
		return err
	}
	member := findMember(q.Observers, node)
	if member == nil {
		return fmt.Errorf("no node %d follows the metadata log; start it first", node)
	}
	host, port, _ := net.SplitHostPort(address)
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil && (address != "" || !c.odradek) {
		return errors.New("give the node's controller listener as --address HOST:PORT")
	}
	req := kmsg.NewPtrAddRaftVoterRequest()
	req.TimeoutMillis, req.VoterID, req.VoterDirectoryID = c.timeoutMillis(), node, member.ReplicaDirectoryID
	req.Listeners = []kmsg.AddRaftVoterRequestListener{{Name: q.listener, Host: host, Port: uint16(number)}}
	resp, err := req.RequestWith(ctx, c.kgo)
	if err != nil {
		return err
	}
	return refusedWith(resp.ErrorCode, resp.ErrorMessage)
}

// RemoveVoter does nothing to a node that is none.
func (c *Client) RemoveVoter(ctx context.Context, node int32) error {
	q, err := describeQuorum(ctx, c.kgo)
	if err != nil {
		return err
	}
	voter := findMember(q.CurrentVoters, node)
	if voter == nil {
		return nil
	}
	resp, err := (&kmsg.RemoveRaftVoterRequest{VoterID: node, VoterDirectoryID: voter.ReplicaDirectoryID}).RequestWith(ctx, c.kgo)
	if err == nil {
		err = refusedWith(resp.ErrorCode, resp.ErrorMessage)
	}
	// A controller that removes itself may have no chance to answer.
	if err != nil {
		if q, _ = describeQuorum(ctx, c.kgo); q != nil && findMember(q.CurrentVoters, node) == nil {
			return nil
		}
	}
	return about(err, "remove node %d from the voters", node)
}
