package conformance

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/broker"
	"github.com/odradek-mq/odradek/brokertest"
	"github.com/odradek-mq/odradek/test/kafka"
	"github.com/odradek-mq/odradek/test/process"
)

const (
	// startLimit bounds one start of some nodes: of Kafka, on a busy machine.
	startLimit = 5 * time.Minute
	// kafkaHeap suits several Kafkas that run side by side, each for a short time.
	kafkaHeap = "-Xms256M -Xmx512M -XX:TieredStopAtLevel=1"
)

// A layout says what nodes to start.
type layout struct {
	nodes    int
	settings settings
	racks    []string // one for each node, or none
	// listeners has the protocol of each further listener, by name. Odradek has them only on disk.
	listeners map[string]string
}

// A cluster is the nodes under test, one or more. Their ids count from 1.
type cluster struct {
	addrs, racks []string
	// listeners has the addresses of the further listeners, by name.
	listeners map[string][]string
	// greet, unless nil, is run on each new connection.
	greet func(*client)
	// stop stops a node cleanly, and kill as kill -9 does. start brings back those of
	// the nodes that are down, all at once. The shared nodes have none of these.
	stop, kill func(t *testing.T, id int32)
	start      func(t *testing.T, ids ...int32)
	// close ends the nodes, unless they end with their test.
	close func() error
}

// A node is one of a cluster.
type node struct {
	*cluster
	id int32
}

func (c *cluster) node(id int32) *node { return &node{c, id} }

func (c *cluster) ids() []int32 { return idsUpTo(len(c.addrs)) }

func idsUpTo(n int) (ids []int32) {
	for i := range int32(n) {
		ids = append(ids, i+1)
	}
	return ids
}

func (n *node) addr() string { return n.addrs[n.id-1] }

// startOnDisk configures Odradek as Kafka is, and puts it on a real disk, so that it serves as it does in production.
func startOnDisk(dir string, l layout) (*cluster, error) {
	nodes := l.nodes
	free, err := process.FreeAddrs(nodes * (1 + len(l.listeners)))
	if err != nil {
		return nil, err
	}
	controllers, listeners, protocols := free[:nodes], map[string][]string{}, "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT"
	for name, protocol := range l.listeners {
		free = free[nodes:]
		listeners[name], protocols = free[:nodes], protocols+","+name+":"+protocol
	}
	// The least address founds the cluster. If that is another node's, the tests' admin requests are forwarded.
	slices.Sort(controllers)
	slices.Reverse(controllers)
	var voters []string
	for i, addr := range controllers {
		voters = append(voters, fmt.Sprintf("%d@%s", i+1, addr))
	}

	ctx, cancel := context.WithTimeout(context.Background(), startLimit)
	defer cancel()
	started, errs := make([]*broker.Node, nodes), make([]error, nodes)
	var all sync.WaitGroup
	for i := range nodes {
		all.Go(func() {
			id := fmt.Sprint(i + 1)
			with := settings{
				"listener.security.protocol.map": protocols,
				"node.id":                        id,
				"listeners":                      "PLAINTEXT://127.0.0.1:0,CONTROLLER://" + controllers[i],
				"controller.listener.names":      "CONTROLLER",
				"controller.quorum.voters":       strings.Join(voters, ","),
				"controlled.shutdown.enable":     "false",
			}
			for name, addrs := range listeners {
				with["listeners"] += "," + name + "://" + addrs[i]
			}
			maps.Copy(with, l.settings)
			level := new(slog.LevelVar)
			level.Set(slog.LevelError)
			logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
			started[i], errs[i] = broker.Start(ctx, broker.Config{DataDir: filepath.Join(dir, id), Logger: logger, LogLevel: level, Settings: with})
			if errs[i] != nil {
				cancel() // The others would wait for this one.
			}
		})
	}
	all.Wait()

	c := &cluster{listeners: listeners, close: func() (err error) {
		for _, n := range started {
			if n != nil {
				err = errors.Join(err, n.Close())
			}
		}
		return err
	}}
	if err := errors.Join(errs...); err != nil {
		return nil, errors.Join(err, c.close())
	}
	for _, n := range started {
		c.addrs = append(c.addrs, n.Addr())
	}
	return c, nil
}

// startInMemory runs Odradek for the length of a test.
func startInMemory(t *testing.T, l layout) *cluster {
	t.Helper()
	options := list(brokertest.WithNodes(l.nodes), brokertest.WithSettings(l.settings))
	for i, rack := range l.racks {
		options = append(options, brokertest.WithNodeSettings(i, settings{"broker.rack": rack}))
	}
	nodes, down := brokertest.Start(t, options...), map[int32]bool{}
	return &cluster{
		addrs: nodes.Addrs(), racks: l.racks,
		stop: func(_ *testing.T, id int32) { nodes.Stop(int(id - 1)); down[id] = true },
		kill: func(_ *testing.T, id int32) { nodes.Kill(int(id - 1)); down[id] = true },
		start: func(_ *testing.T, ids ...int32) {
			var indexes []int
			for _, id := range ids {
				if down[id] {
					indexes, down[id] = append(indexes, int(id-1)), false
				}
			}
			if indexes != nil {
				nodes.Restart(indexes...)
			}
		},
	}
}

func startKafka(dir string, l layout) (*cluster, error) {
	with, options := settings{
		// By default every change to the metadata takes 25 ms, and the tests make thousands, one after another.
		"controller.quorum.append.linger.ms": "0",
		// By default a node that has not registered within a minute gives up.
		"initial.broker.registration.timeout.ms": fmt.Sprint(startLimit.Milliseconds()),
	}, list(process.WithDynamicQuorum())
	if l.nodes > 1 {
		// By default a follower takes up to a second to begin on a new partition, and a node two to stop or to serve.
		maps.Copy(with, settings{"replica.fetch.wait.max.ms": "50", "replica.fetch.backoff.ms": "20", "broker.heartbeat.interval.ms": "250"})
	}
	maps.Copy(with, l.settings)
	for i, rack := range l.racks {
		options = append(options, process.WithNodeSettings(int32(i+1), settings{"broker.rack": rack}))
	}
	for name, protocol := range l.listeners {
		options = append(options, process.WithListener(name, protocol))
	}
	ctx, cancel := context.WithTimeout(context.Background(), startLimit)
	defer cancel()
	nodes, err := kafka.StartCluster(ctx, l.nodes, kafka.Options{Dir: dir, Settings: with, Heap: kafkaHeap}, options...)
	if err != nil {
		return nil, err
	}
	listeners := map[string][]string{}
	for _, n := range nodes.Nodes {
		for name, addr := range n.Listeners {
			listeners[name] = append(listeners[name], addr)
		}
	}
	return &cluster{
		addrs: nodes.Addrs(), racks: l.racks, listeners: listeners,
		stop: func(t *testing.T, id int32) {
			t.Helper()
			if err := nodes.Node(id).Stop(); err != nil {
				t.Fatal(err)
			}
		},
		kill: func(_ *testing.T, id int32) { nodes.Node(id).Kill() },
		start: func(t *testing.T, ids ...int32) {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), startLimit)
			defer cancel()
			var all sync.WaitGroup
			errs := make([]error, len(ids))
			for i, id := range ids {
				if n := nodes.Node(id); !n.Running() {
					all.Go(func() { errs[i] = n.Start(ctx) })
				}
			}
			all.Wait()
			if err := errors.Join(errs...); err != nil {
				t.Fatal(err)
			}
		},
		close: func() error { nodes.Kill(); return nil },
	}, nil
}
