package main

import (
	"context"
	"time"

	"github.com/odradek-mq/odradek/bench/internal/traffic"
	"github.com/odradek-mq/odradek/internal/batch"
)

// A load is one way to work a broker.
type load struct {
	name string
	setup
	// kills is set for a load that replaces processes, so that warming them is in vain.
	kills bool
	// ownOnly is set for a load that only Odradek runs, and bare for one that the bare loop runs too.
	ownOnly, bare bool
	// baseline, if set, is the one-node load that Odradek's cost is compared with.
	baseline string
	// round runs the load once, for about the given time where it has a choice.
	round func(ctx context.Context, c *cluster, length time.Duration) (sample, error)
}

func (l load) suits(broker string) bool {
	return broker == odradekName || broker == kafkaName && !l.ownOnly || broker == bareName && l.bare
}

// setup is what a load needs of the broker process.
type setup struct {
	// synced has each record on disk before it is acknowledged.
	synced bool
	// cold gives each round an empty directory and a node that is not yet started.
	// Otherwise one warm process serves all rounds of all loads with this setup.
	cold bool
	// grouped has groupSettings, and keeps its topics from round to round.
	grouped bool
	// replicated has three nodes with default durability.
	replicated bool
	// secured has an authorizer, and a listener for each kind of door.
	secured bool
	// unwatched turns Odradek's metrics off.
	unwatched bool
}

// The shape of a replicated setup.
const (
	replicas = 3
	minISR   = 2
)

func (s setup) nodes() int {
	if s.replicated {
		return replicas
	}
	return 1
}

// A figure is a kind of number that rounds yield.
type figure struct {
	name, unit     string
	higherIsBetter bool
	// absolute is set for one that has a target of its own, and no ratio to Kafka's.
	absolute bool
}

// sample holds the figures of one round.
type sample map[figure]float64

var (
	startTime   = figure{name: "time", unit: "ms"}
	serveTime   = figure{name: "time without formatting", unit: "ms"}
	createTime  = figure{name: "time to create", unit: "ms"}
	restartTime = figure{name: "restart after `kill -9`", unit: "ms"}
	settleTime  = figure{name: "time", unit: "ms"}
	loadTime    = figure{name: "from the first reply", unit: "ms"}
	launchTime  = figure{name: "from the launch", unit: "ms"}
	idleMemory  = figure{name: "idle memory", unit: "MiB"}
	idleCPU     = figure{name: "idle CPU", unit: "%"}
	busyMemory  = figure{name: "resident memory", unit: "MiB"}
	writeCPU    = figure{name: "write CPU", unit: "s/GB"}
	readCPU     = figure{name: "read CPU", unit: "s/GB"}
	writeRate   = figure{name: "write rate", unit: "MB/s", higherIsBetter: true}
	requestCPU  = figure{name: "CPU", unit: "µs"}
	requestRate = figure{name: "rate", unit: "req/s", higherIsBetter: true}
	commitRate  = figure{name: "rate", unit: "txn/s", higherIsBetter: true}
	medianDelay = figure{name: "p50", unit: "ms"}
	tailDelay   = figure{name: "p99", unit: "ms"}

	reloadedMemory = figure{name: "idle memory after a restart", unit: "MiB"}

	checkedCPU    = figure{name: "CPU, of a super user's", unit: "%", absolute: true}
	watchedCPU    = figure{name: "CPU, of that without", unit: "%", absolute: true}
	heldWriteRate = figure{name: "its rate", unit: "MB/s", absolute: true}
	otherRate     = figure{name: "another's rate, of that when alone", unit: "%", absolute: true}

	worsePause      = figure{name: "the worse case", unit: "ms"}
	brokerPause     = figure{name: "it is not the controller", unit: "ms"}
	controllerPause = figure{name: "it is the controller", unit: "ms"}
)

