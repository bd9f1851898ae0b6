package main

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/odradek-mq/odradek/bench/internal/host"
	"github.com/odradek-mq/odradek/bench/internal/traffic"
)

const (
	latencyValueBytes = 1024
	// latencyGrace bounds the wait for records that are late.
	latencyGrace = time.Minute
)

// A trickle is some records a second to the first of a topic's partitions.
type trickle struct{ rate, partitions int }

// round sends them on a fixed schedule to a consumer that waits on all the
// partitions. A delay counts from when the record was due, not from when it was sent,
// so a stall is charged to every record that it holds up.
func (t trickle) round(ctx context.Context, c *cluster, length time.Duration) (sample, error) {
	topic, shares, err := c.createTopic(ctx, t.partitions)
	if err == nil {
		err = c.awaitLogs(ctx, topic)
	}
	if err != nil {
		return nil, err
	}
	bounded, cancel := context.WithTimeout(ctx, length+latencyGrace)
	defer cancel()
	group, bounded := errgroup.WithContext(bounded)
	leader := shares[0].leader.Addr
	out, in := traffic.NewConn(bounded, leader), traffic.NewConn(bounded, leader)
	defer out.Close()
	defer in.Close()

	// One record goes all the way first, so that no delay includes connecting.
	producer, err := c.startProducer(ctx, out, topic.Only(0), traffic.Shape{Records: 1, ValueBytes: latencyValueBytes})
	if err != nil {
		return nil, err
	}
	consumer := traffic.NewConsumer(in, topic)
	if err := consume(consumer, 1, func(int, time.Time) {}); err != nil {
		return nil, err
	}

	interval := time.Second / time.Duration(t.rate)
	delays := make([]float64, length/interval)
	ticker, err := host.NewTicker(interval)
	if err != nil {
		return nil, err
	}
	defer ticker.Close()
	group.Go(func() error {
		for range delays {
			if err := ticker.Wait(); err != nil {
				return err
			}
			if err := producer.Send(traffic.MaxInFlight); err != nil {
				return err
			}
		}
		return producer.Drain()
	})
	group.Go(func() error {
		return consume(consumer, len(delays), func(i int, arrived time.Time) {
			delays[i] = milliseconds(arrived.Sub(ticker.Due(i)))
		})
	})
	spent, err := c.measure(group.Wait)
	if err != nil {
		return nil, err
	}
	s := sample{medianDelay: median(delays), tailDelay: quantile(delays, 0.99), recordCPU: spent.cpu.Seconds() * 1e6 / float64(len(delays))}
	return s, c.finishRound(ctx, topic, producer)
}

// consume reads the next count records, and tells when each arrived.
func consume(consumer *traffic.Consumer, count int, each func(i int, arrived time.Time)) error {
	for i := 0; i < count; {
		got, err := consumer.Poll()
		if err != nil {
			return err
		}
		now := time.Now()
		for end := min(count, i+int(got)); i < end; i++ {
			each(i, now)
		}
	}
	return nil
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
