// Package classic is the state machine of one group in the classic protocol, in
// which the members compute the assignment and the coordinator only gathers them:
//
//	Empty -> PreparingRebalance -> CompletingRebalance -> Stable
//	           (JoinGroup)            (SyncGroup)
//
// A change of members or of their metadata leads back to PreparingRebalance, and
// from there to Empty if nobody is left. Only Stable and Empty are written to the
// log, so a reloaded group is as its last rebalance left it. Metadata and
// assignments are opaque, but for the topics that a consumer subscribes to.
//
// The package reaches time, timers and the log only through a [coordinator.Op],
// and knows nothing of other groups or of offsets. A Group belongs to its shard
// and is not safe for concurrent use. It copies what it keeps of a request, and
// never changes those bytes, so replies may share them.
package classic

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
)

// State is where a group is in its cycle, spelled as in the protocol.
type State string

// The states of a group.
const (
	Empty      State = "Empty"
	Preparing  State = "PreparingRebalance"  // the members are joining
	Completing State = "CompletingRebalance" // the leader is assigning
	Stable     State = "Stable"
)

// Group is one classic group.
type Group struct {
	id  string
	env *kind.Env

	state      State
	stateMs    int64 // when it entered the state, or record.NoTime
	generation int32

	protocolType string // "" until the first member joins

	// These were settled when the generation began.
	protocol string
	leader   *member         // may be nil while Preparing, and is while Empty
	topics   map[string]bool // that the members subscribe to; nil if unknown

	members   coordinator.Map[string, *member]
	instances coordinator.Map[string, *member]  // the static ones, by instance id
	pending   coordinator.Map[string, struct{}] // ids handed out and not yet joined with
	arrivals  uint64                            // how many members there have ever been

	// These sum over the members, so that no request has to visit them all.
	supporters coordinator.Map[string, int] // for each protocol; some protocol has all
	joined     int                          // with a parked JoinGroup; 0 unless Preparing
	unsynced   int                          // that owe a SyncGroup; 0 while Preparing

	delay *initialDelay // set while a group that was Empty waits for more members
}

// New returns an empty group that is not yet in the log.
func New(env *kind.Env, id string) *Group {
	return &Group{id: id, env: env, state: Empty, stateMs: record.NoTime}
}

// ID implements kind.Group.
func (g *Group) ID() string { return g.id }

// State returns the group's state.
func (g *Group) State() State { return g.state }

// Generation returns the number of rebalances that the group has been through.
func (g *Group) Generation() int32 { return g.generation }

// ProtocolType returns what kind of client the members are or last were, such as
// ConsumerProtocolType. It is "" for a group that has only ever held offsets.
func (g *Group) ProtocolType() string { return g.protocolType }

// Protocol returns the protocol that was chosen for the generation. A member
// that has joined since may lack it.
func (g *Group) Protocol() string { return g.protocol }

// Len returns the number of members.
func (g *Group) Len() int { return g.members.Len() }

// Members returns the members, oldest first. Their slices must not be changed.
func (g *Group) Members() []Member {
	list := make([]Member, 0, g.members.Len())
	for _, m := range g.byAge() {
		list = append(list, m.Member)
	}
	return list
}

// Dissolve ends a group that changes protocol. It tells those who wait to join
// again, and stops every timer of the id. The Group is then of no use.
func (g *Group) Dissolve(op *coordinator.Op) {
	for _, m := range g.byAge() {
		g.drop(op, m, kerr.RebalanceInProgress)
	}
	op.CancelAll(g.id)
}

// byAge returns the members in the order of their arrival, which is the order
// of every list of them and settles every tie.
func (g *Group) byAge() []*member {
	list := make([]*member, 0, g.members.Len())
	for _, m := range g.members.All() {
		list = append(list, m)
	}
	slices.SortFunc(list, func(a, b *member) int { return cmp.Compare(a.arrival, b.arrival) })
	return list
}

func (g *Group) settings() *config.ClassicGroups { return &g.env.Settings.Groups.Classic }

func (g *Group) enter(op *coordinator.Op, state State) {
	g.state, g.stateMs = state, op.Now().UnixMilli()
}

// The kinds of timer.
const (
	sessionTimer = "session" // for each member and each pending id
	joinTimer    = "join"    // ends Preparing
	syncTimer    = "sync"    // removes those that owe a SyncGroup
	storeTimer   = "store"   // writes that the group is Empty, after a refusal
)

func (g *Group) timer(what, memberID string) coordinator.TimerKey {
	return coordinator.TimerKey{Owner: g.id, Kind: what, Name: memberID}
}