// catalog lists the loads in the order that they run. The one with the smallest
// requests leads each warm process, because many requests warm a JVM soonest.
func catalog() []load {
	one := traffic.Shape{Records: 1, ValueBytes: 100}
	small := flood{partitions: 12, window: traffic.MaxInFlight, shape: one, partitionEach: true}
	spread := flood{partitions: 100, connections: 1, window: 1, shape: one}
	batches := func(records, valueBytes int, codec batch.Codec) flood {
		shape := traffic.Shape{Records: records, ValueBytes: valueBytes, Codec: codec}
		return flood{partitions: 12, connections: 2, window: traffic.MaxInFlight, shape: shape}
	}
	bulk := batches(16, 1024, batch.None)
	cold, synced, grouped, replicated := setup{cold: true}, setup{synced: true}, setup{grouped: true}, setup{replicated: true}
	secured := setup{secured: true}
	return []load{
		{name: "start", setup: cold, round: startRound},
		{name: "small", bare: true, round: small.perRequest},
		{name: "spread", bare: true, round: spread.perRequest},
		{name: "bulk", bare: true, round: bulk.perByteAndBack},
		{name: "tiny", bare: true, round: batches(150, 100, batch.None).perByte},
		{name: "tiny-lz4", bare: true, round: batches(150, 100, batch.LZ4).perByte},
		{name: "tiny-zstd", bare: true, round: batches(150, 100, batch.Zstd).perByte},
		{name: "latency", bare: true, round: pace(2000).latencyRound},
		{name: "transactions", round: transactionsRound},
		{name: "small-synced", setup: synced, round: small.perRequest},
		{name: "spread-synced", setup: synced, round: spread.perRequest},
		{name: "acls", setup: secured, round: small.aclRound},
		{name: "bulk-tls", setup: secured, round: bulk.via(door{tls: true}).perByteAndBack},
		{name: "quota", setup: secured, round: quotaRound(bulk, small)},
		{name: "metrics", setup: cold, ownOnly: true, round: small.metricsRound},
		{name: "commits", setup: grouped, bare: true, round: commitsRound},
		{name: "settle", setup: grouped, round: protocol(consumerProtocol).settleRound},
		{name: "settle-classic", setup: grouped, round: protocol(classicProtocol).settleRound},
		{name: "offsets", setup: cold, round: offsetsRound},
		{name: "idle-ids", setup: cold, round: idleIDsRound},
		{name: "partitions", setup: cold, round: partitionsRound},
		{name: "small-3", setup: replicated, baseline: "small", round: small.perRequest},
		{name: "bulk-3", setup: replicated, baseline: "bulk", round: bulk.perByte},
		{name: "latency-3", setup: replicated, round: pace(500).latencyRound},
		{name: "failover", setup: replicated, kills: true, round: failoverRound},
	}
}

// A row is a line of the report. Its targets are ratios: how many times better
// than Kafka. First is due with a feature and goal in the end; 0 is no target.
type row struct {
	title       string
	load        string
	figure      figure
	first, goal float64
	// kafkaLoad, if set, is the load whose figure stands for Kafka.
	kafkaLoad string
}

