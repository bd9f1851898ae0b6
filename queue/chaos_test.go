package queue_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/brokertest"
	"github.com/odradek-mq/odradek/queue"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first seed of the chaos test, which decides its faults")
	seeds     = flag.Uint64("seeds", 1, "how many seeds it tries in each delivery mode")
)

const (
	chaosPartitions, chaosKeys = 4, 5
	chaosRounds, roundRecords  = 12, 25
	chaosRecords               = chaosRounds * roundRecords // in each partition
)

// chaos is a group whose members join, leave and die, on brokers that die too.
type chaos struct {
	*rig
	random  *rand.Rand
	config  queue.ConsumerConfig
	members []*member // those that live
	all     []*member

	mu       sync.Mutex
	attempts [chaosPartitions][chaosRecords]int
	handled  [chaosPartitions][chaosRecords]int
}

// member is a consumer whose network can be taken away for good.
type member struct {
	*running

	mu    sync.Mutex
	conns []net.Conn
	dead  bool
}

func (m *member) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil && m.dead {
		return nil, errors.Join(net.ErrClosed, conn.Close())
	} else if err == nil {
		m.conns = append(m.conns, conn)
	}
	return conn, err
}

// kill leaves the member no way to commit or to say goodbye. A zombie goes on handling.
func (m *member) kill(zombie bool) {
	m.mu.Lock()
	m.dead = true
	for _, conn := range m.conns {
		_ = conn.Close()
	}
	m.mu.Unlock()
	if !zombie {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		_ = m.Close(now) // it has no time
	}
}

func TestEachPromiseHoldsWhileConsumersAndBrokersComeAndGo(t *testing.T) {
	for delivery, name := range []string{"at least once", "at most once", "exactly once"} {
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			t.Run(fmt.Sprint(name, " with seed ", seed), func(t *testing.T) {
				c := newChaos(t, queue.Delivery(delivery), seed)
				c.join()
				for round := range chaosRounds {
					c.produce(round)
					c.strike()
					c.checkCommits()
				}
				c.converge()
				c.checkPromise()
			})
		}
	}
}

func newChaos(t *testing.T, delivery queue.Delivery, seed uint64) *chaos {
	c := &chaos{random: rand.New(rand.NewPCG(seed, uint64(delivery)))}
	c.rig = onOdradek(t, chaosPartitions, brokertest.WithNodes(3), brokertest.WithSettings(map[string]string{
		"group.consumer.min.session.timeout.ms": "700", "group.consumer.session.timeout.ms": "700",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "50",
	}))
	c.create("out", chaosPartitions)
	c.config = queue.ConsumerConfig{
		Delivery: delivery, Protocol: queue.Protocol(c.random.IntN(2)), OnFailure: queue.Skip,
		Fetch: queue.Fetch{MaxRecords: 20, MaxBufferedBytes: 40_000}, RevokeGrace: 20 * time.Millisecond, ShutdownGrace: 20 * time.Millisecond,
	}
	if delivery != queue.AtMostOnce {
		c.config.Retry.Attempts, c.config.CommitTimeout = queue.Forever, 2*time.Second
	}
	return c
}

// handle takes a while, and fails at first for some records that may be retried.
func (c *chaos) handle(ctx context.Context, r queue.Record) error {
	time.Sleep(time.Millisecond)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.attempts[r.Partition][r.Offset]++; c.attempts[r.Partition][r.Offset] == 1 && r.Offset%41 == 0 && c.config.Delivery != queue.AtMostOnce {
		return errBoom
	}
	if earlier := r.Offset - chaosKeys; earlier >= 0 && c.handled[r.Partition][earlier] == 0 && c.config.Delivery != queue.AtMostOnce {
		c.Errorf("offset %d of partition %d came before an earlier one of its key", r.Offset, r.Partition)
	}
	c.handled[r.Partition][r.Offset]++
	if c.config.Delivery != queue.ExactlyOnce {
		return nil
	}
	return queue.Emit(ctx, queue.Record{Topic: "out", Key: fmt.Append(nil, r.Partition), Value: strconv.AppendInt(nil, r.Offset, 10)})
}

