package conformance

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"testing"
)

const (
	// nodeID is the id of the node that a test begins on.
	nodeID = 1
	// initialDelay is 0 on the shared Kafka, as on Odradek, or each new group would take three seconds.
	initialDelay = "group.initial.rebalance.delay.ms"
	// abortInterval is short on Kafka, or a transaction would outlive its time-out by up to ten seconds.
	abortInterval = "transaction.abort.timed.out.transaction.cleanup.interval.ms"
)

var (
	brokerFlag = flag.String("broker", "odradek", "the broker to test: odradek or kafka")
	nodesFlag  = flag.Int("nodes", 1, "how many nodes serve each test, from 1 to 3; the tests named TestCluster always have three")
	addrFlag   = flag.String("addr", "", "`host:port` of each running node of that kind, with commas between, to share instead of starting any")

	// shared has default settings, and serves most tests.
	shared = lasting{start: startShared}
	// dearCluster serves, in turn, the cluster tests on Kafka.
	dearCluster = lasting{start: startDearCluster}
)

func onKafka() bool { return *brokerFlag == "kafka" }

func TestMain(m *testing.M) {
	flag.Parse()
	err := checkFlags()
	if err == nil {
		m.Run()
		err = errors.Join(shared.end(), secured.end(), dearCluster.end())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "conformance:", err)
		os.Exit(1)
	}
}

func checkFlags() error {
	switch {
	case !onKafka() && *brokerFlag != "odradek":
		return fmt.Errorf("-broker is %q: use odradek or kafka", *brokerFlag)
	case *nodesFlag < 1 || *nodesFlag > clusterSize:
		return fmt.Errorf("-nodes is %d: use 1 to %d", *nodesFlag, clusterSize)
	case *addrFlag != "" && len(strings.Split(*addrFlag, ",")) != *nodesFlag:
		return fmt.Errorf("-addr is %q: give as many addresses as -nodes, which is %d", *addrFlag, *nodesFlag)
	}
	return nil
}

// A lasting cluster starts for the first test that needs it, and runs until it is ended.
type lasting struct {
	start func(dir string) (*cluster, error)

	mu      sync.Mutex
	dir     string // empty until it starts, and after it ends
	cluster *cluster
	err     error
}

func (l *lasting) get(t *testing.T) *cluster {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dir == "" {
		l.launch()
	}
	if l.err != nil {
		t.Fatalf("start %s: %v", *brokerFlag, l.err)
	}
	return l.cluster
}

// launch uses a directory that outlives any one test. l.mu is held.
func (l *lasting) launch() {
	if l.dir, l.err = os.MkdirTemp("", "conformance"); l.err == nil {
		l.cluster, l.err = l.start(l.dir)
	}
}

func (l *lasting) end() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cluster != nil {
		err = l.cluster.close()
	}
	err = errors.Join(err, os.RemoveAll(l.dir))
	l.dir, l.cluster = "", nil
	return err
}

// inParallel returns once the tests that take turns are done, and their cluster is gone.
func inParallel(t *testing.T) {
	t.Helper()
	t.Parallel()
	if err := dearCluster.end(); err != nil {
		t.Fatal(err)
	}
}

func startShared(dir string) (*cluster, error) {
	switch {
	case *addrFlag != "":
		return &cluster{addrs: strings.Split(*addrFlag, ","), close: func() error { return nil }}, nil
	case onKafka():
		// These nodes never fail, so a time-out or a sweep could only be the work of a slow machine.
		never := fmt.Sprint(forever.Milliseconds())
		return startKafka(dir, layout{nodes: *nodesFlag, settings: settings{
			initialDelay:                          "0",
			abortInterval:                         "50",
			"broker.session.timeout.ms":           never,
			"offsets.commit.timeout.ms":           never,
			"offsets.retention.check.interval.ms": never,
		}})
	default:
		return startOnDisk(dir, layout{nodes: *nodesFlag})
	}
}

// begin starts a parallel test on the shared nodes.
func begin(t *testing.T) *client {
	t.Helper()
	inParallel(t)
	return shared.get(t).node(nodeID).connect(t)
}

// beginVerifying starts a test that checks the error for a partition which its transaction lacks.
// Kafka sends the questions of concurrent writes to the coordinator together, and gives each
// the error that suits the first one's version. So there the test runs before the parallel ones.
func beginVerifying(t *testing.T) *client {
	t.Helper()
	if !onKafka() {
		return begin(t)
	}
	return shared.get(t).node(nodeID).connect(t)
}

// beginAlone starts a parallel test on nodes of its own.
func beginAlone(t *testing.T, with settings) *client {
	t.Helper()
	inParallel(t)
	l := layout{nodes: *nodesFlag, settings: settings{}}
	maps.Copy(l.settings, with)
	if l.nodes > 1 {
		l.settings["controlled.shutdown.enable"] = "false" // They stop all together, so none can take over.
	}
	if !onKafka() {
		return startInMemory(t, l).node(nodeID).connect(t)
	}
	own, err := startKafka(t.TempDir(), l)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = own.close() })
	return own.node(nodeID).connect(t)
}

// beginCluster starts a test that has three nodes to itself, and may stop them.
// Kafka takes so long to start that these tests take turns on one cluster.
func beginCluster(t *testing.T) *client {
	t.Helper()
	if !onKafka() {
		t.Parallel()
		return startInMemory(t, clusterLayout()).node(nodeID).connect(t)
	}
	nodes := dearCluster.get(t)
	nodes.start(t, nodes.ids()...) // The last test may have left some down.
	c := nodes.node(nodeID).connect(t)
	c.awaitBrokers(nodes.ids()...)
	return c
}

func startDearCluster(dir string) (*cluster, error) { return startKafka(dir, clusterLayout()) }

// clusterSize is how many nodes a cluster test has.
const clusterSize = 3

func clusterLayout() layout {
	return layout{nodes: clusterSize, racks: list("west", "west", "east"), settings: settings{
		initialDelay:                           "0",
		abortInterval:                          "50",
		"auto.leader.rebalance.enable":         "false",
		"offsets.topic.num.partitions":         "3",
		"transaction.state.log.num.partitions": "3",
		"replica.selector.class":               "org.apache.kafka.common.replica.RackAwareReplicaSelector",
		// A throttle lets one fetch through before it acts, so this is the least that it can hold back.
		"replica.fetch.max.bytes": fmt.Sprint(followerFetchBytes),
	}}
}
