package group

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/classic"
	"github.com/odradek-mq/odradek/internal/coordinator/group/consumer"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/reject"
)

const fleetGroup = "g"

// dialect is how a model client takes part in its group.
type dialect int

const (
	eager       dialect = iota // classic; gives up everything before it joins
	cooperative                // classic; gives up only what its assignment lacks
	modern                     // the consumer protocol
)

type ownedPartition struct {
	topic string
	index int32
}

// fleetClient is a model of a well-behaved consumer. Each step sends one request,
// reads one reply or lets go of partitions, so that anything can happen in between.
type fleetClient struct {
	fleet      *fleet
	dialect    dialect
	instanceID *string
	topics     []string

	id    string
	epoch int32
	// owns is what it consumes. That is from when it reads an assignment until it
	// acts on one that lacks the partition, so it includes what is not in assigned.
	owns, assigned map[ownedPartition]bool

	step     func()
	recovery func() // the next step if the awaited reply is lost; nil if none is awaited
	ready    func() bool
}

// await makes the client's next step the reading of reply.
func await[R any](c *fleetClient, reply *coordinator.Reply[R], recovery func(), read func(R, error)) {
	c.recovery, c.ready = recovery, reply.Ready
	c.step = func() {
		if reply.Ready() {
			c.recovery = nil
			read(reply.Wait(context.Background()))
		}
	}
}

func (c *fleetClient) loseReply() {
	if c.recovery != nil {
		c.step, c.recovery = c.recovery, nil
	}
}

func (c *fleetClient) revoke() {
	maps.DeleteFunc(c.owns, func(p ownedPartition, _ bool) bool { return !c.assigned[p] })
}

func (c *fleetClient) accept(topics map[string][]int32) {
	c.assigned = map[ownedPartition]bool{}
	for topic, indexes := range topics {
		for _, index := range indexes {
			c.assigned[ownedPartition{topic, index}] = true
		}
	}
	maps.Copy(c.owns, c.assigned)
}

func (c *fleetClient) ownedOf(topic string) (indexes []int32) {
	for p := range c.owns {
		if p.topic == topic {
			indexes = append(indexes, p.index)
		}
	}
	slices.Sort(indexes)
	return indexes
}

func (c *fleetClient) joinRequest() *kmsg.JoinGroupRequest {
	subscription := kmsg.ConsumerMemberMetadata{Topics: c.topics}
	if c.dialect == cooperative {
		subscription.Version = 1
		for _, topic := range c.topics {
			subscription.OwnedPartitions = append(subscription.OwnedPartitions,
				kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic, Partitions: c.ownedOf(topic)})
		}
	}
	return &kmsg.JoinGroupRequest{
		Version: 9, Group: fleetGroup, MemberID: c.id, InstanceID: c.instanceID, ProtocolType: "consumer",
		SessionTimeoutMillis: 10_000, RebalanceTimeoutMillis: 60_000,
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "model", Metadata: subscription.AppendTo(nil)}},
	}
}

func (c *fleetClient) join() {
	if c.dialect == eager {
		c.assigned = nil
	}
	c.revoke()
	await(c, c.fleet.join(c.joinRequest()), c.join, func(resp *kmsg.JoinGroupResponse, err error) {
		if err != nil {
			c.proceed(reject.Code(err), nil)
			return
		}
		if resp.ErrorCode == 0 || resp.ErrorCode == kerr.MemberIDRequired.Code {
			c.id, c.epoch = resp.MemberID, resp.Generation
		}
		c.proceed(resp.ErrorCode, func() { c.sync(resp) })
	})
}

func (c *fleetClient) sync(joined *kmsg.JoinGroupResponse) {
	req := &kmsg.SyncGroupRequest{Group: fleetGroup, MemberID: c.id, InstanceID: c.instanceID, Generation: c.epoch, Protocol: joined.Protocol}
	if joined.LeaderID == c.id && !joined.SkipAssignment {
		req.GroupAssignment = c.lead(joined.Members)
	}
	await(c, c.fleet.sync(req), c.join, func(resp *kmsg.SyncGroupResponse, err error) {
		c.fleet.must(err)
		next := c.heartbeat
		if resp.ErrorCode == 0 {
			var assignment kmsg.ConsumerMemberAssignment
			c.fleet.must(assignment.ReadFrom(resp.MemberAssignment))
			topics := map[string][]int32{}
			for _, t := range assignment.Topics {
				topics[t.Topic] = t.Partitions
			}
			if c.accept(topics); len(c.owns) > len(c.assigned) {
				next = c.join
			}
		}
		c.proceed(resp.ErrorCode, next)
	})
}

// lead deals the partitions round the subscribers, but gives to nobody those that
// another member has yet to let go of.
func (c *fleetClient) lead(members []kmsg.JoinGroupResponseMember) (assignments []kmsg.SyncGroupRequestGroupAssignment) {
	subscribers, owners := map[string][]string{}, map[ownedPartition]string{}
	for _, m := range members {
		var subscription kmsg.ConsumerMemberMetadata
		c.fleet.must(subscription.ReadFrom(m.ProtocolMetadata))
		for _, topic := range subscription.Topics {
			subscribers[topic] = append(subscribers[topic], m.MemberID)
		}
		for _, t := range subscription.OwnedPartitions {
			for _, index := range t.Partitions {
				owners[ownedPartition{t.Topic, index}] = m.MemberID
			}
		}
	}
	for _, m := range members {
		var assignment kmsg.ConsumerMemberAssignment
		for _, topic := range slices.Sorted(maps.Keys(subscribers)) {
			dealt := kmsg.ConsumerMemberAssignmentTopic{Topic: topic}
			for index := range c.fleet.state.env.Image.Topic(topic).NumPartitions() {
				owner, owned := owners[ownedPartition{topic, index}]
				if subscribers[topic][int(index)%len(subscribers[topic])] == m.MemberID && (!owned || owner == m.MemberID) {
					dealt.Partitions = append(dealt.Partitions, index)
				}
			}
			assignment.Topics = append(assignment.Topics, dealt)
		}
		assignments = append(assignments, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: assignment.AppendTo(nil)})
	}
	return assignments
}