func rows() []row {
	const (
		start      = "Empty directory to first acknowledged record"
		bulk       = "Bulk: 16 records of 1 KiB a batch"
		small      = "Small: one 100 B record a request, 12 connections"
		latency    = "2,000 records of 1 KiB a second, to a waiting consumer"
		partitions = "10,000 partitions, a record in each"
		commits    = "Offset commits, 12 groups, one at a time each"
		offsets    = "Loading a million committed offsets"
		txns       = "One-record transactions, 12 franz-go producers"
		idle       = "A million idle transactional ids"
		bulkTLS    = "Bulk under TLS"
		acls       = "Small, checked against 10,000 ACLs"
		quota      = "Bulk from a client that is held to 5 MB/s"
		failover   = "Three nodes: pause in writes after the leader's `kill -9`"
		bulk3      = "Three nodes: bulk"
		small3     = "Three nodes: small"
		latency3   = "Three nodes: 500 records of 1 KiB a second"
	)
	return []row{
		{title: start, load: "start", figure: startTime, first: 50, goal: 100},
		{title: start, load: "start", figure: serveTime},
		{title: start, load: "start", figure: restartTime, first: 50, goal: 100},
		{title: start, load: "start", figure: idleMemory, first: 10, goal: 15},
		{title: bulk, load: "bulk", figure: writeCPU, first: 1.4, goal: 2},
		{title: bulk, load: "bulk", figure: writeRate},
		{title: bulk, load: "bulk", figure: readCPU, first: 0.9, goal: 1.2},
		{title: bulk, load: "bulk", figure: busyMemory, first: 10, goal: 15},
		{title: "Tiny: 150 records of 100 B a batch", load: "tiny", figure: writeCPU, first: 1.6, goal: 2.4},
		{title: "Tiny, lz4", load: "tiny-lz4", figure: writeCPU, first: 1.2, goal: 1.6},
		{title: "Tiny, zstd", load: "tiny-zstd", figure: writeCPU, first: 1.1, goal: 1.5},
		{title: small, load: "small", figure: requestCPU, first: 3, goal: 5},
		{title: small, load: "small", figure: requestRate, first: 2.5, goal: 4},
		{title: "Spread: a record to each of 100 partitions a request, one at a time", load: "spread", figure: requestRate, first: 2, goal: 3},
		{title: latency, load: "latency", figure: medianDelay, first: 1.1, goal: 1.5},
		{title: latency, load: "latency", figure: tailDelay, first: 3, goal: 10},
		{title: partitions, load: "partitions", figure: createTime, first: 10, goal: 30},
		{title: partitions, load: "partitions", figure: restartTime, first: 10, goal: 40},
		{title: partitions, load: "partitions", figure: idleMemory, first: 4, goal: 8},
		{title: partitions, load: "partitions", figure: idleCPU, first: 5, goal: 10},
		{title: commits, load: "commits", figure: requestRate, first: 2, goal: 3},
		{title: commits, load: "commits", figure: requestCPU},
		{title: "200 members settle on 2,000 partitions, consumer protocol", load: "settle", figure: settleTime, first: 1},
		{title: "The same, classic protocol", load: "settle-classic", figure: settleTime, first: 1},
		{title: offsets, load: "offsets", figure: loadTime, first: 1},
		{title: offsets, load: "offsets", figure: launchTime},
		{title: txns, load: "transactions", figure: commitRate, first: 2, goal: 4},
		{title: txns, load: "transactions", figure: requestCPU},
		{title: idle, load: "idle-ids", figure: idleMemory},
		{title: idle, load: "idle-ids", figure: reloadedMemory},
		{title: "Loading them", load: "idle-ids", figure: loadTime},
		{title: "Loading them", load: "idle-ids", figure: launchTime},
		{title: "Synced: small", load: "small-synced", figure: requestRate, first: 4, goal: 8},
		{title: "Synced: spread", load: "spread-synced", figure: requestRate, first: 15, goal: 40},
		{title: "Synced: small, against Kafka **not** syncing", load: "small-synced", kafkaLoad: "small", figure: requestRate, first: 0.8, goal: 1.5},
		{title: bulkTLS, load: "bulk-tls", figure: writeCPU, first: 1},
		{title: bulkTLS, load: "bulk-tls", figure: writeRate},
		{title: bulkTLS, load: "bulk-tls", figure: readCPU, first: 1},
		{title: acls, load: "acls", figure: requestCPU},
		{title: acls, load: "acls", figure: checkedCPU},
		{title: quota, load: "quota", figure: heldWriteRate},
		{title: quota, load: "quota", figure: otherRate},
		{title: "Small, with metrics", load: "metrics", figure: watchedCPU},
		{title: failover, load: "failover", figure: worsePause, first: 3, goal: 8},
		{title: failover, load: "failover", figure: brokerPause},
		{title: failover, load: "failover", figure: controllerPause},
		{title: bulk3, load: "bulk-3", figure: writeCPU, first: 2.5, goal: 4},
		{title: bulk3, load: "bulk-3", figure: writeRate},
		{title: small3, load: "small-3", figure: requestRate, first: 4, goal: 8},
		{title: small3, load: "small-3", figure: requestCPU},
		{title: latency3, load: "latency-3", figure: medianDelay},
		{title: latency3, load: "latency-3", figure: tailDelay, first: 5, goal: 10},
	}
}

// groupBySetup splits loads into runs of neighbours that can share a process.
func groupBySetup(loads []load) [][]load {
	var groups [][]load
	for i, l := range loads {
		if i == 0 || l.setup != loads[i-1].setup {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], l)
	}
	return groups
}
