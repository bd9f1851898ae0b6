package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/odradek-mq/odradek/bench/internal/host"
	"github.com/odradek-mq/odradek/bench/internal/traffic"
)

const (
	committingGroups = 12

	// A million offsets.
	storedGroups    = 10_000
	offsetsPerGroup = 100
)

// commitsRound has the only member of each of a dozen groups commit one offset
// at a time, as fast as the broker acknowledges.
func commitsRound(ctx context.Context, c *cluster, length time.Duration) (sample, error) {
	topic, err := c.lastingTopic(ctx, 1)
	if err != nil {
		return nil, err
	}
	var (
		names   [committingGroups]string
		members [committingGroups]*traffic.Member
		commits [committingGroups]int64
	)
	group, ctx := errgroup.WithContext(ctx)
	for i := range members {
		conn := traffic.NewConn(ctx, c.first.Addr)
		defer conn.Close()
		names[i] = c.newName()
		members[i] = traffic.NewMember(conn, names[i], topic)
		if err := joinAlone(ctx, c, names[i], topic, members[i]); err != nil {
			return nil, err
		}
	}
	took, err := c.measure(func() error {
		end := time.Now().Add(length)
		for i, member := range members {
			group.Go(func() error {
				committer, offset := member.Committer(), int64(0)
				for time.Until(end) > 0 {
					offset++
					if err := committer.Commit(offset); err != nil {
						return err
					}
				}
				commits[i] = offset
				return member.Leave()
			})
		}
		return group.Wait()
	})
	if err != nil {
		return nil, err
	}
	var total float64
	for i, name := range names {
		total += float64(commits[i])
		err = errors.Join(err, c.admin.CheckCommitted(name, topic, commits[i]))
	}
	s := sample{requestCPU: took.cpu.Seconds() * 1e6 / total, requestRate: total / took.wall.Seconds()}
	return s, errors.Join(err, host.SyncDisks())
}

// joinAlone returns once the first member of a new group has confirmed its partitions.
func joinAlone(ctx context.Context, c *cluster, group string, topic traffic.Topic, member *traffic.Member) error {
	if err := c.awaitCoordinator(ctx, c.admin, group, topic); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	for {
		changed, err := member.Step()
		if err != nil || !changed && len(member.Owned()) > 0 {
			return err
		}
		if err := pause(ctx, heartbeatInterval); err != nil {
			return fmt.Errorf("wait for the assignment of group %s: %w", group, err)
		}
	}
}

// offsetsRound times how long a restarted broker takes to serve a million
// committed offsets. The stop is clean, so that no log needs recovery.
func offsetsRound(ctx context.Context, c *cluster, _ time.Duration) (sample, error) {
	if err := c.Start(ctx); err != nil {
		return nil, err
	}
	topic, err := c.lastingTopic(ctx, offsetsPerGroup)
	if err != nil {
		return nil, err
	}
	// Each group's offsets are its place in names.
	names := make([]string, storedGroups)
	steps := []func() error{func() error { return c.admin.FindCoordinator(traffic.GroupCoordinator, names[0]) }}
	for i := range names {
		names[i] = c.newName()
		steps = append(steps, func() error { return traffic.NewCommitter(c.admin, names[i], topic).Commit(int64(i)) })
	}
	if err := c.persist(ctx, steps...); err != nil {
		return nil, err
	}

	s, err := timeLoading(ctx, c, names, func(i int) error {
		return c.admin.CheckCommitted(names[i], topic.Only(offsetsPerGroup-1), int64(i))
	})
	// The probes stand for all groups only if none is late, so nothing is retried here.
	for i := 0; i < len(names) && err == nil; i++ {
		err = c.admin.CheckCommitted(names[i], topic, int64(i))
	}
	return s, err
}
