package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/odradek-mq/odradek/bench/internal/host"
	"github.com/odradek-mq/odradek/bench/internal/traffic"
	"github.com/odradek-mq/odradek/test/process"
)

// node is a contender's process and directory.
type node struct {
	*process.Broker
	jit   bool
	dir   string
	admin *traffic.Conn
	// formatted is when the last launch had done what precedes the broker's own process.
	formatted time.Time
	topics    int // how many have been made, which keeps their names apart
	groups    int // likewise
	// lasting holds, by their sizes, the topics that outlive rounds.
	lasting map[int]traffic.Topic
}

// newNode lays out a node in a new directory, and does not start it.
func newNode(ctx context.Context, c contender, s setup, scratch string) (*node, error) {
	dir, err := os.MkdirTemp(scratch, c.name+"-")
	if err != nil {
		return nil, err
	}
	n := &node{jit: c.jit, dir: dir, lasting: map[int]traffic.Topic{}}
	timed := func(ctx context.Context, config, data string) (*exec.Cmd, error) {
		defer func() { n.formatted = time.Now() }()
		return c.program(ctx, config, data)
	}
	if n.Broker, err = process.New(timed, dir, c.settings(s)); err != nil {
		return nil, err
	}
	n.admin = traffic.NewConn(ctx, n.Addr)
	return n, nil
}

// discard ends the process and leaves the disk as it was before the node.
func (n *node) discard() error {
	n.admin.Close()
	n.Kill()
	return errors.Join(os.RemoveAll(n.dir), host.SyncDisks())
}

// persist runs steps in order, and retries each as a real client would.
func (n *node) persist(ctx context.Context, steps ...func() error) error {
	var final error
	err := n.Await(ctx, func(context.Context) error {
		for ; len(steps) > 0; steps = steps[1:] {
			if err := steps[0](); traffic.Transient(err) {
				return err
			} else if err != nil {
				final = err
				break
			}
		}
		return nil
	})
	return errors.Join(err, final)
}

// createTopic makes a topic with a name that this node has not used.
func (n *node) createTopic(partitions int) (traffic.Topic, error) {
	topics, err := n.admin.CreateTopics(partitions, fmt.Sprint("bench", n.topics))
	if err != nil {
		return traffic.Topic{}, err
	}
	n.topics++
	return topics[0], nil
}

// lastingTopic returns a topic that is made once, for loads that write no record to it.
func (n *node) lastingTopic(ctx context.Context, partitions int) (traffic.Topic, error) {
	if topic, ok := n.lasting[partitions]; ok {
		return topic, nil
	}
	topic, err := n.createTopic(partitions)
	if err != nil {
		return topic, err
	}
	n.lasting[partitions] = topic
	// Kafka goes on creating the logs after it has answered.
	return topic, n.persist(ctx, func() error { return n.verify(topic) })
}

func (n *node) newGroupName() string {
	n.groups++
	return fmt.Sprint("bench", n.groups)
}

// awaitCoordinator returns once conn is open and the node serves a new group.
func (n *node) awaitCoordinator(ctx context.Context, conn *traffic.Conn, group string, topic traffic.Topic) error {
	return n.persist(ctx,
		func() error { return conn.FindCoordinator(group) },
		func() error { return conn.CheckCommitted(group, topic.Only(0), traffic.NoOffset) })
}

// startProducer returns a new producer whose first request has been acknowledged.
func (n *node) startProducer(ctx context.Context, conn *traffic.Conn, topic traffic.Topic, shape traffic.Shape) (*traffic.Producer, error) {
	var producer *traffic.Producer
	register := func() error {
		id, err := conn.NewProducerID()
		if err == nil {
			producer = traffic.NewProducer(conn, id, topic, shape)
		}
		return err
	}
	err := n.persist(ctx, register, func() error { return producer.Exchange() })
	return producer, err
}

// verify fails unless the topic holds exactly what the producers were told it does.
func (n *node) verify(topic traffic.Topic, producers ...*traffic.Producer) error {
	_, want := acknowledged(producers)
	stored, err := n.admin.CountRecords(topic)
	if err == nil && stored != want {
		return fmt.Errorf("topic %s holds %d records, but %d were acknowledged", topic.Name, stored, want)
	}
	return err
}

// finishRound verifies and deletes a topic, and waits until the disk has
// nothing left to do that could slow the next round.
func (n *node) finishRound(ctx context.Context, topic traffic.Topic, producers ...*traffic.Producer) error {
	if err := n.verify(topic, producers...); err != nil {
		return err
	}
	if err := n.admin.DeleteTopic(topic); err != nil {
		return err
	}
	err := n.Await(ctx, func(context.Context) error {
		// Each broker renames a directory before deleting it. Kafka's metadata log stays.
		segments, err := filepath.Glob(filepath.Join(n.DataDir, "*", "[0-9]*.log"))
		for _, path := range segments {
			if !strings.Contains(path, "__cluster_metadata") {
				return fmt.Errorf("%s outlives its deleted topic", path)
			}
		}
		return err
	})
	return errors.Join(err, host.SyncDisks())
}

// cost is what some work took: of the clock, and of the broker's CPU.
type cost struct{ wall, cpu time.Duration }

func (n *node) measure(work func() error) (cost, error) {
	before, err := host.CPUTime(n.PID())
	if err != nil {
		return cost{}, err
	}
	began := time.Now()
	if err := work(); err != nil {
		return cost{}, err
	}
	wall := time.Since(began)
	after, err := host.CPUTime(n.PID())
	return cost{wall: wall, cpu: after - before}, err
}

func acknowledged(producers []*traffic.Producer) (requests, records int64) {
	for _, p := range producers {
		requests += p.Requests()
		records += p.Records()
	}
	return requests, records
}
