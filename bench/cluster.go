package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/odradek-mq/odradek/bench/internal/host"
	"github.com/odradek-mq/odradek/bench/internal/traffic"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/test/process"
)

const topicPrefix = "bench"

// cluster is a contender's processes, one or three, and their directory. Every
// topic has a replica on each node.
type cluster struct {
	*process.Cluster
	of  contender
	dir string
	// conns has a connection to each node, for requests that are not measured.
	conns []*traffic.Conn
	// first is the only node of most loads, and admin is the connection to it.
	first *process.Broker
	admin *traffic.Conn

	// formatted is when a cold load's last launch had done what precedes the broker's own process.
	formatted time.Time
	topics    int // how many have been made, which keeps their names apart
	names     int // likewise
	// lasting holds, by their sizes, the topics that outlive rounds.
	lasting map[int]traffic.Topic

	// These are for a secured setup.
	trust   *tls.Config
	hasACLs bool
}

// newCluster lays out the nodes in a new directory, and does not start them.
func newCluster(ctx context.Context, of contender, s setup, scratch string) (*cluster, error) {
	dir, err := os.MkdirTemp(scratch, of.name+"-")
	if err != nil {
		return nil, err
	}
	c := &cluster{of: of, dir: dir, lasting: map[int]traffic.Topic{}}
	program := of.program
	if s.cold {
		program = func(ctx context.Context, config, data string) (*exec.Cmd, error) {
			defer func() { c.formatted = time.Now() }()
			return of.program(ctx, config, data)
		}
	}
	settings, options := of.settings(s), []process.Option(nil)
	if s.secured {
		if options, err = c.secure(settings); err != nil {
			return nil, err
		}
	}
	if c.Cluster, err = process.NewCluster(program, dir, s.nodes(), settings, options...); err != nil {
		return nil, err
	}
	for _, addr := range c.Addrs() {
		c.conns = append(c.conns, traffic.NewConn(ctx, addr))
	}
	c.first, c.admin = c.Nodes[0], c.conns[0]
	return c, nil
}

// discard ends the processes and leaves the disk as it was before them.
func (c *cluster) discard() error {
	for _, conn := range c.conns {
		conn.Close()
	}
	c.Kill()
	return errors.Join(os.RemoveAll(c.dir), host.SyncDisks())
}

func (c *cluster) conn(node *process.Broker) *traffic.Conn { return c.conns[node.ID-1] }

