package absurd

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/node"
	"github.com/odradek-mq/odradek/internal/vfs"
	"github.com/odradek-mq/odradek/internal/wire"
	"github.com/odradek-mq/odradek/test/sim"
)

const (
	clientPort     = 9092
	controllerPort = 9093
	clientHost     = 100

	// internalPartitions is how many each coordinator's topic starts with.
	internalPartitions = 2

	// patience exceeds every wait that the settings allow, of which a new member's JoinGroup is the longest.
	patience = 6 * time.Minute
)

// settings make everything that is periodic happen within a run, and moves last for some requests.
var settings = []string{
	"process.roles=broker,controller", "controller.listener.names=CONTROLLER", "log.dirs=/a,/b", "log.dir.reserve.bytes=0",
	"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
	fmt.Sprint("offsets.topic.num.partitions=", internalPartitions), fmt.Sprint("transaction.state.log.num.partitions=", internalPartitions), "num.partitions=2",
	"log.roll.ms=3000", "log.cleaner.delete.retention.ms=5000", "log.cleaner.min.cleanable.ratio=0.1",
	"connections.max.idle.ms=30000", "group.max.session.timeout.ms=30000", "transaction.max.timeout.ms=30000",
	"log.initial.task.delay.ms=0", "log.retention.check.interval.ms=5000", "log.cleaner.backoff.ms=5000", "log.scrub.interval.ms=30000",
	"offsets.retention.minutes=1", "offsets.retention.check.interval.ms=10000", "producer.id.expiration.check.interval.ms=10000",
	"transactional.id.expiration.ms=60000", "transaction.remove.expired.transaction.cleanup.interval.ms=10000",
	"leader.replication.throttled.rate=200", "follower.replication.throttled.rate=200", "replica.alter.log.dirs.io.max.bytes.per.second=2000",
	"group.initial.rebalance.delay.ms=20", "max.incremental.fetch.session.cache.slots=3",
	"leader.imbalance.check.interval.seconds=10", "replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector",
}

// cluster is nodes with the ids from 1 up. Its methods are for the test's goroutine.
type cluster struct {
	t        *testing.T
	network  *sim.Network
	clients  *sim.Process
	machines []*machine
	// unregistering is set once a request has asked for that, of which a broker rightly complains.
	unregistering atomic.Bool
}

type machine struct {
	id       int
	settings *config.Broker
	disk     *vfs.Mem
	process  *sim.Process
	log      *nodeLog
	node     *node.Node // nil while it is down
}

func host(id int) netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 1, byte(id)}) }

func address(id int, port uint16) string { return netip.AddrPortFrom(host(id), port).String() }

func newCluster(t *testing.T, nodes int) *cluster {
	c := &cluster{t: t, network: sim.NewNetwork(0, 0)}
	c.clients = c.network.Boot(host(clientHost))
	var voters []string
	for id := 1; id <= nodes; id++ {
		voters = append(voters, fmt.Sprintf("%d@%s", id, address(id, controllerPort)))
	}
	for id := 1; id <= nodes; id++ {
		loaded, _, err := config.Load(config.Sources{Set: append([]string{
			fmt.Sprint("node.id=", id), fmt.Sprint("broker.rack=rack-", id), "controller.quorum.voters=" + strings.Join(voters, ","),
			fmt.Sprintf("listeners=PLAINTEXT://%s,CONTROLLER://%s", address(id, clientPort), address(id, controllerPort)),
		}, settings...)})
		if err != nil {
			t.Fatal(err)
		}
		c.machines = append(c.machines, &machine{id: id, settings: loaded, disk: vfs.NewMem(uint64(id))})
	}
	return c
}

