package main

import (
	"context"
	"errors"
	"time"

	"github.com/odradek-mq/odradek/bench/internal/host"
	"github.com/odradek-mq/odradek/bench/internal/traffic"
)

// growthRound is for comparing sizes. A large fleet is synced while it is still being
// made, and a small one only afterwards, so a clean stop puts both on one footing.
func (n topics) growthRound(ctx context.Context, c *cluster, length time.Duration) (sample, error) {
	fleet, began, err := n.create(ctx, c)
	if err != nil {
		return nil, err
	}
	s := sample{createTime: milliseconds(time.Since(began))}
	c.admin.Close()
	if err := c.Stop(); err != nil {
		return nil, err
	}
	s[storeTime], began = milliseconds(time.Since(began)), time.Now()
	if err := c.Start(ctx); err != nil {
		return nil, err
	}
	s[cleanStart] = milliseconds(time.Since(began))
	if err := c.watchIdle(ctx, 2*length, idleRounds*length, s); err != nil {
		return nil, err
	}
	if err := fleet.writeToAll(ctx, c); err != nil {
		return nil, err
	}
	s[restartTime], err = fleet.killAndResume(ctx, c)
	return s, err
}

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
