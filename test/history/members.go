package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	seats = 3
	// beatsPerSession is how many heartbeats and commits a member sends in a session.
	beatsPerSession = 8
)

// Protocol is a way to be a member of a group.
type Protocol string

// Kafka's two protocols, by their names in group.protocol.
const (
	Classic  Protocol = "classic"
	Consumer Protocol = "consumer"
)

// GroupOptions describe a group whose members share the partitions of Options.Topic.
type GroupOptions struct {
	Seed uint64 // fixes how each member means to behave
	// Protocols are those that a new member picks from. With both, the group migrates back and forth.
	Protocols []Protocol
	// Session is every member's. The brokers have to allow it, and set it for the consumer protocol.
	Session time.Duration
}

// group is the part of a workload in which members come and go. It speaks the protocols
// itself, since a client library would not let a member outstay its session.
type group struct {
	*Workload
	GroupOptions
	name string

	// Under the Workload's lock.
	clock    int64   // orders what members do
	vouched  []int64 // by partition, when the last accepted commit was sent
	setbacks [seats]error
}

func openGroup(w *Workload) (part, error) {
	g := &group{Workload: w, GroupOptions: *w.opts.Group, name: w.opts.Topic + "-members", vouched: make([]int64, w.opts.Partitions)}
	for seat := range seats {
		client, err := w.newClient()
		if err != nil {
			return nil, err
		}
		w.senders.start(func(ctx context.Context) { g.fill(ctx, seat, client) })
	}
	return g, nil
}

func (g *group) watch() (stuck func() []string) {
	since := g.clock
	return func() (stuck []string) {
		for partition, at := range g.vouched {
			if at <= since {
				stuck = append(stuck, fmt.Sprintf("the owner of partition %d in %s (last errors: %v)", partition, g.name, g.setbacks))
			}
		}
		return stuck
	}
}

// audit has nothing to read: the tenures are all there is to know.
func (*group) audit(context.Context) error { return nil }

// fill keeps a seat taken, by one member after another.
func (g *group) fill(ctx context.Context, seat int, client *kgo.Client) {
	r := rand.New(rand.NewPCG(g.Seed, uint64(seat)))
	var static *string
	if seat == 0 {
		static = new("static")
	}
	protocol := g.Protocols[r.IntN(len(g.Protocols))]
	for life := 0; pause(ctx, retryPause); life++ {
		m := &member{group: g, seat: seat, client: client, name: fmt.Sprintf("member-%d-%d", seat, life), instance: static, owned: map[int32]int{}}
		// An instance that changed its protocol would have to wait for its old self.
		if static == nil {
			protocol = g.Protocols[r.IntN(len(g.Protocols))]
		}
		m.membership = &classicMembership{member: m}
		if protocol == Consumer {
			m.id, m.membership = m.name, &consumerMembership{member: m}
		}
		m.live(ctx, r)
	}
}

// membership is a member's side of one protocol.
type membership interface {
	// beat joins the group if need be, and keeps up with its changes.
	beat(context.Context) error
	leave(context.Context) error
}

// member is one life of a consumer. It reads nothing, and commits to learn whether the
// group still counts it as the owner of what it was given.
type member struct {
	*group
	membership
	seat     int
	client   *kgo.Client
	name     string
	instance *string

	coordinator *kgo.Broker // nil until found
	id          string
	epoch       int32
	owned       map[int32]int // each partition's place among the history's tenures
}

// live ends by leaving or by vanishing. On the way, a member may stand still for longer
// than its session, and then go on as if nothing had happened.
func (m *member) live(ctx context.Context, r *rand.Rand) {
	const sessionsPerLife, onceIn = 6, 3
	beats := beatsPerSession + r.IntN(sessionsPerLife*beatsPerSession)
	freezes, vanishes := r.IntN(onceIn*beats), r.IntN(onceIn) == 0
	for i := range beats {
		m.note(m.beat(ctx))
		if i == freezes && !pause(ctx, 3*m.Session/2) {
			return
		}
		m.note(m.commit(ctx))
		if !pause(ctx, m.Session/beatsPerSession) {
			return
		}
	}
	if !vanishes && m.id != "" {
		m.note(m.leave(ctx))
	}
}

// ofMembership are the errors by which a group tells a member where it stands.
var ofMembership = []*kerr.Error{
	kerr.MemberIDRequired, kerr.RebalanceInProgress, kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.GroupIDNotFound,
	kerr.FencedInstanceID, kerr.UnreleasedInstanceID, kerr.FencedMemberEpoch, kerr.StaleMemberEpoch,
}

func (m *member) note(err error) {
	if err == nil {
		return
	}
	m.record(func(*History) { m.setbacks[m.seat] = err })
	switch code, _ := errors.AsType[*kerr.Error](err); {
	case code == nil || code.Retriable:
		m.coordinator = nil
	case !slices.Contains(ofMembership, code):
		m.recordError(fmt.Errorf("%s of %s: %w", m.name, m.group.name, err))
	}
}

// Request sends a request to the group's coordinator, once.
func (m *member) Request(ctx context.Context, req kmsg.Request) (_ kmsg.Response, err error) {
	if m.coordinator == nil {
		if m.coordinator, err = findCoordinator(ctx, m.client, m.group.name); err != nil {
			return nil, err
		}
	}
	return m.coordinator.Request(ctx, req)
}

// own makes some partitions all that the member has.
func (m *member) own(partitions ...int32) {
	maps.DeleteFunc(m.owned, func(partition int32, _ int) bool { return !slices.Contains(partitions, partition) })
	m.record(func(h *History) {
		for _, partition := range partitions {
			if _, ok := m.owned[partition]; !ok {
				m.clock++
				m.owned[partition] = len(h.Tenures)
				h.Tenures = append(h.Tenures, Tenure{Member: m.name, Partition: partition, Epoch: m.epoch, From: m.clock})
			}
		}
	})
}

func (m *member) commit(ctx context.Context) error {
	if len(m.owned) == 0 {
		return nil
	}
	var sent int64
	m.record(func(*History) { m.clock++; sent = m.clock })
	req := m.offsetCommit(m.group.name, sent, slices.Sorted(maps.Keys(m.owned))...)
	req.MemberID, req.InstanceID, req.Generation = m.id, m.instance, m.epoch
	resp, err := req.RequestWith(ctx, m)
	if err != nil {
		return err
	}
	m.record(func(h *History) {
		for _, p := range resp.Topics[0].Partitions {
			if err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode)); p.ErrorCode == 0 {
				h.Tenures[m.owned[p.Partition]].Until, m.vouched[p.Partition] = sent, max(sent, m.vouched[p.Partition])
			}
		}
	})
	return err
}
