package sim

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/node"
	"github.com/odradek-mq/odradek/internal/vfs"
)

var firstSeed = flag.Uint64("seed", 1, "the first seed; it fixes the faults, but not the order of goroutines")

const (
	clientPort     = 9092
	controllerPort = 9093

	// internalPartitions is how many each coordinator's topic has.
	internalPartitions = 2
	// session is the default of broker.session.timeout.ms.
	session = 3 * time.Second
	// lagTime is replica.lag.time.max.ms, whose default is longer than most runs.
	lagTime = 4 * time.Second
	// syncTime bounds a healthy disk's sync. A reply that fails to wait for one overtakes it.
	syncTime = 4 * time.Millisecond
)

// A layout is a way to configure a cluster. Brokers have the ids from 1 up, and
// separate controllers those after them.
type layout struct {
	name                 string
	brokers, controllers int32
	voters               int32
	joined               bool // by --join, and not by Kafka's settings
}

var (
	alone         = layout{name: "one node", brokers: 1, voters: 1}
	threeCombined = layout{name: "three combined nodes", brokers: 3, voters: 3}
	threeJoined   = layout{name: "three joined nodes", brokers: 3, voters: 3, joined: true}
	fiveCombined  = layout{name: "five combined nodes", brokers: 5, voters: 5}
	withLearners  = layout{name: "three voters and two learners", brokers: 5, voters: 3, joined: true}
	separate      = layout{name: "four brokers and three controllers", brokers: 4, controllers: 3, voters: 3}
)

func (l layout) sources(id int32, wiped bool) config.Sources {
	set := []string{"broker.rack=" + rack(id)}
	// A joined node is known by its address once it has been a member.
	if !l.joined || !wiped {
		set = append(set, fmt.Sprint("node.id=", id))
	}
	var seeds, static []string
	for i := range l.voters {
		voter := i + 1
		if l.controllers > 0 {
			voter += l.brokers
		}
		seeds = append(seeds, address(voter, clientPort))
		static = append(static, fmt.Sprintf("%d@%s", voter, address(voter, controllerPort)))
	}
	forClients, forControllers := "PLAINTEXT://"+address(id, clientPort), "CONTROLLER://"+address(id, controllerPort)
	if l.joined {
		return config.Sources{Join: seeds, Set: append(set, "listeners="+forClients)}
	}
	roles, listeners := "broker,controller", forClients+","+forControllers
	if id > l.brokers {
		roles, listeners = "controller", forControllers
	} else if l.controllers > 0 {
		roles, listeners = "broker", forClients
	}
	return config.Sources{Set: append(set, "process.roles="+roles, "listeners="+listeners,
		"controller.listener.names=CONTROLLER", "controller.quorum.voters="+strings.Join(static, ","))}
}

// The hosts of the workload's clients, and of the test's own requests, which no fault touches.
const (
	clients  = 100
	operator = 101
)

func host(id int32) netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 1, byte(id)}) }

func rack(id int32) string { return fmt.Sprint("rack-", id) }

func address(id int32, port uint16) string { return netip.AddrPortFrom(host(id), port).String() }

// plan is what stays the same for a whole run.
type plan struct {
	layout
	storage  storage // of each broker; oneDisk if zero
	seed     uint64
	latency  time.Duration
	settings []string
}

// cluster is machines on a network. Its methods are for the test's goroutine.
type cluster struct {
	plan
	t        *testing.T
	rand     *rand.Rand
	network  *Network
	operator *Process
	machines []*machine
	trace    *transcript
	running  sync.WaitGroup // the goroutines of every life and request
}

// machine is a host and its disks.
type machine struct {
	id       int32
	settings *config.Broker
	disks    mounts
	process  *Process
	life     *life // nil while it is down

	slowness atomic.Int64 // what each sync takes on top of the usual, as a time.Duration
	skew     atomic.Int64 // how far its wall clock is ahead, likewise
	unsound  atomic.Bool  // a disk has failed, stalled, rotted or been full at some time
	tripwire atomic.Pointer[tripwire]
}

// life is one run of a node.
type life struct {
	end   context.CancelFunc
	clean atomic.Bool // it is to end by Close, and not by Abort
	ready chan struct{}
	done  chan struct{}

	failed, stalled sync.Map // the disks that have given it an error, or kept it waiting too long
}

