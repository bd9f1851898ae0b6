package main

import (
	"context"
	"errors"
	"time"

	"github.com/odradek-mq/odradek/bench/internal/host"
	"github.com/odradek-mq/odradek/bench/internal/traffic"
)

// connections is a number of them.
type connections int

// round opens them one after another, asks a question on each, and leaves them idle.
func (n connections) round(ctx context.Context, c *cluster, length time.Duration) (sample, error) {
	if err := c.Start(ctx); err != nil {
		return nil, err
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	began := time.Now()
	for range n {
		if err := traffic.NewConn(ctx, c.first.Addr).Ping(); err != nil {
			return nil, err
		}
	}
	s := sample{connectTime: milliseconds(time.Since(began))}
	return s, c.weighIdle(ctx, length, s)
}

// groups is a number of them.
type groups int

// round gives each a member that commits an offset, and then restarts the node.
func (n groups) round(ctx context.Context, c *cluster, length time.Duration) (sample, error) {
	if err := c.Start(ctx); err != nil {
		return nil, err
	}
	topic, err := c.lastingTopic(ctx, 1)
	if err != nil {
		return nil, err
	}
	names := make([]string, n)
	steps := []func() error{func() error { return c.admin.FindCoordinator(traffic.GroupCoordinator, names[0]) }}
	for i := range names {
		names[i] = c.newName()
		steps = append(steps, func() error {
			member := traffic.NewMember(c.admin, names[i], topic)
			if _, err := member.Step(); err != nil {
				return err
			}
			return member.Committer().Commit(int64(i))
		})
	}
	began := time.Now()
	if err := c.persist(ctx, steps...); err != nil {
		return nil, err
	}
	s := sample{joinTime: milliseconds(time.Since(began))}
	if err := c.weighIdle(ctx, length, s); err != nil {
		return nil, err
	}
	loading, err := timeLoading(ctx, c, names, func(i int) error { return c.admin.CheckCommitted(names[i], topic, int64(i)) })
	s[launchTime] = loading[launchTime]
	return s, err
}

// storedRound writes all of the flood's bytes, stops cleanly, and times a start until
// every partition answers with all its records.
func (f flood) storedRound(ctx context.Context, c *cluster, length time.Duration) (sample, error) {
	if err := c.Start(ctx); err != nil {
		return nil, err
	}
	w, err := f.write(ctx, c, time.Hour)
	if err != nil {
		return nil, err
	}
	c.admin.Close()
	if err := errors.Join(c.Stop(), host.SyncDisks()); err != nil {
		return nil, err
	}
	began := time.Now()
	if err := c.first.Launch(ctx); err != nil {
		return nil, err
	}
	if err := c.persist(ctx, func() error { return c.verify(w.topic, w.producers...) }); err != nil {
		return nil, err
	}
	s := sample{cleanStart: milliseconds(time.Since(began))}
	return s, c.weighIdle(ctx, length, s)
}

// weighIdle adds the first node's memory to s, after leaving it alone for a while.
func (c *cluster) weighIdle(ctx context.Context, length time.Duration, s sample) (err error) {
	if err = pause(ctx, length); err == nil {
		s[idleMemory], err = host.ResidentMiB(c.first.PID())
	}
	return err
}
