package main

import (
	"context"
	"errors"
	"time"
)

// metricsRound compares a node with default settings with one beside it that counts nothing.
func (f flood) metricsRound(ctx context.Context, c *cluster, length time.Duration) (_ sample, err error) {
	blind, err := newCluster(ctx, c.of, setup{cold: true, unwatched: true}, c.dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, blind.discard()) }()
	nodes := [2]*cluster{c, blind}
	var floods [2]*written
	for i, node := range nodes {
		if err := node.Start(ctx); err != nil {
			return nil, err
		}
		if floods[i], err = f.begin(ctx, node); err != nil {
			return nil, err
		}
		defer floods[i].close()
	}
	for turn := range 2 * turns {
		if err := floods[turn%2].run(nodes[turn%2], length/turns); err != nil {
			return nil, err
		}
	}
	for i, w := range floods {
		err = errors.Join(err, nodes[i].verify(w.topic, w.producers...))
	}
	return sample{watchedCPU: 100 * floods[0].microsEach() / floods[1].microsEach()}, err
}
