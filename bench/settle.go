package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/odradek-mq/odradek/bench/internal/host"
	"github.com/odradek-mq/odradek/bench/internal/traffic"
)

const (
	settlingMembers    = 200
	settlingPartitions = 2000

	// heartbeatInterval is short so that a broker's work decides the time. With
	// the default, any broker takes two or three intervals of 5 s.
	heartbeatInterval = 10 * time.Millisecond
	settleTimeout     = time.Minute
)

// A member speaks one of the two group protocols.
type member interface {
	Step() (changed bool, err error)
	Owned() []int32
	Leave() error
}

// A protocol makes members.
type protocol func(conn *traffic.Conn, group string, topic traffic.Topic) member

func consumerProtocol(conn *traffic.Conn, group string, topic traffic.Topic) member {
	return traffic.NewMember(conn, group, topic)
}

func classicProtocol(conn *traffic.Conn, group string, topic traffic.Topic) member {
	return traffic.NewClassicMember(conn, group, topic)
}

// settleRound forms one new group after another, and gives their median time.
func (p protocol) settleRound(ctx context.Context, c *cluster, length time.Duration) (sample, error) {
	topic, err := c.lastingTopic(ctx, settlingPartitions)
	if err != nil {
		return nil, err
	}
	var times []float64
	for end := time.Now().Add(length); time.Until(end) > 0; {
		took, err := p.settle(ctx, c, topic)
		if err != nil {
			return nil, err
		}
		times = append(times, milliseconds(took))
	}
	return sample{settleTime: median(times)}, host.SyncDisks()
}

// settle has all members, already connected, join at once, and returns the time
// until each owns an equal share.
func (p protocol) settle(ctx context.Context, c *cluster, topic traffic.Topic) (time.Duration, error) {
	name := c.newName()
	ctx, cancel := context.WithTimeoutCause(ctx, settleTimeout, fmt.Errorf("group %s has not settled in %v", name, settleTimeout))
	defer cancel()
	// A member that fails closes the connections of all.
	group, ctx := errgroup.WithContext(ctx)
	members := make([]member, settlingMembers)
	for i := range members {
		conn := traffic.NewConn(ctx, c.first.Addr)
		defer conn.Close()
		if err := c.awaitCoordinator(ctx, conn, name, topic); err != nil {
			return 0, err
		}
		members[i] = p(conn, name, topic)
	}

	owners := newOwnership(settlingMembers, settlingPartitions)
	var stepping sync.WaitGroup
	stepping.Add(len(members))
	began := time.Now()
	for i, m := range members {
		group.Go(func() error {
			err := takePart(m, i, owners)
			if stepping.Done(); err != nil {
				return err
			}
			// A step that is still under way must not meet the rebalance that leaving starts.
			stepping.Wait()
			return m.Leave()
		})
	}
	err := group.Wait()
	return owners.settledAt.Sub(began), err
}

// takePart steps a member until its group has settled.
func takePart(m member, index int, owners *ownership) error {
	for {
		changed, err := m.Step()
		if err != nil {
			return err
		}
		wait := heartbeatInterval
		if changed {
			if err := owners.update(index, m.Owned()); err != nil {
				return err
			}
			wait = 0
		}
		select {
		case <-owners.settled:
			return nil
		case <-time.After(wait):
		}
	}
}

var errTwoOwners = errors.New("a partition has two owners")

// ownership is who has which partitions, as the members themselves see it.
type ownership struct {
	settled   chan struct{} // closed when every member first has an equal share
	settledAt time.Time     // read only after that

	mu        sync.Mutex
	owned     [][]int32 // by member
	taken     []bool    // by partition
	withShare int       // members
}

func newOwnership(members, partitions int) *ownership {
	return &ownership{settled: make(chan struct{}), owned: make([][]int32, members), taken: make([]bool, partitions)}
}

func (o *ownership) update(member int, partitions []int32) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, p := range o.owned[member] {
		o.taken[p] = false
	}
	for _, p := range partitions {
		if o.taken[p] {
			return fmt.Errorf("%w: %d", errTwoOwners, p)
		}
		o.taken[p] = true
	}
	share := len(o.taken) / len(o.owned)
	if len(o.owned[member]) == share {
		o.withShare--
	}
	if o.owned[member] = partitions; len(partitions) == share {
		o.withShare++
	}
	if o.withShare == len(o.owned) && o.settledAt.IsZero() {
		o.settledAt = time.Now()
		close(o.settled)
	}
	return nil
}
