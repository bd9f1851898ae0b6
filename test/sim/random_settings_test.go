package sim

import (
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/test/history"
)

const (
	eagerCleaner = "log.cleaner.backoff.ms=500"

	// memberSession lets a group lose a few members within progressTime.
	memberSession = 2 * time.Second

	// retention outlasts most outages, and a clock that is ahead by smallSkew shortens it.
	retention = 8 * time.Second
	smallSkew = 2 * time.Second
	// largeSkew is within the hour by which a record's time may be ahead of a broker's.
	largeSkew = 55 * time.Minute
)

var (
	smallSegments = map[string]string{"internal.segment.bytes": "32768", "segment.ms": "1500"}
	compacted     = map[string]string{
		"cleanup.policy": "compact", "delete.retention.ms": "500", "min.cleanable.dirty.ratio": "0.01", "segment.ms": "1000",
	}

	shortSessions = []string{
		fmt.Sprint("group.min.session.timeout.ms=", memberSession.Milliseconds()),
		fmt.Sprint("group.consumer.min.session.timeout.ms=", memberSession.Milliseconds()),
		fmt.Sprint("group.consumer.session.timeout.ms=", memberSession.Milliseconds()),
		"group.consumer.min.heartbeat.interval.ms=250", "group.consumer.heartbeat.interval.ms=250",
	}

	// oddSettings are values that no promise depends on. A run has some of these lines.
	oddSettings = [][]string{
		{"leader.imbalance.check.interval.seconds=3"},
		{"controlled.shutdown.enable=false"},
		{"replica.fetch.max.bytes=1024", "replica.fetch.response.max.bytes=4096"},
		{"replica.fetch.wait.max.ms=50"},
		{"log.index.interval.bytes=64"},
		{"log.message.timestamp.type=LogAppendTime"},
		{"max.incremental.fetch.session.cache.slots=1"},
		{"num.recovery.threads.per.data.dir=1"},
		{"group.consumer.assignment.interval.ms=0"},
		{"group.initial.rebalance.delay.ms=500"},
		// The coordinators' logs are compacted as they go.
		{"log.roll.ms=1000", "log.cleaner.min.cleanable.ratio=0.01", "log.cleaner.delete.retention.ms=500"},
	}
)

// newSchedule gives any four seeds in a row each minimum ISR with each durability, and any
// eight those with transactions and without.
func newSchedule(seed uint64) (*schedule, plan) {
	r := rand.New(rand.NewPCG(seed, 2))
	s := &schedule{rand: r, minISR: 1 + int(seed%2), synced: seed/2%2 == 1, banking: bits.OnesCount64(seed%8)%2 == 0}
	s.scrubbed, s.compacted = r.IntN(3) == 0, r.IntN(3) == 0
	s.expiring = r.IntN(3) == 0 && !s.scrubbed && !s.compacted

	settings := slices.Concat(s.drawDiskSettings(), shortSessions, []string{
		fmt.Sprint("min.insync.replicas=", s.minISR), eagerCleaner, "replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector",
	})
	if s.synced {
		settings = append(settings, "log.durability=sync")
	}
	if s.expiring {
		settings = append(settings, "log.retention.check.interval.ms=500", "log.initial.task.delay.ms=500")
	}
	for _, odd := range oddSettings {
		if r.IntN(3) == 0 {
			settings = append(settings, odd...)
		}
	}
	p := plan{
		seed: seed, settings: settings,
		storage: pick(r, oneDisk, oneDisk, twoDisks, threeDisks, metadataApart, twoDisksAndMetadata),
		layout:  pick(r, alone, threeCombined, threeCombined, threeJoined, fiveCombined, withLearners, separate),
		latency: pick(r, 200*time.Microsecond, 2*time.Millisecond, 20*time.Millisecond),
	}
	s.synced = s.synced || p.layout == alone
	if s.buffered = !s.synced && s.minISR > 1 && r.IntN(2) == 0; s.buffered {
		p.settings = append(p.settings, "log.durability=buffered")
	}
	return s, p
}

func (s *schedule) drawWorkload() history.Options {
	opts := history.Options{
		Partitions: partitions, Replicas: int16(min(3, s.brokers)), TopicConfigs: map[string]string{},
		// A consumer in a broker's rack reads from it, even where it follows.
		Client:   []kgo.Opt{kgo.Rack(pick(s.rand, "", "", rack(1))), kgo.RecheckPreferredReplicaInterval(time.Second)},
		Recreate: s.rand.IntN(2) == 0, Decide: s.rand.IntN(2) == 0,
	}
	if s.rand.IntN(4) == 0 || s.scrubbed || s.expiring {
		maps.Copy(opts.TopicConfigs, smallSegments)
	}
	if s.compacted {
		maps.Copy(opts.TopicConfigs, compacted)
	}
	if s.expiring {
		opts.TopicConfigs["retention.ms"], opts.KeptFor = fmt.Sprint(retention.Milliseconds()), retention-2*smallSkew
	}
	if protocols := []history.Protocol{history.Classic, history.Consumer}; s.rand.IntN(4) > 0 {
		opts.Group = &history.GroupOptions{Seed: s.seed, Session: memberSession, Protocols: pick(s.rand, protocols[:1], protocols[1:], protocols)}
	}
	if s.banking {
		opts.Bank = &history.BankOptions{
			Seed: s.seed,
			// The shorter one runs out in the middle of a failover, and the longer one after it.
			Timeout:          pick(s.rand, 2*time.Second, 2*session),
			Racks:            []string{"", rack(2)},
			TransfersConfigs: pick(s.rand, nil, smallSegments),
			BalancesConfigs:  pick(s.rand, nil, compacted, compacted),
		}
	}
	return opts
}