func (c *chaos) join() {
	m, config := new(member), c.config
	config.Options = []kgo.Opt{kgo.Dialer(m.dial), kgo.SessionTimeout(700 * time.Millisecond), kgo.TransactionTimeout(time.Second), kgo.RebalanceTimeout(time.Second)}
	switch config.Handler = c.handle; c.random.IntN(3) {
	case 0:
		config.KeysAtOnce = chaosKeys
	case 1:
		config.Handler, config.BatchHandler, config.BatchSize = nil, batched(new(tally), c.handle), 7
	}
	m.running = c.start(config)
	c.members, c.all = append(c.members, m), append(c.all, m)
}

func (c *chaos) produce(round int) {
	for partition := range int32(chaosPartitions) {
		c.send(c.numbered(partition, chaosRecords, chaosKeys)[round*roundRecords:][:roundRecords]...)
	}
}

// strike does one thing to the group or the cluster, after a random while of work.
func (c *chaos) strike() {
	time.Sleep(time.Duration(c.random.IntN(60)) * time.Millisecond)
	node := c.random.IntN(3)
	switch choice := c.random.IntN(8); {
	case choice == 0:
		c.Kill(node)
		c.Restart(node)
	case choice == 1:
		c.PowerCut(node)
		c.Restart(node)
	case choice == 2:
		apis := []string{"OffsetCommit", "TxnOffsetCommit", "EndTxn", "Heartbeat", "Fetch"}
		c.LoseReply(brokertest.Request{API: apis[c.random.IntN(len(apis))]})
	case choice < 5 || len(c.members) == 1:
		c.join()
	default:
		m := c.members[0]
		if c.members = c.members[1:]; choice == 5 {
			_ = m.Close(c.Context()) // a fault may spoil its last commit
		} else {
			m.kill(choice == 6)
		}
	}
}

// checkCommits wants no commit to have passed a record that is not handled.
func (c *chaos) checkCommits() {
	for partition := range int32(chaosPartitions) {
		committed := c.committed(partition)
		c.mu.Lock()
		for offset := range committed {
			if c.handled[partition][offset] == 0 && c.config.Delivery != queue.AtMostOnce {
				c.Errorf("partition %d is committed at %d, and offset %d is not handled", partition, committed, offset)
			}
		}
		c.mu.Unlock()
	}
}

func (c *chaos) converge() {
	for partition := range int32(chaosPartitions) {
		c.awaitCommit(partition, chaosRecords)
	}
	for _, m := range c.members {
		if m.hasEnded() {
			c.Errorf("a consumer has stopped with %v", m.err)
		}
	}
	var closing sync.WaitGroup
	for _, m := range c.all {
		closing.Go(func() { _ = m.Close(c.Context()) }) // the dead cannot commit
	}
	closing.Wait()
}

func (c *chaos) checkPromise() {
	c.checkCommits()
	switch c.config.Delivery {
	case queue.AtLeastOnce:
	case queue.AtMostOnce:
		c.checkNoneTwiceAndNoneUnaccounted()
	case queue.ExactlyOnce:
		c.checkOutput()
	}
}

func (c *chaos) checkNoneTwiceAndNoneUnaccounted() {
	var reported [chaosPartitions][chaosRecords]bool
	for _, m := range c.all {
		for _, loss := range m.losses() {
			for offset := loss.From; offset < loss.To; offset++ {
				reported[loss.Partition][offset] = true
			}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for partition := range chaosPartitions {
		for offset, times := range c.attempts[partition] {
			if times > 1 || times == 0 && !reported[partition][offset] {
				c.Errorf("offset %d of partition %d was handled %d times", offset, partition, times)
			}
		}
	}
}

func (c *chaos) checkOutput() {
	var outputs []*kgo.Record
	c.eventually("the output is stable", func() bool {
		outputs = c.read("out")
		return len(outputs) >= chaosPartitions*chaosRecords
	})
	var next [chaosPartitions]int
	for _, r := range outputs {
		partition := number(r.Key)
		if number(r.Value) != next[partition] {
			c.Fatalf("the output of partition %d has %s where %d is due", partition, r.Value, next[partition])
		}
		next[partition]++
	}
}
