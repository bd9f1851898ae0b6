package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/odradek-mq/odradek/bench/internal/traffic"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/test/process"
)

const (
	// retryBackoff is far below a real client's, so that the pause is the broker's own.
	retryBackoff    = 5 * time.Millisecond
	failoverTimeout = 2 * time.Minute
)

// failoverRound kills a partition's leader twice: once when it is not the
// controller, and once when it is, so that a controller must be elected first.
func failoverRound(ctx context.Context, c *cluster, length time.Duration) (sample, error) {
	ordinary, err := failOver(ctx, c, length/2, false)
	if err != nil {
		return nil, err
	}
	controlling, err := failOver(ctx, c, length/2, true)
	return sample{brokerPause: ordinary, controllerPause: controlling, worsePause: max(ordinary, controlling)}, err
}

// failOver writes to a partition for a while and kills its leader. It returns the
// milliseconds between the acknowledgements on either side of that, and leaves
// the cluster whole again. Nothing may have been lost or written twice.
func failOver(ctx context.Context, c *cluster, length time.Duration, ofController bool) (float64, error) {
	topic, shares, err := c.createTopic(ctx, len(c.Nodes))
	if err != nil {
		return 0, err
	}
	var controller ids.NodeID
	if err := c.persist(ctx, func() (err error) { controller, err = c.admin.Controller(); return err }); err != nil {
		return 0, err
	}
	i := slices.IndexFunc(shares, func(s share) bool { return (ids.NodeID(s.leader.ID) == controller) == ofController })
	if i < 0 {
		return 0, fmt.Errorf("topic %s is not led by both the controller, node %d, and another", topic.Name, controller)
	}
	victim, partition := shares[i].leader, shares[i].topic.Only(0)

	conn := traffic.NewConn(ctx, victim.Addr)
	defer conn.Close()
	producer, err := c.startProducer(ctx, conn, partition, traffic.Shape{Records: 1, ValueBytes: 100})
	for end := time.Now().Add(length); err == nil && time.Until(end) > 0; {
		err = producer.Exchange()
	}
	if err != nil {
		return 0, err
	}

	began := time.Now()
	victim.Kill()
	if err := resume(ctx, c, conn, producer, partition); err != nil {
		return 0, err
	}
	took := milliseconds(time.Since(began))

	c.conn(victim).Close()
	if err := c.Start(ctx); err != nil {
		return 0, err
	}
	return took, c.finishRound(ctx, topic, producer)
}

// resume sends the producer's next request until it is acknowledged, each time to
// the leader that another of the living nodes names.
func resume(ctx context.Context, c *cluster, conn *traffic.Conn, producer *traffic.Producer, partition traffic.Topic) error {
	ctx, cancel := context.WithTimeoutCause(ctx, failoverTimeout, fmt.Errorf("writes have not resumed in %v", failoverTimeout))
	defer cancel()
	living := slices.DeleteFunc(slices.Clone(c.Nodes), func(node *process.Broker) bool { return !node.Running() })
	for attempt := 0; ; attempt++ {
		shares, err := c.shares(c.conn(living[attempt%len(living)]), partition)
		if err == nil {
			conn.Redirect(shares[0].leader.Addr)
			err = producer.Exchange()
		}
		if !traffic.Transient(err) {
			return err
		}
		if ended := pause(ctx, retryBackoff); ended != nil {
			return errors.Join(ended, err)
		}
	}
}