func (c *fleetClient) heartbeat() { c.proceed(reject.Code(c.fleet.heartbeat(c)), c.heartbeat) }

// proceed chooses the next step of a classic client.
func (c *fleetClient) proceed(code int16, onSuccess func()) {
	c.step = c.join
	switch code {
	case 0:
		c.step = onSuccess
	case kerr.RebalanceInProgress.Code, kerr.MemberIDRequired.Code:
	case kerr.IllegalGeneration.Code:
		c.assigned = nil
	case kerr.UnknownMemberID.Code, kerr.FencedInstanceID.Code: // a reload forgets an id given in mid-rebalance
		c.id, c.assigned = "", nil
	default:
		c.fleet.must(kerr.ErrorForCode(code))
	}
}

func (c *fleetClient) consumerHeartbeat() {
	await(c, c.fleet.consumerHeartbeat(c, c.epoch), c.consumerHeartbeat, func(resp *kmsg.ConsumerGroupHeartbeatResponse, err error) {
		c.step = c.consumerHeartbeat
		switch reject.Code(err) {
		case 0:
			topics := map[string][]int32{}
			for _, t := range resp.Assignment.Topics {
				topics[c.fleet.state.env.Image.TopicByID(t.TopicID).Name] = t.Partitions
			}
			c.epoch = resp.MemberEpoch
			if c.accept(topics); len(c.owns) > len(c.assigned) {
				c.step = func() { c.revoke(); c.consumerHeartbeat() }
			}
		case kerr.UnreleasedInstanceID.Code, kerr.CoordinatorLoadInProgress.Code:
		case kerr.FencedMemberEpoch.Code, kerr.UnknownMemberID.Code:
			c.epoch, c.assigned = 0, nil
			c.revoke()
		default:
			c.fleet.must(err)
		}
	})
}

// fleet is a shard with one group, and the clients that are running.
type fleet struct {
	*shardRig
	fatalf  func(string, ...any)
	clients []*fleetClient
	started int
}

func (f *fleet) must(err error) {
	if err != nil {
		f.fatalf("%v", err)
	}
}

// start adds a client, which is static unless instanceID is empty.
func (f *fleet) start(d dialect, instanceID string, topics ...string) *fleetClient {
	f.started++
	c := &fleetClient{fleet: f, dialect: d, topics: topics, owns: map[ownedPartition]bool{}}
	c.step = c.join
	if d == modern {
		c.id, c.step = fmt.Sprint("modern-", f.started), c.consumerHeartbeat
	}
	if instanceID != "" {
		c.instanceID = &instanceID
	}
	f.clients = append(f.clients, c)
	return c
}

// crash ends a client without a word to the group.
func (f *fleet) crash(c *fleetClient) {
	f.clients = slices.DeleteFunc(f.clients, func(other *fleetClient) bool { return other == c })
}

// stop ends a client as its library would: a static one keeps its place.
func (f *fleet) stop(c *fleetClient) {
	f.crash(c)
	switch {
	case c.dialect == modern && c.instanceID != nil:
		f.consumerHeartbeat(c, -2)
	case c.dialect == modern:
		f.consumerHeartbeat(c, -1)
	case c.instanceID == nil:
		f.leave(kmsg.LeaveGroupRequestMember{MemberID: c.id})
	}
}

func (f *fleet) join(req *kmsg.JoinGroupRequest) *classic.JoinReply {
	reply := new(classic.JoinReply)
	f.Run(func(op *coordinator.Op) { f.state.join(op, kind.Client{ID: "classic"}, req, reply) })
	return reply
}

func (f *fleet) sync(req *kmsg.SyncGroupRequest) *classic.SyncReply {
	reply := new(classic.SyncReply)
	f.Run(func(op *coordinator.Op) { f.state.sync(op, req, reply) })
	return reply
}

func (f *fleet) heartbeat(c *fleetClient) (err error) {
	req := &kmsg.HeartbeatRequest{Group: fleetGroup, MemberID: c.id, InstanceID: c.instanceID, Generation: c.epoch}
	f.Run(func(op *coordinator.Op) { err = f.state.heartbeat(op, req) })
	return err
}

func (f *fleet) leave(leavers ...kmsg.LeaveGroupRequestMember) (outcomes []kmsg.LeaveGroupResponseMember) {
	var err error
	f.Run(func(op *coordinator.Op) { outcomes, err = f.state.leave(op, fleetGroup, leavers) })
	f.must(err)
	return outcomes
}

func (f *fleet) consumerHeartbeat(c *fleetClient, epoch int32) *consumer.HeartbeatReply {
	req := &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: fleetGroup, MemberID: c.id, InstanceID: c.instanceID, MemberEpoch: epoch,
		RebalanceTimeoutMillis: 60_000, SubscribedTopicNames: c.topics, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	for _, topic := range c.topics {
		if indexes := c.ownedOf(topic); len(indexes) > 0 {
			req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: f.state.env.Image.Topic(topic).ID, Partitions: indexes})
		}
	}
	h, err := consumer.NewHeartbeat(req, kind.Client{ID: "modern"}, func(string) bool { return true }, &f.state.env.Settings.Groups.Consumer)
	f.must(err)
	reply := new(consumer.HeartbeatReply)
	f.Run(func(op *coordinator.Op) { f.state.consumerHeartbeat(op, fleetGroup, h, reply) })
	return reply
}
