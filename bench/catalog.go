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
	// baseline, if set, is the load, on one node or a tenth the size, that Odradek's cost is compared with.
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
		{name: "latency", bare: true, round: trickle{rate: 2000, partitions: 1}.round},
		{name: "latency-wide", round: trickle{rate: 2000, partitions: 1000}.round},
		{name: "transactions", round: transactionsRound},
		{name: "java-bulk", round: javaBulkRound},
		{name: "java-latency", round: javaLatencyRound},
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
		{name: "partitions", setup: cold, round: topics(100).round},
		{name: "logs", setup: cold, ownOnly: true, round: topics(100).growthRound},
		{name: "logs-10x", setup: cold, ownOnly: true, baseline: "logs", round: topics(1000).growthRound},
		{name: "connections", setup: cold, ownOnly: true, round: connections(1000).round},
		{name: "connections-10x", setup: cold, ownOnly: true, baseline: "connections", round: connections(10_000).round},
		{name: "groups", setup: cold, ownOnly: true, round: groups(5000).round},
		{name: "groups-10x", setup: cold, ownOnly: true, baseline: "groups", round: groups(50_000).round},
		{name: "stored", setup: cold, ownOnly: true, round: bulk.upTo(0.2 * gigabyte).storedRound},
		{name: "stored-10x", setup: cold, ownOnly: true, baseline: "stored", round: bulk.upTo(2 * gigabyte).storedRound},
		{name: "small-3", setup: replicated, baseline: "small", round: small.perRequest},
		{name: "bulk-3", setup: replicated, baseline: "bulk", round: bulk.perByte},
		{name: "latency-3", setup: replicated, round: trickle{rate: 500, partitions: 1}.round},
		{name: "failover", setup: replicated, kills: true, round: failoverRound},
	}
}

// groupBySetup splits loads into runs of neighbours that can share a process.
func groupBySetup(loads []load) [][]load {
	var runs [][]load
	for i, l := range loads {
		if i == 0 || l.setup != loads[i-1].setup {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], l)
	}
	return runs
}
