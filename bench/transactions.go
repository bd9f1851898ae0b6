package main

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/odradek-mq/odradek/bench/internal/traffic"
)

const (
	transactingProducers = 12
	transactedValueBytes = 100
)

// transactionsRound has each of a dozen producers commit one record at a time
// to a partition of its own, as fast as the broker acknowledges.
func transactionsRound(ctx context.Context, c *cluster, length time.Duration) (sample, error) {
	topic, _, err := c.createTopic(ctx, transactingProducers)
	if err != nil {
		return nil, err
	}
	if err := c.awaitLogs(ctx, topic); err != nil {
		return nil, err
	}
	var producers [transactingProducers]*traffic.Transactor
	for i := range producers {
		if producers[i], err = traffic.NewTransactor(c.first.Addr, c.newName(), topic.Only(i), transactedValueBytes); err != nil {
			return nil, err
		}
		defer producers[i].Close()
	}
	group, running := errgroup.WithContext(ctx)
	running, cancel := context.WithTimeout(running, length+traffic.ReplyTimeout)
	defer cancel()
	// The first transaction connects and finds the coordinator, and is not measured.
	for _, p := range producers {
		if err := p.Commit(running); err != nil {
			return nil, err
		}
	}

	took, err := c.measure(func() error {
		end := time.Now().Add(length)
		for _, p := range producers {
			group.Go(func() (err error) {
				for err == nil && time.Until(end) > 0 {
					err = p.Commit(running)
				}
				return err
			})
		}
		return group.Wait()
	})
	if err != nil {
		return nil, err
	}
	var total float64
	for _, p := range producers {
		total += float64(p.Commits() - 1)
		err = errors.Join(err, p.Verify(ctx))
	}
	s := sample{requestCPU: took.cpu.Seconds() * 1e6 / total, commitRate: total / took.wall.Seconds()}
	return s, errors.Join(err, c.deleteTopic(ctx, topic))
}
