package traffic

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const offsetsVersion = 10

// Committer commits one offset for all the partitions of its topic, again and again.
type Committer struct {
	conn  *Conn
	group string

	frame   []byte
	offsets [][]byte // the parts of frame that are offsets
	reply   kmsg.OffsetCommitResponse
}

// NewCommitter returns a committer that is no member of its group.
func NewCommitter(conn *Conn, group string, topic Topic) *Committer {
	return newCommitter(conn, group, "", -1, topic)
}

func newCommitter(conn *Conn, group, member string, epoch int32, topic Topic) *Committer {
	const placeholder = 0x7a5b3c1d_0e2f4869
	data := kmsg.OffsetCommitRequestTopic{TopicID: topic.ID}
	for _, index := range topic.Partitions {
		data.Partitions = append(data.Partitions, kmsg.OffsetCommitRequestTopicPartition{
			Partition: index, Offset: placeholder, Metadata: new(""),
		})
	}
	c := &Committer{conn: conn, group: group, reply: kmsg.OffsetCommitResponse{Version: offsetsVersion}}
	c.frame = encode(&kmsg.OffsetCommitRequest{
		Version: offsetsVersion, Group: group, MemberID: member, Generation: epoch,
		Topics: []kmsg.OffsetCommitRequestTopic{data},
	})
	mark, rest := binary.BigEndian.AppendUint64(nil, placeholder), c.frame
	for range topic.Partitions {
		before, after, _ := bytes.Cut(rest, mark)
		c.offsets, rest = append(c.offsets, rest[len(before):][:len(mark)]), after
	}
	return c
}

// Commit sends a request and waits for its reply.
func (c *Committer) Commit(offset int64) error {
	if err := c.conn.send(c.stamped(offset)); err != nil {
		return err
	}
	if err := c.conn.receive(&c.reply); err != nil {
		return err
	}
	if err := c.accept(&c.reply); err != nil {
		return fmt.Errorf("commit for group %s: %w", c.group, err)
	}
	return nil
}

func (c *Committer) stamped(offset int64) []byte {
	for _, field := range c.offsets {
		binary.BigEndian.PutUint64(field, uint64(offset))
	}
	return c.frame
}

func (c *Committer) accept(reply *kmsg.OffsetCommitResponse) error {
	if len(reply.Topics) != 1 || len(reply.Topics[0].Partitions) != len(c.offsets) {
		return fmt.Errorf("the reply does not list the %d partitions of the request", len(c.offsets))
	}
	for _, p := range reply.Topics[0].Partitions {
		if p.ErrorCode != 0 {
			return fmt.Errorf("partition %d: %w", p.Partition, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	return nil
}

// NoOffset is what a group has committed before its first commit.
const NoOffset = -1

// CheckCommitted fails unless a group's offset for each partition of the topic is the given one.
func (c *Conn) CheckCommitted(group string, topic Topic, offset int64) error {
	asked := kmsg.NewOffsetFetchRequestGroup()
	asked.Group, asked.Topics = group, []kmsg.OffsetFetchRequestGroupTopic{{TopicID: topic.ID, Partitions: topic.Partitions}}
	resp, err := call[*kmsg.OffsetFetchResponse](c, &kmsg.OffsetFetchRequest{
		Version: offsetsVersion, Groups: []kmsg.OffsetFetchRequestGroup{asked},
	})
	if err != nil {
		return err
	}
	found := 0
	for _, g := range resp.Groups {
		if err := kerr.ErrorForCode(g.ErrorCode); err != nil {
			return fmt.Errorf("fetch the offsets of group %s: %w", group, err)
		}
		for _, t := range g.Topics {
			for _, p := range t.Partitions {
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					return fmt.Errorf("fetch the offset of group %s for partition %d: %w", group, p.Partition, err)
				}
				if p.Offset == offset {
					found++
				}
			}
		}
	}
	if found != len(topic.Partitions) {
		return fmt.Errorf("group %s has offset %d for %d of %d partitions", group, offset, found, len(topic.Partitions))
	}
	return nil
}
