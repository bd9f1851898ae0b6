package traffic

import (
	"crypto/rand"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The defaults of the Java consumer.
const (
	sessionTimeoutMillis   = 45_000
	rebalanceTimeoutMillis = 300_000
)

// Member is a member of a group in the consumer protocol, with the broker's
// default assignor. It fetches nothing.
type Member struct {
	conn      *Conn
	group, id string
	topic     Topic

	epoch int32
	owned []int32
	// unconfirmed is set while the broker has not been told of a change in owned.
	unconfirmed bool
}

// NewMember returns a member that joins with its first Step.
func NewMember(conn *Conn, group string, topic Topic) *Member {
	return &Member{conn: conn, group: group, id: rand.Text(), topic: topic}
}

// Step sends a heartbeat, and reports whether the reply brought an assignment.
// The next Step confirms it, and should follow at once.
func (m *Member) Step() (changed bool, err error) {
	req := m.request(m.epoch)
	if m.epoch == 0 {
		req.RebalanceTimeoutMillis, req.SubscribedTopicNames = rebalanceTimeoutMillis, []string{m.topic.Name}
		req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	} else if m.unconfirmed {
		req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{{TopicID: m.topic.ID, Partitions: m.owned}}
	}
	resp, err := m.heartbeat(req)
	if err != nil {
		return false, err
	}
	m.epoch, m.unconfirmed = resp.MemberEpoch, resp.Assignment != nil
	if m.unconfirmed {
		m.owned = nil
		for _, t := range resp.Assignment.Topics {
			m.owned = append(m.owned, t.Partitions...)
		}
	}
	return m.unconfirmed, nil
}

// Owned returns the member's partitions. Later steps leave the slice alone.
func (m *Member) Owned() []int32 { return m.owned }

// Leave takes the member out of its group.
func (m *Member) Leave() error {
	_, err := m.heartbeat(m.request(-1))
	return err
}

// Committer returns a committer that is good for the member's current epoch.
func (m *Member) Committer() *Committer {
	return newCommitter(m.conn, m.group, m.id, m.epoch, m.topic)
}

func (m *Member) request(epoch int32) *kmsg.ConsumerGroupHeartbeatRequest {
	req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	req.Version, req.Group, req.MemberID, req.MemberEpoch = 1, m.group, m.id, epoch
	return req
}

func (m *Member) heartbeat(req *kmsg.ConsumerGroupHeartbeatRequest) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	resp, err := call[*kmsg.ConsumerGroupHeartbeatResponse](m.conn, req)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		return nil, fmt.Errorf("heartbeat in group %s at epoch %d: %w", m.group, req.MemberEpoch, err)
	}
	return resp, nil
}
