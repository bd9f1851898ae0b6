package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/odradek-mq/odradek/bench/internal/host"
	"github.com/odradek-mq/odradek/bench/internal/traffic"
	"github.com/odradek-mq/odradek/internal/ids"
)

const (
	partitionsPerTopic = 100
	// topicsPerRequest keeps a request under Kafka's limit of 10,000 metadata records.
	topicsPerRequest = 50

	// idleRounds makes the default idle period 15 s, which holds each of the
	// tasks that Kafka runs every 5 or 15 s a whole number of times.
	idleRounds = 5
)

// startRound times a first start and a start after kill -9, each until a record
// is acknowledged, and weighs the idle process in between.
func startRound(ctx context.Context, c *cluster, length time.Duration) (sample, error) {
	began := time.Now()
	if err := c.first.Launch(ctx); err != nil {
		return nil, err
	}
	fleet, err := populate(ctx, c, 1, 1)
	if err != nil {
		return nil, err
	}
	s := sample{startTime: milliseconds(time.Since(began)), serveTime: milliseconds(time.Since(c.formatted))}

	if err := c.weighIdle(ctx, length, s); err != nil {
		return nil, err
	}
	s[restartTime], err = fleet.killAndResume(ctx, c)
	return s, err
}

// topics is a number of them, with partitionsPerTopic each.
type topics int

// round times how long their partitions take to acknowledge a record each, when new
// and after kill -9, and then watches the restarted process idle.
func (n topics) round(ctx context.Context, c *cluster, length time.Duration) (sample, error) {
	fleet, began, err := n.create(ctx, c)
	if err != nil {
		return nil, err
	}
	s := sample{createTime: milliseconds(time.Since(began))}
	if s[restartTime], err = fleet.killAndResume(ctx, c); err != nil {
		return nil, err
	}

	// A broker that is still compiling, or syncing those records, is not idle yet.
	return s, c.watchIdle(ctx, idleRounds*length, idleRounds*length, s)
}

// create starts a node and then, from the time that it returns, populates it.
func (n topics) create(ctx context.Context, c *cluster) (f *fleet, began time.Time, err error) {
	if err = c.Start(ctx); err == nil {
		began = time.Now()
		f, err = populate(ctx, c, int(n), partitionsPerTopic)
	}
	return f, began, err
}

// weighIdle adds the first node's memory to s, after leaving it alone for a while.
func (c *cluster) weighIdle(ctx context.Context, length time.Duration, s sample) (err error) {
	if err = pause(ctx, length); err == nil {
		s[idleMemory], err = host.ResidentMiB(c.first.PID())
	}
	return err
}

// watchIdle leaves the first node alone for a while, and adds to s what it costs for a span after that.
func (c *cluster) watchIdle(ctx context.Context, after, span time.Duration, s sample) error {
	if err := pause(ctx, after); err != nil {
		return err
	}
	idle, err := c.measure(func() error { return c.weighIdle(ctx, span, s) })
	s[idleCPU] = 100 * idle.cpu.Seconds() / idle.wall.Seconds()
	return err
}

// A fleet is one producer id writing to many topics, a request to each.
type fleet struct {
	topics    []traffic.Topic
	producers []*traffic.Producer // one for each topic
}

// populate creates topics on a node that may still be starting, and returns
// once each partition has acknowledged a record.
func populate(ctx context.Context, c *cluster, topics, partitions int) (*fleet, error) {
	var (
		f     fleet
		id    ids.ProducerID
		names []string
		steps []func() error
	)
	for i := range topics {
		names = append(names, fmt.Sprint("bench", i))
	}
	for chunk := range slices.Chunk(names, topicsPerRequest) {
		steps = append(steps, func() error {
			created, err := c.admin.CreateTopics(partitions, 1, chunk...)
			f.topics = append(f.topics, created...)
			return err
		})
	}
	steps = append(steps, func() (err error) {
		id, err = c.admin.NewProducerID(nil)
		return err
	})
	if err := c.persist(ctx, steps...); err != nil {
		return nil, err
	}
	for _, topic := range f.topics {
		f.producers = append(f.producers, traffic.NewProducer(c.admin, id, topic, traffic.Shape{Records: 1, ValueBytes: 100}))
	}
	return &f, f.writeToAll(ctx, c)
}

func (f *fleet) writeToAll(ctx context.Context, c *cluster) error {
	var steps []func() error
	for _, p := range f.producers {
		steps = append(steps, p.Exchange)
	}
	return c.persist(ctx, steps...)
}

// killAndResume returns the milliseconds from the launch after a kill -9 until
// each partition has acknowledged another record. Nothing may have been lost.
func (f *fleet) killAndResume(ctx context.Context, c *cluster) (float64, error) {
	c.Kill()
	c.admin.Close()
	began := time.Now()
	if err := c.first.Launch(ctx); err != nil {
		return 0, err
	}
	if err := f.writeToAll(ctx, c); err != nil {
		return 0, err
	}
	took := milliseconds(time.Since(began))
	for i, topic := range f.topics {
		if err := c.verify(topic, f.producers[i]); err != nil {
			return 0, err
		}
	}
	return took, nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
