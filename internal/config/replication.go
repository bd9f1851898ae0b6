package config

import (
	"strconv"
	"strings"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
)

const (
	selectorKey       = "replica.selector.class"
	rackAwareSelector = "org.apache.kafka.common.replica.RackAwareReplicaSelector"
)

// Replication holds the settings of leaders and followers.
type Replication struct {
	LagTimeMax    time.Duration
	FetchWait     time.Duration // at most LagTimeMax and SocketTimeout
	FetchBackoff  time.Duration
	SocketTimeout time.Duration

	FetchMaxBytes         int // of one partition in one reply
	FetchResponseMaxBytes int

	RackAwareReads bool // consumers are sent to a replica in their own rack

	AutoLeaderRebalance bool
	RebalanceInterval   time.Duration

	MinISR int32 // this node's own min.insync.replicas; 0 if not set
}

func (ld *loader) loadReplication() {
	const waitKey, lagKey, timeoutKey = "replica.fetch.wait.max.ms", "replica.lag.time.max.ms", "replica.socket.timeout.ms"
	selector := ld.value(selectorKey)
	ld.Replication = Replication{
		LagTimeMax:            toDuration(ld.value(lagKey)),
		FetchWait:             toDuration(ld.value(waitKey)),
		FetchBackoff:          toDuration(ld.value("replica.fetch.backoff.ms")),
		SocketTimeout:         toDuration(ld.value(timeoutKey)),
		FetchMaxBytes:         int(toInt(ld.value("replica.fetch.max.bytes"))),
		FetchResponseMaxBytes: int(toInt(ld.value("replica.fetch.response.max.bytes"))),
		RackAwareReads:        selector == rackAwareSelector,
		AutoLeaderRebalance:   ld.value("auto.leader.rebalance.enable") == "true",
		RebalanceInterval:     secondsToDuration(ld.value("leader.imbalance.check.interval.seconds")),
	}
	ld.Replication.MinISR, _ = MinISRIn(ld.static)

	if selector != "" && selector != rackAwareSelector {
		ld.fail(selectorKey, "cannot be honoured: %s; want %s, or remove the setting", refusePlugin.reason(), rackAwareSelector)
	}
	for _, name := range []string{lagKey, timeoutKey} {
		if toDuration(ld.value(name)) < ld.Replication.FetchWait && !ld.unsound(waitKey) {
			ld.fail(name, "%s would give up on a follower that only waits for records: want at least %s (%s)",
				ld.value(name), waitKey, ld.value(waitKey))
		}
	}
}

// MinISRIn returns the min.insync.replicas among the overrides of a topic or of
// the cluster, if it is there.
func MinISRIn(overrides map[string]string) (int32, bool) {
	value, ok := topicKey(MinISR).given(overrides)
	if !ok {
		return 0, false
	}
	return int32(toInt(value)), true
}

// A ReplicaList is a set of one topic's replicas. The zero value is empty.
type ReplicaList struct {
	all    bool
	listed map[listedReplica]bool
}

type listedReplica struct {
	partition int32
	node      ids.NodeID
}

// Has reports whether the list has the replica of a partition on a node.
func (l ReplicaList) Has(partition int32, node ids.NodeID) bool {
	return l.all || l.listed[listedReplica{partition, node}]
}

// toReplicaList converts a value that has been checked. It may still have empty
// members and numbers that are too large, which name no replica.
func toReplicaList(value string) ReplicaList {
	var list ReplicaList
	for _, member := range splitList(value) {
		if member == "*" {
			return ReplicaList{all: true}
		}
		left, right, _ := strings.Cut(member, ":")
		partition, errPartition := strconv.ParseInt(left, 10, 32)
		node, errNode := strconv.ParseInt(right, 10, 32)
		if errPartition != nil || errNode != nil {
			continue
		}
		if list.listed == nil {
			list.listed = map[listedReplica]bool{}
		}
		list.listed[listedReplica{int32(partition), ids.NodeID(node)}] = true
	}
	return list
}
