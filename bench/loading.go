package main

import (
	"context"
	"errors"
	"time"

	"github.com/odradek-mq/odradek/bench/internal/host"
)

// coordinatorPartitions is the default size of either coordinator's topic, on both brokers.
const coordinatorPartitions = 50

// timeLoading restarts the node, and probes the last of the keys in each partition
// of their coordinator's topic until it serves them all.
func timeLoading(ctx context.Context, c *cluster, keys []string, probe func(key int) error) (sample, error) {
	c.admin.Close()
	if err := errors.Join(c.Stop(), host.SyncDisks()); err != nil {
		return nil, err
	}
	var last [coordinatorPartitions]int
	for i, key := range keys {
		last[coordinatorPartition(key)] = i
	}
	var answered time.Time
	steps := []func() error{func() error {
		defer func() { answered = time.Now() }()
		return c.admin.Ping()
	}}
	for _, i := range last {
		steps = append(steps, func() error { return probe(i) })
	}
	began := time.Now()
	if err := c.first.Launch(ctx); err != nil {
		return nil, err
	}
	err := c.persist(ctx, steps...)
	return sample{loadTime: milliseconds(time.Since(answered)), launchTime: milliseconds(time.Since(began))}, err
}

// coordinatorPartition places a group or transactional id that is ASCII, by Java's string hash.
func coordinatorPartition(key string) int {
	var hash int32
	for _, c := range key {
		hash = 31*hash + c
	}
	return int(max(hash%coordinatorPartitions, -(hash % coordinatorPartitions)))
}