// persist runs steps in order, and retries each as a real client would.
func (c *cluster) persist(ctx context.Context, steps ...func() error) error {
	var final error
	err := c.first.Await(ctx, func(context.Context) error {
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

// A share is the part of a topic that one node leads.
type share struct {
	leader *process.Broker
	topic  traffic.Topic
}

// createTopic makes a topic with a new name, and returns once it has leaders.
func (c *cluster) createTopic(ctx context.Context, partitions int) (topic traffic.Topic, shares []share, err error) {
	topics, err := c.admin.CreateTopics(partitions, len(c.Nodes), fmt.Sprint(topicPrefix, c.topics))
	if err != nil {
		return topic, nil, err
	}
	c.topics++
	err = c.persist(ctx, func() (err error) {
		shares, err = c.shares(c.admin, topics[0])
		return err
	})
	return topics[0], shares, err
}

// shares asks a node who leads the topic's partitions.
func (c *cluster) shares(conn *traffic.Conn, topic traffic.Topic) (shares []share, err error) {
	led, err := conn.ByLeader(topic)
	for _, node := range c.Nodes {
		if part, ok := led[ids.NodeID(node.ID)]; ok {
			shares = append(shares, share{node, part})
		}
	}
	return shares, err
}

// lastingTopic returns a topic that is made once, for loads that write no record to it.
func (c *cluster) lastingTopic(ctx context.Context, partitions int) (traffic.Topic, error) {
	if topic, ok := c.lasting[partitions]; ok {
		return topic, nil
	}
	topic, _, err := c.createTopic(ctx, partitions)
	if err != nil {
		return topic, err
	}
	c.lasting[partitions] = topic
	return topic, c.awaitLogs(ctx, topic)
}

// awaitLogs is for a new topic. Kafka goes on creating the logs after it has answered.
func (c *cluster) awaitLogs(ctx context.Context, topic traffic.Topic) error {
	return c.persist(ctx, func() error { return c.verify(topic) })
}

// newName returns one that no group or transactional id has had.
func (c *cluster) newName() string {
	c.names++
	return fmt.Sprint("bench", c.names)
}

// awaitCoordinator returns once conn is open and the node serves a new group.
func (c *cluster) awaitCoordinator(ctx context.Context, conn *traffic.Conn, group string, topic traffic.Topic) error {
	return c.persist(ctx,
		func() error { return conn.FindCoordinator(traffic.GroupCoordinator, group) },
		func() error { return conn.CheckCommitted(group, topic.Only(0), traffic.NoOffset) })
}

// startProducer returns a new producer whose first request has been acknowledged.
func (c *cluster) startProducer(ctx context.Context, conn *traffic.Conn, topic traffic.Topic, shape traffic.Shape) (*traffic.Producer, error) {
	var producer *traffic.Producer
	register := func() error {
		id, err := conn.NewProducerID(nil)
		if err == nil {
			producer = traffic.NewProducer(conn, id, topic, shape)
		}
		return err
	}
	err := c.persist(ctx, register, func() error { return producer.Exchange() })
	return producer, err
}

// verify fails unless the topic holds exactly what the producers were told it does.
func (c *cluster) verify(topic traffic.Topic, producers ...*traffic.Producer) error {
	_, records := acknowledged(producers)
	return c.verifyCount(topic, records)
}

func (c *cluster) verifyCount(topic traffic.Topic, want int64) error {
	shares, err := c.shares(c.admin, topic)
	if err != nil {
		return err
	}
	var stored int64
	for _, s := range shares {
		count, err := c.conn(s.leader).CountRecords(s.topic)
		if err != nil {
			return err
		}
		stored += count
	}
	if stored != want {
		return fmt.Errorf("topic %s holds %d records, but %d were acknowledged", topic.Name, stored, want)
	}
	return nil
}

// finishRound verifies and deletes a topic.
func (c *cluster) finishRound(ctx context.Context, topic traffic.Topic, producers ...*traffic.Producer) error {
	if err := c.persist(ctx, func() error { return c.verify(topic, producers...) }); err != nil {
		return err
	}
	return c.deleteTopic(ctx, topic)
}

// deleteTopic returns once the disk has nothing left to do that could slow the next round.
func (c *cluster) deleteTopic(ctx context.Context, topic traffic.Topic) error {
	if err := c.admin.DeleteTopic(topic); err != nil {
		return err
	}
	for _, node := range c.Nodes {
		if err := node.Await(ctx, func(context.Context) error { return holdsNoTopic(node) }); err != nil {
			return err
		}
	}
	return host.SyncDisks()
}

func holdsNoTopic(node *process.Broker) error {
	// Each broker renames a directory before deleting it. Its internal topics stay.
	segments, err := filepath.Glob(filepath.Join(node.DataDir, "*", "[0-9]*.log"))
	for _, path := range segments {
		if !strings.HasPrefix(filepath.Base(filepath.Dir(path)), "__") {
			return fmt.Errorf("%s outlives its deleted topic", path)
		}
	}
	return err
}

// cost is what some work took: of the clock, and of the CPU of all nodes.
type cost struct{ wall, cpu time.Duration }

func (c *cluster) measure(work func() error) (cost, error) {
	before, err := c.total(host.CPUTime)
	if err != nil {
		return cost{}, err
	}
	began := time.Now()
	if err := work(); err != nil {
		return cost{}, err
	}
	wall := time.Since(began)
	after, err := c.total(host.CPUTime)
	return cost{wall: wall, cpu: after - before}, err
}

// total adds up a clock of each node's process.
func (c *cluster) total(clock func(pid int) (time.Duration, error)) (sum time.Duration, err error) {
	for _, node := range c.Nodes {
		spent, err := clock(node.PID())
		if err != nil {
			return 0, err
		}
		sum += spent
	}
	return sum, nil
}

func acknowledged(producers []*traffic.Producer) (requests, records int64) {
	for _, p := range producers {
		requests += p.Requests()
		records += p.Records()
	}
	return requests, records
}