// simulate runs a test in a bubble, on machines that have yet to be started.
func simulate(t *testing.T, p plan, test func(*cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{
			plan: p, t: t, rand: rand.New(rand.NewPCG(p.seed, 1)),
			network: NewNetwork(p.seed, p.latency), trace: &transcript{began: time.Now()},
		}
		c.operator = c.network.Boot(host(operator))
		defer c.dismantle()
		c.note("%s, latency up to %v, %s", p.name, p.latency, strings.Join(slices.Concat(c.storageOf(1).settings(), p.settings), " "))
		for id := int32(1); id <= p.brokers+p.controllers; id++ {
			c.machines = append(c.machines, &machine{
				id: id, settings: c.loadSettings(id, false), disks: c.newDisks(id), process: c.network.Boot(host(id)),
			})
		}
		test(c)
	})
}

func (c *cluster) loadSettings(id int32, wiped bool) *config.Broker {
	sources := c.sources(id, wiped)
	sources.Set = slices.Concat(sources.Set, c.storageOf(id).settings(), []string{
		fmt.Sprint("offsets.topic.num.partitions=", internalPartitions), fmt.Sprint("transaction.state.log.num.partitions=", internalPartitions),
		fmt.Sprint("replica.lag.time.max.ms=", lagTime.Milliseconds()),
	}, c.settings)
	settings, _, err := config.Load(sources)
	c.must(err)
	return settings
}

func (c *cluster) dismantle() {
	for _, m := range c.machines {
		if m.life != nil {
			m.crash((*Process).Kill, (*vfs.Mem).Kill)
		}
	}
	c.operator.Kill()
	c.running.Wait()
	time.Sleep(longestHang) // A node does not wait for all that it has asked of its disks.
	if c.t.Failed() {
		c.t.Logf("with -seed %d:\n%s", c.seed, c.trace)
	}
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.fatalf("%v", err)
	}
}

func (c *cluster) fatalf(format string, args ...any) {
	c.t.Helper()
	c.noteFailure()
	c.t.Fatalf(format, args...)
}

func (c *cluster) noteFailure() {
	c.note("FAILED; %s", c.describe())
	if *showLogs {
		var stacks strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1) // A Builder cannot fail.
		c.note("%s", &stacks)
	}
}

func (c *cluster) machine(id int32) *machine { return c.machines[id-1] }

// start starts nodes that are down, and does not wait for them.
func (c *cluster) start(ids ...int32) {
	for _, id := range ids {
		c.note("start %d", id)
		m := c.machine(id)
		ctx, end := context.WithCancel(context.Background())
		l := &life{end: end, ready: make(chan struct{}), done: make(chan struct{})}
		m.life, m.process = l, c.network.Boot(host(id))
		disks := m.disks
		for _, d := range disks {
			c.must(d.markIfReplaced())
		}
		opts := node.Options{
			Settings: m.settings, FS: disks.attach(l, m.beforeDiskOp), Listen: m.process.Listen, Dial: m.process.Dial, Now: m.now,
			Logger: c.logger(ctx, m, l),
		}
		c.running.Go(func() {
			defer close(l.done)
			if err := l.run(ctx, opts); err != nil {
				c.note("node %d ends: %v", id, err)
				if !disks.doom(l) && (!l.clean.Load() || !disks.spoilStop(l, err)) {
					c.t.Errorf("node %d: %v", id, err)
				}
			}
		})
	}
}

// run returns what went wrong other than by the end of ctx.
func (l *life) run(ctx context.Context, opts node.Options) error {
	n, err := node.Start(ctx, opts)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return fmt.Errorf("start: %w", err)
	}
	close(l.ready)
	select {
	case <-ctx.Done():
	case <-n.Done():
	}
	switch {
	case ctx.Err() == nil:
		return fmt.Errorf("stopped by itself: %w", n.Err())
	case l.clean.Load():
		return n.Close()
	}
	n.Abort()
	return nil
}

// now has no monotonic reading, which would hide a jump.
func (m *machine) now() time.Time { return time.Now().Round(0).Add(time.Duration(m.skew.Load())) }

func (m *machine) isReady() bool {
	if m.life == nil {
		return false
	}
	select {
	case <-m.life.ready:
		return true
	default:
		return false
	}
}
