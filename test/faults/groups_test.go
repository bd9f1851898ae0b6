package faults

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/vfs"
	"github.com/odradek-mq/odradek/test/history"
)

// groupWorkload is workload for consumer groups.
func groupWorkload() []step {
	return []step{
		crash("first start", (*vfs.Mem).Kill),
		create("a", 2, nil),
		create("b", 2, nil),
		commit("lone", "a"), // creates the offsets topic
		joinClassic("classic"),
		commit("classic", "a"),
		commit("classic", "b"),
		joinConsumer("consumer"),
		crash("power cut", (*vfs.Mem).PowerCut),

		commit("classic", "a"),
		commit("lone", "b"),
		deleteTopic("b"), // the tombstones are written after the reply
		crash("power cut", (*vfs.Mem).PowerCut),

		deleteGroup("lone"),
		commit("classic", "a"),
		{"clean restart", (*world).restart},
		commit("lone", "a"),
	}
}

const sessionMillis = 600_000

// groupLedger is what clients know of a group.
type groupLedger struct {
	offsets map[string]*offsetLedger // by topic
	doomed  bool                     // its deletion was asked for, so they may be gone

	// The member, if one was acknowledged, and its generation or epoch.
	member   string
	epoch    int32
	consumer bool
}

// group returns a group's ledger, once its coordinator serves.
func (w *world) group(id string) (*groupLedger, error) {
	found, err := call[*kmsg.FindCoordinatorResponse](w.conn, 3, &kmsg.FindCoordinatorRequest{CoordinatorKey: id})
	err = cmp.Or(err, kerr.ErrorForCode(found.ErrorCode))
	for loading, began := err == nil, time.Now(); loading; time.Sleep(syncTime) {
		if time.Since(began) > replyTimeout {
			return nil, errStuck
		}
		var listed *kmsg.ListGroupsResponse
		listed, err = call[*kmsg.ListGroupsResponse](w.conn, 5, &kmsg.ListGroupsRequest{})
		err = cmp.Or(err, kerr.ErrorForCode(listed.ErrorCode))
		loading = errors.Is(err, kerr.CoordinatorLoadInProgress)
	}
	if w.groups[id] == nil {
		w.groups[id] = &groupLedger{offsets: map[string]*offsetLedger{}, epoch: -1}
	}
	return w.groups[id], err
}

func groupStep(name, id string, do func(*world, *groupLedger) error) step {
	return step{fmt.Sprintf("%s (group %s)", name, id), func(w *world) error {
		g, err := w.group(id)
		if err != nil {
			return err
		}
		return do(w, g)
	}}
}

func commit(id, topic string) step {
	return groupStep("commit to "+topic, id, func(w *world, g *groupLedger) error {
		if g.offsets[topic] == nil {
			g.offsets[topic] = &offsetLedger{Offset: history.Offset{Name: "topic " + topic}}
		}
		l := g.offsets[topic]
		l.sent++
		l.note(history.Doubtful, l.sent)
		resp, err := call[*kmsg.OffsetCommitResponse](w.conn, 8, &kmsg.OffsetCommitRequest{
			Group: id, MemberID: g.member, Generation: g.epoch,
			Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
				{Partition: 0, Offset: l.sent}, {Partition: 1, Offset: l.sent},
			}}},
		})
		if err == nil {
			err = kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
		}
		if err == nil {
			l.note(history.Confirmed, l.sent)
		}
		return err
	})
}

func joinClassic(id string) step {
	return groupStep("join", id, func(w *world, g *groupLedger) error {
		joined, err := call[*kmsg.JoinGroupResponse](w.conn, 3, &kmsg.JoinGroupRequest{
			Group: id, SessionTimeoutMillis: sessionMillis, RebalanceTimeoutMillis: 1000,
			ProtocolType: "any", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "only"}},
		})
		if err := cmp.Or(err, kerr.ErrorForCode(joined.ErrorCode)); err != nil {
			return err
		}
		synced, err := call[*kmsg.SyncGroupResponse](w.conn, 3, &kmsg.SyncGroupRequest{
			Group: id, MemberID: joined.MemberID, Generation: joined.Generation,
			GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: []byte(id)}},
		})
		if err = cmp.Or(err, kerr.ErrorForCode(synced.ErrorCode)); err == nil {
			g.member, g.epoch = joined.MemberID, joined.Generation
		}
		return err
	})
}

