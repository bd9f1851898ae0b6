package txn

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/ids"
)

// TestAnyRequestsLeaveNoTransactionHangingAndReplayToTheSameState has producers, old
// and new, say whatever they like while the coordinator fails over and meets faults.
func TestAnyRequestsLeaveNoTransactionHangingAndReplayToTheSameState(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := started(t, rapid.SampledFrom([]ids.ProducerEpoch{0, lastUsableEpoch - 2}).Draw(t, "epoch"))
		r.clusterV2 = rapid.Bool().Draw(t, "cluster v2")
		seen := []ids.Producer{r.m.identity("x").producer()}
		someone := func(t *rapid.T) ids.Producer {
			return seen[len(seen)-1-rapid.IntRange(0, min(2, len(seen)-1)).Draw(t, "age")]
		}
		flip := func(t *rapid.T, what string) bool { return rapid.Bool().Draw(t, what) }
		topic := rapid.SampledFrom([]string{"a", "b", "c"})
		var waiting []pending

		t.Repeat(map[string]func(*rapid.T){
			"start": func(*rapid.T) { waiting = append(waiting, r.init("x", ids.NoProducer)) },
			"bump":  func(t *rapid.T) { waiting = append(waiting, r.init("x", someone(t))) },
			"add": func(t *rapid.T) {
				waiting = append(waiting, r.add("x", someone(t), flip(t, "v2"), topic.Draw(t, "topic")))
			},
			"end": func(t *rapid.T) { waiting = append(waiting, r.end("x", someone(t), flip(t, "commit"), flip(t, "v2"))) },
			"wait": func(t *rapid.T) {
				r.pass(rapid.SampledFrom([]time.Duration{0, time.Second, timeout}).Draw(t, "time"))
			},
			"faults": func(t *rapid.T) {
				r.unreachable[topic.Draw(t, "topic")], r.noIDs, r.Refusal = flip(t, "unreachable"), flip(t, "no ids"), nil
				r.outOfTouch = flip(t, "out of touch")
				if flip(t, "refuse") {
					r.Refusal = kerr.CoordinatorNotAvailable
				}
			},
			"fail over": func(*rapid.T) { r.failOver(); waiting = nil },
			"": func(t *rapid.T) {
				if p := r.m.identity("x").successor(); !slices.Contains(seen, p) {
					seen = append(seen, p)
				}
				log := coordinator.Compacted(r.Log, rapid.IntRange(0, len(r.Log)).Draw(t, "cleaned"), false)
				if live, replayed := summary(r.m), summary(r.replay(log)); live != replayed {
					t.Fatalf("the state is\n%s\nand replays as\n%s", live, replayed)
				}
			},
		})

		clear(r.unreachable)
		r.Refusal, r.noIDs = nil, false
		r.pass(2 * timeout)
		if r.m.transactions.Len() > 0 || slices.ContainsFunc(waiting, func(request pending) bool { return request() == "" }) {
			t.Fatalf("something is stuck: %s", summary(r.m))
		}
		checkMarkers(r)
	})
}

// summary leaves out the partitions of a decided transaction, since only the live
// state knows which have their markers.
func summary(m *machine) string {
	i, partitions := m.identity("x"), m.partitions("x")
	if i.state.decided() {
		partitions = nil
	}
	return fmt.Sprintf("%+v %v in %d", *i, partitions, m.transactions.Len())
}

// checkMarkers holds the markers against the log: each partition that was ever added
// is in a decision, and the markers are those of the decisions, in their order.
func checkMarkers(r *rig) {
	describe := func(p ids.Producer, commit bool) string { return fmt.Sprint(p, commit) }
	var added partitionSet
	want, got := make(map[Partition][]string), make(map[Partition][]string)
	for _, record := range r.Log {
		if record.Value == nil {
			continue
		}
		i, partitions, _ := decodeValue(record.Value)
		if len(partitions.lacking(added)) > 0 {
			r.t.Fatalf("%+v has lost some of %v", i, added)
		}
		if added = partitions; i.state.decided() {
			for _, p := range partitions {
				want[p] = append(want[p], describe(i.producer(), i.state.commits()))
			}
			added = nil
		}
	}
	for _, m := range r.markers {
		got[m.Partition] = append(got[m.Partition], describe(m.Producer, m.Commit))
	}
	if !maps.EqualFunc(got, want, func(a, b []string) bool { return slices.Equal(slices.Compact(a), slices.Compact(b)) }) {
		r.t.Fatalf("the markers are %v, and the decisions %v", got, want)
	}
}
