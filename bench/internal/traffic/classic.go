package traffic

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	protocolType = "consumer"
	protocolName = "range"
)

// ClassicMember is a member of a group in the classic protocol. It rebalances
// eagerly, assigns ranges when it leads, and fetches nothing.
type ClassicMember struct {
	conn      *Conn
	group, id string
	topic     Topic

	generation int32
	joined     bool
	owned      []int32
}

// NewClassicMember returns a member that joins with its first steps.
func NewClassicMember(conn *Conn, group string, topic Topic) *ClassicMember {
	return &ClassicMember{conn: conn, group: group, topic: topic}
}

// Step sends a heartbeat, or goes through a rebalance. It reports whether the
// member's state changed, in which case the next Step should follow at once.
func (m *ClassicMember) Step() (changed bool, err error) {
	if changed = !m.joined; changed {
		err = m.join()
	} else {
		err = m.heartbeat()
	}
	if errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.MemberIDRequired) {
		m.joined, m.owned = false, nil
		return true, nil
	}
	if err != nil {
		return false, fmt.Errorf("member of group %s in generation %d: %w", m.group, m.generation, err)
	}
	return changed, nil
}

// Owned returns the member's partitions. Later steps leave the slice alone.
func (m *ClassicMember) Owned() []int32 { return m.owned }

// Leave takes the member out of its group.
func (m *ClassicMember) Leave() error {
	resp, err := call[*kmsg.LeaveGroupResponse](m.conn, &kmsg.LeaveGroupRequest{
		Version: 5, Group: m.group, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id}},
	})
	if err != nil {
		return err
	}
	err = kerr.ErrorForCode(resp.ErrorCode)
	for _, left := range resp.Members {
		err = errors.Join(err, kerr.ErrorForCode(left.ErrorCode))
	}
	return err
}

func (m *ClassicMember) heartbeat() error {
	resp, err := call[*kmsg.HeartbeatResponse](m.conn, &kmsg.HeartbeatRequest{
		Version: 4, Group: m.group, MemberID: m.id, Generation: m.generation,
	})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

func (m *ClassicMember) join() error {
	subscription := kmsg.ConsumerMemberMetadata{Version: 3, Topics: []string{m.topic.Name}, Generation: -1}
	resp, err := call[*kmsg.JoinGroupResponse](m.conn, &kmsg.JoinGroupRequest{
		Version: 9, Group: m.group, MemberID: m.id,
		SessionTimeoutMillis: sessionTimeoutMillis, RebalanceTimeoutMillis: rebalanceTimeoutMillis,
		ProtocolType: protocolType,
		Protocols:    []kmsg.JoinGroupRequestProtocol{{Name: protocolName, Metadata: subscription.AppendTo(nil)}},
	})
	if err != nil {
		return err
	}
	if m.id == "" {
		m.id = resp.MemberID
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return err
	}
	m.generation = resp.Generation
	return m.sync(resp.Members)
}

// sync gets the member's assignment. Only the leader has been told of members.
func (m *ClassicMember) sync(members []kmsg.JoinGroupResponseMember) error {
	req := &kmsg.SyncGroupRequest{
		Version: 5, Group: m.group, MemberID: m.id, Generation: m.generation,
		ProtocolType: new(protocolType), Protocol: new(protocolName),
	}
	all := m.topic.Partitions
	for i, member := range members {
		share := kmsg.ConsumerMemberAssignment{Version: 3, Topics: []kmsg.ConsumerMemberAssignmentTopic{{
			Topic: m.topic.Name, Partitions: all[i*len(all)/len(members) : (i+1)*len(all)/len(members)],
		}}}
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{
			MemberID: member.MemberID, MemberAssignment: share.AppendTo(nil),
		})
	}
	resp, err := call[*kmsg.SyncGroupResponse](m.conn, req)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return err
	}
	var share kmsg.ConsumerMemberAssignment
	if err := share.ReadFrom(resp.MemberAssignment); err != nil {
		return fmt.Errorf("read the assignment: %w", err)
	}
	for _, t := range share.Topics {
		m.owned = append(m.owned, t.Partitions...)
	}
	m.joined = true
	return nil
}
