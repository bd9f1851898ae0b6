package classic

import (
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
)

// Member is what a member has told its group, and what it was given.
type Member struct {
	ID               string
	InstanceID       *string // set for a static member
	Client           kind.Client
	SessionTimeout   time.Duration
	RebalanceTimeout time.Duration
	Protocols        []record.Protocol // in its order of preference, each name once
	Assignment       []byte
}

// member adds to Member what the log does not hold. Each has a session timer or
// a parked reply, whose answer sets one, so none can stay without a sign of life.
type member struct {
	Member
	arrival uint64

	join     *JoinReply // parked only while Preparing
	sync     *SyncReply // parked only while Completing
	newcomer bool       // it has not been part of a generation
	owesSync bool

	expire func(*coordinator.Op) // kept, so that a heartbeat allocates no closure
}

// NewMemberID returns a unique id that begins, as in Kafka, with the instance id
// or else the client's id. Consumers sort by it when they assign.
func NewMemberID(env *kind.Env, client kind.Client, instanceID *string) string {
	prefix := client.ID
	if instanceID != nil {
		prefix = *instanceID
	}
	suffix := "-" + env.NewUUID()
	// A client has to send the id back unchanged, so it must be valid text that fits a string.
	return strings.ToValidUTF8(prefix[:min(len(prefix), record.MaxStringBytes-len(suffix))], "") + suffix
}

// identify returns the member that a request speaks for. A static member's old
// id is fenced as soon as the instance has joined again.
func (g *Group) identify(memberID string, instanceID *string) (*member, *kerr.Error) {
	m, ok := g.members.Get(memberID)
	if instanceID != nil {
		m, ok = g.instances.Get(*instanceID)
	}
	switch {
	case !ok:
		return nil, kerr.UnknownMemberID
	case m.ID != memberID:
		return nil, kerr.FencedInstanceID
	}
	return m, nil
}

// identifyIn is identify for a request that has to be of the present generation.
func (g *Group) identifyIn(generation int32, memberID string, instanceID *string) (*member, *kerr.Error) {
	m, err := g.identify(memberID, instanceID)
	if err == nil && generation != g.generation {
		return nil, kerr.IllegalGeneration
	}
	return m, err
}

func (g *Group) add(told Member) *member {
	g.arrivals++
	m := &member{Member: told, arrival: g.arrivals}
	m.expire = func(op *coordinator.Op) { g.expireSession(op, m) }
	g.index(m)
	return m
}

// update replaces what a member has told the group.
func (g *Group) update(m *member, told Member) {
	g.unindex(m)
	m.Member = told
	g.index(m)
}

func (g *Group) index(m *member) {
	g.members.Set(m.ID, m)
	if m.InstanceID != nil {
		g.instances.Set(*m.InstanceID, m)
	}
	g.countSupport(m.Protocols, +1)
}

func (g *Group) unindex(m *member) {
	g.members.Delete(m.ID)
	if m.InstanceID != nil {
		g.instances.Delete(*m.InstanceID)
	}
	g.countSupport(m.Protocols, -1)
}

// drop removes a member, and answers what it has parked with err. The caller
// sees to the rebalance that follows.
func (g *Group) drop(op *coordinator.Op, m *member, err *kerr.Error) {
	g.answerJoin(op, m, RefusedJoin(err, ""))
	m.answerSync(op, RefusedSync(err))
	g.settleSync(op, m)
	op.Cancel(g.timer(sessionTimer, m.ID))
	g.unindex(m)
	if g.leader == m {
		g.leader = nil
	}
}

func (g *Group) dropPending(op *coordinator.Op, id string) {
	g.pending.Delete(id)
	op.Cancel(g.timer(sessionTimer, id))
}

func (g *Group) isPending(id string) bool {
	_, ok := g.pending.Get(id)
	return ok
}
