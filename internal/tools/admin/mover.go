package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/tools/plan"
)

const (
	// maxFlights bounds the partitions that are being copied at once, and so the throttle's lists.
	maxFlights = 100
	// settleTime is how long brokers may disagree on whether a move has begun or ended.
	settleTime = 3 * time.Second
	// stallTime is how long copying may gain nothing before that is worth saying.
	stallTime = 20 * time.Second
)

// errMovedElsewhere says that somebody else has cancelled or replaced a move.
var errMovedElsewhere = errors.New("its move was cancelled or replaced from elsewhere")

// Progress is how far some moves have come.
type Progress struct {
	Done, Total   int
	Copied, Bytes int64
	// Blockers says what holds them up.
	Blockers []string
}

// Move carries a plan out, a part at a time, and has the preferred replicas lead. throttle is
// the bytes a second that each node may receive, or 0 for any number.
//
// It waits for as long as something is in the way. If ctx ends or a move is refused, it cancels
// those that are under way, and what has been moved stays. Either way it removes the throttle,
// unless others have begun moves in place of these.
func (c *Client) Move(ctx context.Context, moves []plan.Move, throttle int64, report func(Progress)) error {
	t, err := c.readThrottle(ctx)
	if err != nil {
		return err
	}
	m := &mover{client: c, throttle: t, rate: throttle, waiting: moves, flights: map[PartitionID]*flight{}}
	err = m.run(ctx, report)
	ctx = context.WithoutCancel(ctx)
	if errors.Is(err, errMovedElsewhere) && m.yield(ctx) {
		return errors.Join(err, c.cancel(ctx, m.flying()))
	}
	err = errors.Join(err, c.cancel(ctx, m.flying()), t.refresh(ctx), t.remove(ctx))
	if err == nil {
		_, err = c.Elect(ctx, m.landed, false) // a replica that cannot lead yet gets its turn later
	}
	return err
}

// AwaitMoves returns once no partition is being moved, and changes nothing.
func (c *Client) AwaitMoves(ctx context.Context, report func(Progress)) error {
	var meter meter
	for total := 0; ; {
		moves, err := c.Moves(ctx)
		if err != nil && !isPassing(err) {
			return err
		}
		p := Progress{Total: total, Blockers: []string{noAnswer(err)}}
		if err == nil {
			if len(moves) == 0 {
				return nil
			}
			total = max(total, len(moves))
			p = meter.measure(moves, time.Now())
			p.Done, p.Total = total-len(moves), total
		}
		if report(p); !pause(ctx) {
			return context.Cause(ctx)
		}
	}
}

// lookAtMoves returns the topics that are being moved, and some others.
func (c *Client) lookAtMoves(ctx context.Context, others []plan.Move) (*Cluster, error) {
	moving, err := c.reassignments(ctx, c.kgo)
	if err != nil {
		return nil, err
	}
	topics := map[string]bool{}
	for id := range moving {
		topics[id.Topic] = true
	}
	for _, m := range others {
		topics[m.Topic] = true
	}
	if len(topics) == 0 {
		return new(Cluster), nil
	}
	return c.look(ctx, moving, slices.Sorted(maps.Keys(topics)))
}

// isPassing reports whether an error may be that of a node which is restarting.
func isPassing(err error) bool {
	_, coded := errors.AsType[*kerr.Error](err)
	return !IsDenied(err) && !errors.Is(err, errMovedElsewhere) && !errors.Is(err, context.Canceled) && (!coded || kerr.IsRetriable(err))
}

func noAnswer(err error) string { return fmt.Sprintf("the cluster does not answer: %v", err) }

// flight is a move that the cluster has been asked for, or is about to be.
type flight struct {
	plan.Move
	accepted bool
	// seen is when it was accepted, or last found under way.
	seen time.Time
}

type mover struct {
	client   *Client
	throttle *throttle
	rate     int64

	waiting     []plan.Move
	flights     map[PartitionID]*flight
	landed      []PartitionID
	landedBytes int64
	meter       meter
}

func (m *mover) flying() (moves []plan.Move) {
	for _, f := range m.flights {
		moves = append(moves, f.Move)
	}
	return moves
}

// yield drops the flights that others have replaced, and reports whether others are moving anything.
func (m *mover) yield(ctx context.Context) (others bool) {
	moving, _ := m.client.reassignments(ctx, m.client.kgo) // without an answer, all are taken for ours
	for id, p := range moving {
		if f := m.flights[id]; f == nil || !slices.Equal(p.Target(), f.To) {
			delete(m.flights, id)
			others = true
		}
	}
	return others
}

