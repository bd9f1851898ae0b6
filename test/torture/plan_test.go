//go:build torture && linux

package torture

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/odradek-mq/odradek/test/history"
)

const (
	// session is broker.session.timeout.ms, which is left at its default.
	session = 3 * time.Second
	// memberSession is that of a group's members, which most faults outlast.
	memberSession = 2 * time.Second
	// partitions is how many each topic has, the coordinators' too.
	partitions = 3
	replicas   = 3
)

// plan is what a seed decides about a cluster and its clients.
type plan struct {
	seed   uint64
	size   int
	minISR int
	// joined nodes have one listener and --join, and three of them vote. The others are set up
	// as Kafka's are, with a listener for the quorum, and all vote.
	joined     bool
	durability string
	lagTime    time.Duration
	// rebalance is how often the controller elects preferred leaders by itself.
	rebalance time.Duration

	transactionTimeout time.Duration
	// rack is that of the consumers which may read from a follower, if it is set.
	rack string
	// rolling gives the topics segments of a second, so that they roll and are compacted.
	rolling   bool
	protocols []history.Protocol // of the group's members
	// busyQuorum has clients change the metadata all the time.
	busyQuorum bool
}

// drawPlan gives any four seeds in a row each size with each minimum ISR, and any eight have those joined and not.
func drawPlan(seed uint64) plan {
	r := rand.New(rand.NewPCG(seed, 0))
	protocols := []history.Protocol{history.Classic, history.Consumer}
	return plan{
		seed:       seed,
		size:       3 + 2*int(seed%2),
		minISR:     2 - int(seed/2%2),
		joined:     seed/4%2 == 1,
		durability: pick(r, "auto", "auto", "sync"),
		// Only the shorter one runs out during a fault.
		lagTime:   pick(r, 4*time.Second, 30*time.Second),
		rebalance: pick(r, 3*time.Second, 5*time.Minute),
		// The shorter one runs out in the middle of a failover, and the longer one after it.
		transactionTimeout: pick(r, 2*time.Second, 2*session),
		rack:               pick(r, "", rack(1), rack(2)),
		rolling:            r.IntN(2) == 0,
		protocols:          pick(r, protocols[:1], protocols[1:], protocols),
		busyQuorum:         r.IntN(2) == 0,
	}
}

func (p plan) String() string {
	return fmt.Sprintf("%d nodes, joined: %t, minimum ISR %d, durability %s, lag time %v, rebalance every %v, "+
		"transactions of %v, rack %q, rolling: %t, members %v, busy quorum: %t",
		p.size, p.joined, p.minISR, p.durability, p.lagTime, p.rebalance, p.transactionTimeout, p.rack, p.rolling, p.protocols, p.busyQuorum)
}

func (p plan) voters() int {
	if p.joined {
		return 3
	}
	return p.size
}

func (p plan) nodeSettings(id int32) []string {
	return []string{
		fmt.Sprint("node.id=", id),
		"broker.rack=" + rack(id),
		"replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector",
		fmt.Sprint("min.insync.replicas=", p.minISR),
		"log.durability=" + p.durability,
		fmt.Sprint("replica.lag.time.max.ms=", p.lagTime.Milliseconds()),
		fmt.Sprint("leader.imbalance.check.interval.seconds=", p.rebalance.Seconds()),
		fmt.Sprint("offsets.topic.num.partitions=", partitions),
		fmt.Sprint("transaction.state.log.num.partitions=", partitions),
		"log.cleaner.backoff.ms=500",
		fmt.Sprint("group.min.session.timeout.ms=", memberSession.Milliseconds()),
		fmt.Sprint("group.consumer.min.session.timeout.ms=", memberSession.Milliseconds()),
		fmt.Sprint("group.consumer.session.timeout.ms=", memberSession.Milliseconds()),
		"group.consumer.min.heartbeat.interval.ms=250",
		"group.consumer.heartbeat.interval.ms=250",
	}
}

func (p plan) topicSettings() map[string]string {
	if !p.rolling {
		return nil
	}
	return map[string]string{"segment.ms": "1000", "delete.retention.ms": "500", "min.cleanable.dirty.ratio": "0.01"}
}

func rack(id int32) string { return fmt.Sprint("rack-", id) }

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }
