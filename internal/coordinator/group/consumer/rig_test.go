package consumer

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

type (
	request  = kmsg.ConsumerGroupHeartbeatRequest
	response = kmsg.ConsumerGroupHeartbeatResponse
)

const (
	sessionTimeout   = 45 * time.Second
	rebalanceTimeout = 20 * time.Second
	// atOnce is the setting with which every heartbeat may compute a target.
	atOnce = "group.consumer.assignment.interval.ms=0"
)

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// rig is one group on a shard with no disk.
type rig struct {
	*coordinator.Sim
	t       failer
	g       *Group
	lines   bytes.Buffer // of the broker's log
	hidden  string       // a topic that clients may not see
	created uint64
}

// newRig returns a new group. The settings are "key=value".
func newRig(t failer, settings ...string) *rig {
	t.Helper()
	loaded, _, err := config.Load(config.Sources{DataDir: "/data", Set: settings})
	if err != nil {
		t.Fatalf("settings: %v", err)
	}
	r := &rig{Sim: coordinator.NewSim(time.UnixMilli(1_700_000_000_000)), t: t}
	r.g = New(&kind.Env{
		Image: new(metadata.Image), Settings: loaded, Logger: slog.New(slog.NewTextHandler(&r.lines, nil)),
		NewUUID: func() string { return "generated" },
	}, "g")
	return r
}

func (r *rig) apply(records ...metadata.Record) {
	r.t.Helper()
	change, err := r.g.env.Image.Apply(records...)
	if err != nil {
		r.t.Fatalf("metadata: %v", err)
	}
	r.g.env.Image = change.After
	r.g.MetadataChanged(change)
}

// grow gives a topic at least that many partitions, and creates it if need be.
func (r *rig) grow(name string, partitions int32) {
	var (
		records []metadata.Record
		id      ids.TopicID
		from    int32
	)
	if topic := r.g.env.Image.Topic(name); topic != nil {
		id, from = topic.ID, topic.NumPartitions()
	} else {
		r.created++
		binary.BigEndian.PutUint64(id[:], r.created)
		records = append(records, metadata.TopicRecord{ID: id, Name: name})
	}
	for index := from; index < partitions; index++ {
		records = append(records, metadata.PartitionRecord{Topic: id, Index: index})
	}
	r.apply(records...)
}

func (r *rig) topicID(name string) ids.TopicID { return r.g.env.Image.Topic(name).ID }

func (r *rig) deleteTopic(name string) { r.apply(metadata.RemoveTopicRecord{ID: r.topicID(name)}) }

// replayed returns the group that log adds up to.
func (r *rig) replayed(log []coordinator.Record) *Group {
	r.t.Helper()
	g := New(r.g.env, r.g.id)
	for _, rec := range log {
		var key record.Key
		err := key.Decode(rec.Key)
		if err == nil {
			err = g.Replay(key, rec.Value)
		}
		if err != nil {
			r.t.Fatalf("replay: %v", err)
		}
	}
	return g
}

// restart loses all that is not in the log, and all of that from end on.
func (r *rig) restart(end int) {
	old := r.Sim
	r.Sim = coordinator.NewSim(old.Now())
	r.Log = slices.Clone(old.Log[:end])
	r.g = r.replayed(r.Log)
	r.Run(r.g.Resume)
}

// start sends a request, whose reply may be left waiting for a job.
func (r *rig) start(req request) *HeartbeatReply {
	visible := func(topic string) bool { return topic != r.hidden }
	h, err := NewHeartbeat(&req, kind.Client{ID: "client", Host: "/127.0.0.1"}, visible, r.g.limits())
	if err != nil {
		return coordinator.Refused[*response](err)
	}
	reply := new(HeartbeatReply)
	r.Run(func(op *coordinator.Op) { r.g.Begin(op).Heartbeat(h, reply) })
	return reply
}

// expect sends a request and checks the outcome, as outcome words it.
func (r *rig) expect(req request, want string) {
	r.t.Helper()
	if got := r.outcome(r.start(req)); got != want {
		r.t.Fatalf("member %q at epoch %d got %q, want %q", req.MemberID, req.MemberEpoch, got, want)
	}
}

// outcome is an error's name, or the epoch and any assignment: "2", "2 {}" or "2 {a:[0 1]}".
func (r *rig) outcome(reply *HeartbeatReply) string {
	if !reply.Ready() {
		return "waiting"
	}
	resp, err := reply.Wait(context.Background())
	if err != nil {
		return errorName(err)
	}
	if resp.Assignment == nil {
		return fmt.Sprint(resp.MemberEpoch)
	}
	var topics []string
	for _, t := range resp.Assignment.Topics {
		list := fmt.Sprint(t.Partitions)
		if len(t.Partitions) > 9 {
			list = fmt.Sprint(len(t.Partitions))
		}
		topics = append(topics, r.g.env.Image.TopicByID(t.TopicID).Name+":"+list)
	}
	return fmt.Sprintf("%d {%s}", resp.MemberEpoch, strings.Join(topics, " "))
}

func errorName(err error) string {
	if err == nil {
		return ""
	}
	return kerr.TypedErrorForCode(reject.Code(err)).Message
}

func (r *rig) expectState(state string, epoch, targetEpoch int32) {
	r.t.Helper()
	if d := r.g.Describe(); d.State != state || d.Epoch != epoch || d.AssignmentEpoch != targetEpoch {
		r.t.Fatalf("the group is %s at epoch %d with target %d, want %s, %d and %d", d.State, d.Epoch, d.AssignmentEpoch, state, epoch, targetEpoch)
	}
}

func beat(member string, epoch int32) request {
	return request{Version: 1, Group: "g", MemberID: member, MemberEpoch: epoch, RebalanceTimeoutMillis: -1}
}

// join asks for the range assignor, whose results are easy to foresee.
func join(member string, topics ...string) request {
	req := beat(member, 0)
	req.RebalanceTimeoutMillis, req.ServerAssignor = int32(rebalanceTimeout.Milliseconds()), new("range")
	req.SubscribedTopicNames, req.Topics = append([]string{}, topics...), Owned{}
	return req
}

func static(req request, instance string) request {
	req.InstanceID = &instance
	return req
}

func matching(req request, pattern string) request {
	req.SubscribedTopicRegex = &pattern
	return req
}

func subscribing(req request, topics ...string) request {
	req.SubscribedTopicNames = append([]string{}, topics...)
	return req
}

// owning has req report partitions of the topic "a".
func (r *rig) owning(req request, partitions ...int32) request {
	req.Topics = Owned{}
	if len(partitions) > 0 {
		req.Topics = Owned{{TopicID: r.topicID("a"), Partitions: partitions}}
	}
	return req
}

// shared returns a stable group at epoch 3, in which x owns a:[0 1] and y a:[2 3].
func shared(t failer) *rig {
	t.Helper()
	r := newRig(t, atOnce)
	r.grow("a", 4)
	r.expect(join("x", "a"), "2 {a:[0 1 2 3]}")
	r.expect(join("y", "a"), "3 {}")
	r.expect(beat("x", 2), "2 {a:[0 1]}")
	r.expect(r.owning(beat("x", 2), 0, 1), "3")
	r.expect(beat("y", 3), "3 {a:[2 3]}")
	return r
}

// contents returns all that a group stores, and its indexes, in a form that compares.
func contents(g *Group) []string {
	lines := []string{fmt.Sprint("epochs ", g.epoch, g.epochStored, g.target, " classics ", g.classics)}
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	key := g.key(record.KindMember, "")
	for id, m := range g.members.All() {
		add("member %s %x %x %x", id, recordOf(key, m.profile).Value,
			recordOf(key, storedCurrent(m.current)).Value, recordOf(key, storedTarget(m.target)).Value)
	}
	for pattern, r := range g.regexes.All() {
		add("regex %s %d %x", pattern, r.members, recordOf(key, r.matches).Value)
	}
	for instance, m := range g.statics.All() {
		add("static %s %s", instance, m.ID)
	}
	for name, n := range g.votes.All() {
		add("votes %s %d", name, n)
	}
	for name, n := range g.topics.uses.All() {
		add("topic %s %d", name, n)
	}
	var owned uint64 // a sum, since there may be thousands
	for p, n := range g.owners.All() {
		owned += uint64(n) * (binary.BigEndian.Uint64(p.topic[:])<<20 + uint64(p.index) + 1)
	}
	topics := g.topics // a copy, which hash may refresh
	add("owned %d %d, hash %d", g.owners.Len(), owned, topics.hash(g.env.Image))
	slices.Sort(lines)
	return lines
}

func (r *rig) expectContents(what string, got, want []string) {
	r.t.Helper()
	if !slices.Equal(got, want) {
		r.t.Fatalf("%s (-want +got):\n%s", what, cmp.Diff(want, got))
	}
}