func (m *mover) run(ctx context.Context, report func(Progress)) error {
	for total := len(m.waiting); ; {
		// A request that was cut short could take effect after the cancellation.
		err := m.launch(context.WithoutCancel(ctx))
		var p Progress
		if err == nil {
			p, err = m.check(ctx)
		}
		if err != nil && !isPassing(err) {
			return err
		} else if err != nil {
			p.Blockers = []string{noAnswer(err)}
		}
		p.Done, p.Total, p.Copied, p.Bytes = len(m.landed), total, p.Copied+m.landedBytes, p.Bytes+m.landedBytes
		for _, move := range m.waiting {
			p.Bytes += move.Bytes
		}
		if report(p); p.Done == total {
			return nil
		}
		if !pause(ctx) {
			return context.Cause(ctx)
		}
	}
}

// launch starts as many moves as there is room for. It may be repeated after an error.
func (m *mover) launch(ctx context.Context) error {
	copying := 0
	for _, f := range m.flights {
		copying += min(len(f.Added()), 1)
	}
	for len(m.waiting) > 0 && copying < maxFlights && len(m.flights) < maxNamed {
		next := m.waiting[0]
		m.flights[idOf(next)], m.waiting, copying = &flight{Move: next}, m.waiting[1:], copying+min(len(next.Added()), 1)
	}
	var fresh []plan.Move
	for _, f := range m.flights {
		if !f.accepted {
			fresh = append(fresh, f.Move)
		}
	}
	if m.rate > 0 && copying > 0 {
		if err := m.throttle.cover(ctx, m.flying()); err != nil {
			return err
		}
		// While any move is under way the rate stays, so that it can be changed from elsewhere.
		if len(fresh) == len(m.flights) || !m.throttle.rated {
			if err := m.throttle.setRate(ctx, m.rate); err != nil {
				return err
			}
		}
	}
	if err := m.client.reassign(ctx, fresh); err != nil {
		return err
	}
	for _, move := range fresh {
		*m.flights[idOf(move)] = flight{Move: move, accepted: true, seen: time.Now()}
	}
	return nil
}

// check lands the moves that have ended, and measures the others.
func (m *mover) check(ctx context.Context) (Progress, error) {
	now := time.Now()
	cluster, err := m.client.lookAtMoves(ctx, m.flying())
	if err != nil {
		return Progress{}, err
	}
	found := map[PartitionID]Partition{}
	for _, p := range cluster.Partitions {
		found[p.PartitionID] = p
	}
	for id, f := range m.flights {
		p, exists := found[id]
		switch onCourse := slices.Equal(p.Target(), f.To); {
		case onCourse && p.Moving():
			f.seen = time.Now()
		case onCourse, !exists:
			delete(m.flights, id)
			m.landed, m.landedBytes = append(m.landed, id), m.landedBytes+f.Bytes
		case now.Sub(f.seen) > settleTime:
			delete(m.flights, id)
			return Progress{}, fmt.Errorf("partition %v: %w", id, errMovedElsewhere)
		}
	}
	ours := slices.DeleteFunc(cluster.Moves(), func(s MoveState) bool { return m.flights[idOf(s.Move)] == nil })
	return m.meter.measure(ours, now), nil
}

// meter notices when moves gain nothing on what is being written.
type meter struct {
	moves int
	left  int64 // bytes, at their fewest since the moves last changed
	since time.Time
}

// measure leaves Done and Total to its caller.
func (m *meter) measure(moves []MoveState, now time.Time) (p Progress) {
	blocked := map[string][]PartitionID{}
	for _, move := range moves {
		p.Copied, p.Bytes = p.Copied+move.Copied, p.Bytes+move.Bytes
		if move.Blocker != "" {
			blocked[move.Blocker] = append(blocked[move.Blocker], idOf(move.Move))
		}
	}
	for _, cause := range slices.Sorted(maps.Keys(blocked)) {
		p.Blockers = append(p.Blockers, fmt.Sprintf("%s, which holds up %s", cause, Some(blocked[cause])))
	}
	switch left := p.Bytes - p.Copied; {
	case len(moves) != m.moves || left < m.left || len(blocked) > 0 || len(moves) == 0:
		*m = meter{len(moves), left, now}
	case now.Sub(m.since) > stallTime:
		p.Blockers = append(p.Blockers, `copying gains nothing on what is being written; raise the throttle with "odradek cluster moves --throttle"`)
	}
	return p
}