func joinConsumer(id string) step {
	return groupStep("join", id, func(w *world, g *groupLedger) error {
		const member = "member"
		resp, err := call[*kmsg.ConsumerGroupHeartbeatResponse](w.conn, 1, &kmsg.ConsumerGroupHeartbeatRequest{
			Group: id, MemberID: member, RebalanceTimeoutMillis: 1000,
			SubscribedTopicNames: []string{"a"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		})
		if err = cmp.Or(err, kerr.ErrorForCode(resp.ErrorCode)); err == nil {
			g.member, g.epoch, g.consumer = member, resp.MemberEpoch, true
		}
		return err
	})
}

func deleteGroup(id string) step {
	return groupStep("delete", id, func(w *world, g *groupLedger) error {
		retry := g.doomed
		g.doomed = true
		resp, err := call[*kmsg.DeleteGroupsResponse](w.conn, 2, &kmsg.DeleteGroupsRequest{Groups: []string{id}})
		if err == nil {
			err = kerr.ErrorForCode(resp.Groups[0].ErrorCode)
		}
		if err != nil && (!retry || !errors.Is(err, kerr.GroupIDNotFound)) {
			return err
		}
		clear(g.offsets)
		g.doomed = false
		return nil
	})
}

func (w *world) auditGroups() error {
	for _, id := range slices.Sorted(maps.Keys(w.groups)) {
		g, err := w.group(id)
		if err == nil {
			err = w.checkOffsets(id, g)
		}
		if err == nil && g.member != "" {
			err = w.checkMember(id, g)
		}
		if err != nil {
			return fmt.Errorf("group %s: %w", id, err)
		}
	}
	return nil
}

func (w *world) checkOffsets(id string, g *groupLedger) error {
	resp, err := call[*kmsg.OffsetFetchResponse](w.conn, 7, &kmsg.OffsetFetchRequest{Group: id})
	if err := cmp.Or(err, kerr.ErrorForCode(resp.ErrorCode)); err != nil {
		return err
	}
	found := map[string]int64{}
	for _, topic := range resp.Topics {
		if p := topic.Partitions; len(p) != 2 || p[0].Offset != p[1].Offset {
			return violated("part of a commit to %s is missing: %+v", topic.Topic, p)
		}
		if g.offsets[topic.Topic] == nil || w.topics[topic.Topic] == nil {
			return violated("the offsets of %s are back from their deletion", topic.Topic)
		}
		found[topic.Topic] = topic.Partitions[0].Offset
	}
	for topic, l := range g.offsets {
		offset := cmp.Or(found[topic], history.NoOffset)
		if offset == history.NoOffset && (g.doomed || w.topics[topic] == nil) {
			delete(g.offsets, topic)
			continue
		}
		if err := l.check(offset); err != nil {
			return err
		}
	}
	return nil
}

// checkMember demands that the member can go on as if nothing had happened.
func (w *world) checkMember(id string, g *groupLedger) error {
	var code int16
	if g.consumer {
		resp, err := call[*kmsg.OffsetFetchResponse](w.conn, 9, &kmsg.OffsetFetchRequest{
			Groups: []kmsg.OffsetFetchRequestGroup{{Group: id, MemberID: &g.member, MemberEpoch: g.epoch}},
		})
		if err != nil {
			return err
		}
		described, err := call[*kmsg.ConsumerGroupDescribeResponse](w.conn, 1, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{id}})
		if err != nil {
			return err
		}
		code = cmp.Or(resp.Groups[0].ErrorCode, described.Groups[0].ErrorCode)
	} else {
		resp, err := call[*kmsg.SyncGroupResponse](w.conn, 3, &kmsg.SyncGroupRequest{Group: id, MemberID: g.member, Generation: g.epoch})
		if err != nil {
			return err
		}
		if code = resp.ErrorCode; code == 0 && string(resp.MemberAssignment) != id {
			return violated("the assignment is now %q", resp.MemberAssignment)
		}
	}
	err := kerr.ErrorForCode(code)
	if err != nil && !kerr.IsRetriable(err) {
		return violated("member %s at epoch %d is refused: %v", g.member, g.epoch, err)
	}
	return err
}
