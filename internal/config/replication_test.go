package config

import (
	"math"
	"testing"
	"time"
)

func TestEachReplicationSettingReachesItsField(t *testing.T) {
	b, notices := mustLoad(t, given(`replica.lag.time.max.ms=6 replica.fetch.wait.max.ms=2 replica.fetch.backoff.ms=3
		replica.socket.timeout.ms=4 replica.fetch.max.bytes=5 replica.fetch.response.max.bytes=7 min.insync.replicas=8
		auto.leader.rebalance.enable=false leader.imbalance.check.interval.seconds=9223372036854775807
		controller.quorum.election.timeout.ms=9 initial.broker.registration.timeout.ms=10 controlled.shutdown.enable=false
		controller.quorum.auto.join.enable=false num.partitions=11 default.replication.factor=1
		replica.selector.class=`+rackAwareSelector))
	const ms = time.Millisecond
	expect(t, "notices", notices, nil)
	expect(t, "replication", b.Replication, Replication{
		LagTimeMax: 6 * ms, FetchWait: 2 * ms, FetchBackoff: 3 * ms, SocketTimeout: 4 * ms, FetchMaxBytes: 5, FetchResponseMaxBytes: 7,
		RackAwareReads: true, RebalanceInterval: time.Duration(math.MaxInt64).Truncate(time.Second), MinISR: 8,
	})
	expect(t, "quorum", b.Quorum, Quorum{
		NoAutoJoin: true, ElectionTimeout: 9 * ms, HeartbeatInterval: 250 * ms, SessionTimeout: 3000 * ms, RegistrationTimeout: 10 * ms,
	})
	expect(t, "topic defaults", b.TopicDefaults, TopicDefaults{Partitions: 11, Replicas: 1})
}

func TestAFollowerMustNotBeGivenUpWhileItWaits(t *testing.T) {
	expectFault(t, given("replica.lag.time.max.ms=499"), "replica.lag.time.max.ms", "at least replica.fetch.wait.max.ms (500)")
	expectFault(t, given("replica.socket.timeout.ms=499"), "replica.socket.timeout.ms", "at least replica.fetch.wait.max.ms (500)")
}

func TestThrottlesFollowTheirOverrides(t *testing.T) {
	const leader, follower = "leader.replication.throttled.rate", "follower.replication.throttled.rate"
	live := withSet(t).Live(Dynamic{})
	expect(t, "by default", []int64{live.LeaderThrottle, live.FollowerThrottle}, []int64{math.MaxInt64, math.MaxInt64})
	live = live.Live(Dynamic{PerBroker: map[string]string{leader: "1"}, Cluster: map[string]string{leader: "2", follower: "3"}})
	expect(t, "altered", []int64{live.LeaderThrottle, live.FollowerThrottle}, []int64{1, 3})

	topic := live.Topic(map[string]string{
		"leader.replication.throttled.replicas":   "*",
		"follower.replication.throttled.replicas": "0:1, ,2:03,4294967297:1",
	})
	listed := topic.FollowerThrottled
	expect(t, "every replica", topic.LeaderThrottled.Has(5, 6), true)
	expect(t, "listed", []bool{listed.Has(0, 1), listed.Has(2, 3), listed.Has(1, 0), listed.Has(1, 1)}, []bool{true, true, false, false})
	expect(t, "no list", live.Topic(nil).LeaderThrottled.Has(0, 1), false)
}

func TestTheMinimumISRCountsOnlyWhereItIsSet(t *testing.T) {
	for value, want := range map[string]int32{"02": 2, "0": 0, "two": 0} {
		got, ok := MinISRIn(map[string]string{MinISR: value})
		expect(t, value, []any{got, ok}, []any{want, want > 0})
	}
	_, ok := MinISRIn(nil)
	expect(t, "absent", ok, false)
}
