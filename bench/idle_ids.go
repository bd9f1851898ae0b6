package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/odradek-mq/odradek/bench/internal/traffic"
	"github.com/odradek-mq/odradek/internal/ids"
)

const (
	idleIDs          = 1_000_000
	registeringConns = 32
	idsPerDescribe   = 1000

	// registerPause is the wait for a coordinator that is loading, or out of producer ids.
	registerPause   = time.Millisecond
	registerTimeout = 30 * time.Minute
)

// idleIDsRound weighs a broker that holds a million transactional ids, when they
// are new and after a restart. The stop is clean, so that no log needs recovery.
func idleIDsRound(ctx context.Context, c *cluster, length time.Duration) (sample, error) {
	if err := c.Start(ctx); err != nil {
		return nil, err
	}
	names := make([]string, idleIDs)
	for i := range names {
		names[i] = fmt.Sprintf("bench-exactly-once-sink-%08d", i) // 32 bytes
	}
	producers, err := register(ctx, c, names)
	if err != nil {
		return nil, err
	}
	fresh := sample{}
	if err := c.weighIdle(ctx, idleRounds*length, fresh); err != nil {
		return nil, err
	}
	check := func(from, to int) error { return c.admin.CheckProducers(names[from:to], producers[from:to]) }
	s, err := timeLoading(ctx, c, names, func(i int) error { return check(i, i+1) })
	if err != nil {
		return nil, err
	}
	err = c.weighIdle(ctx, idleRounds*length, s)
	s[idleMemory], s[reloadedMemory] = fresh[idleMemory], s[idleMemory]

	// The probes stand for all ids only if none is late, so nothing is retried here.
	for i := 0; i < len(names) && err == nil; i += idsPerDescribe {
		err = check(i, min(i+idsPerDescribe, len(names)))
	}
	return s, err
}

// register returns the producer id that each new transactional id was given.
func register(ctx context.Context, c *cluster, names []string) ([]ids.ProducerID, error) {
	if err := c.persist(ctx, func() error { return c.admin.FindCoordinator(traffic.TransactionCoordinator, names[0]) }); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, registerTimeout)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	producers := make([]ids.ProducerID, len(names))
	for first := range registeringConns {
		group.Go(func() (err error) {
			conn := traffic.NewConn(ctx, c.first.Addr)
			defer conn.Close()
			for i := first; i < len(names) && err == nil; {
				if producers[i], err = conn.NewProducerID(&names[i]); err == nil {
					i += registeringConns
				} else if kerr.IsRetriable(err) {
					err = pause(ctx, registerPause)
				}
			}
			return err
		})
	}
	return producers, group.Wait()
}