func (c *cluster) start() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var starting sync.WaitGroup
	for _, m := range c.machines {
		m.process, m.log = c.network.Boot(host(m.id)), &nodeLog{cluster: c, id: m.id}
		level := new(slog.LevelVar)
		starting.Go(func() {
			var err error
			m.node, err = node.Start(ctx, node.Options{
				Settings: m.settings, FS: m.disk, Listen: m.process.Listen, Dial: m.process.Dial, Resolve: resolve, Now: time.Now,
				Logger: slog.New(slog.NewTextHandler(m.log, &slog.HandlerOptions{Level: level})), LogLevel: level,
			})
			if err != nil {
				c.t.Errorf("node %d does not start: %v", m.id, err)
			}
		})
	}
	if starting.Wait(); c.t.Failed() {
		c.t.FailNow()
	}
}

// resolve knows no names.
func resolve(_ context.Context, host string) ([]netip.Addr, error) {
	addr, err := netip.ParseAddr(host)
	if err != nil {
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	return []netip.Addr{addr}, nil
}

// stop ends all nodes at once.
func (c *cluster) stop(clean bool) {
	var stopping sync.WaitGroup
	for _, m := range c.machines {
		n := m.node
		if m.node = nil; n == nil {
			continue
		}
		if err := n.Err(); err != nil {
			c.t.Errorf("node %d stopped by itself: %v", m.id, err)
		}
		stopping.Go(func() {
			if clean {
				if err := n.Close(); err != nil {
					c.t.Errorf("node %d does not stop cleanly: %v", m.id, err)
				}
			}
			m.log.dead.Store(true)
			m.process.Kill()
			m.disk = m.disk.Kill()
			n.Abort()
		})
	}
	stopping.Wait()
}

// nodeLog takes the lines of one life of a node.
type nodeLog struct {
	*cluster
	id   int
	dead atomic.Bool // what a killed process has to say does not count
}

func (l *nodeLog) Write(p []byte) (int, error) {
	_, line, _ := strings.Cut(strings.TrimSpace(string(p)), " ")
	switch expected := l.unregistering.Load() && strings.Contains(line, "this broker was unregistered"); {
	case l.dead.Load():
	case strings.HasPrefix(line, "level=ERROR") && !expected:
		l.t.Errorf("node %d logs %.1000s", l.id, line)
	case *showLogs:
		l.t.Logf("node %d logs %.400s", l.id, line)
	}
	return len(p), nil
}

// image returns what the first node knows, which may be a moment behind.
func (c *cluster) image() *metadata.Image { return c.machines[0].node.Image() }

// ask has a node serve a sound request at its version. It crosses no listener, so no limit or quota keeps it out.
func ask[Resp kmsg.Response](c *cluster, id int, req kmsg.Request) (Resp, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	resp := req.ResponseKind().(Resp)
	if id < 1 {
		return resp, fmt.Errorf("no node to ask for %T", req)
	}
	reply, err := c.machines[id-1].node.Connect(ctx).Serve(frameOf(req, clientID)[wire.SizeLen:])
	if err != nil {
		return resp, err
	}
	var out wire.Replies
	reply.AppendTo(ctx, &out)
	if err := decode(out.Bytes[wire.SizeLen:], resp); err != nil {
		return resp, err
	}
	if err := refusal(resp); err != nil {
		return resp, fmt.Errorf("%w in %T%s", err, resp, show(resp))
	}
	return resp, nil
}

// eventually fails the test unless try succeeds within patience.
func (c *cluster) eventually(what string, try func() error) {
	c.t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("cannot %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}

// coordinator returns the node for a group or a transactional id.
func (c *cluster) coordinator(kind int8, key string) (int, error) {
	resp, err := ask[*kmsg.FindCoordinatorResponse](c, 1, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: kind, CoordinatorKey: key})
	return int(resp.NodeID), err
}

const ofGroup, ofTransaction int8 = 0, 1

// leader returns the node that leads a partition, or less than 1.
func (c *cluster) leader(at place) int {
	topic := c.image().Topic(at.topic)
	if topic == nil {
		return 0
	}
	p, _ := topic.Partition(at.partition)
	return int(p.Leader)
}
