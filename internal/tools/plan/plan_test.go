package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/tools/plan"
)

// nodesIn returns a node for each letter, which is its rack. A capital one is down.
func nodesIn(racks string) (nodes []plan.Node) {
	for i, rack := range strings.Split(racks, "") {
		nodes = append(nodes, plan.Node{ID: int32(i), Rack: strings.ToLower(rack)})
		if rack != strings.ToLower(rack) {
			nodes[i].Closed = "down"
		}
	}
	return nodes
}

// topic returns partitions that go round the first nodes.
func topic(name string, count, replicas, nodes int32) (partitions []plan.Partition) {
	for index := range count {
		p := plan.Partition{Topic: name, Index: index, Bytes: int64(count - index)}
		for i := range replicas {
			p.Replicas = append(p.Replicas, (index+i)%nodes)
		}
		partitions = append(partitions, p)
	}
	return partitions
}

func drawCluster(t *rapid.T, racks string) (nodes []plan.Node, partitions []plan.Partition) {
	nodes = nodesIn(rapid.StringMatching("["+racks+"]{2,8}").Draw(t, "racks"))
	ids := make([]int32, len(nodes))
	for i := range ids {
		ids[i] = int32(i)
	}
	for i := range rapid.IntRange(0, 60).Draw(t, "partitions") {
		replicas := rapid.Permutation(ids).Draw(t, "order")[:rapid.IntRange(1, min(3, len(ids)-1)).Draw(t, "replicas")]
		partitions = append(partitions, plan.Partition{Topic: fmt.Sprint(i % 3), Index: int32(i), Replicas: replicas})
	}
	return nodes, partitions
}

// apply returns the partitions after some moves, and how many replicas those copy.
func apply(t rapid.TB, partitions []plan.Partition, moves []plan.Move) (_ []plan.Partition, copies int) {
	partitions = slices.Clone(partitions)
	for _, m := range moves {
		p := &partitions[slices.IndexFunc(partitions, func(p plan.Partition) bool { return p.Topic == m.Topic && p.Index == m.Partition })]
		if !slices.Equal(m.From, p.Replicas) || len(slices.Compact(slices.Sorted(slices.Values(m.To)))) != len(m.To) {
			t.Fatalf("%v cannot apply to %v", m, p)
		}
		p.Replicas, copies = m.To, copies+len(m.Added())
	}
	return partitions, copies
}

func loads(nodes int, partitions []plan.Partition) (held, led []int) {
	held, led = make([]int, nodes), make([]int, nodes)
	for _, p := range partitions {
		led[p.Replicas[0]]++
		for _, node := range p.Replicas {
			held[node]++
		}
	}
	return held, led
}

func racksOf(nodes []plan.Node, replicas []int32) int {
	racks := map[string]bool{}
	for _, node := range nodes {
		if replicas == nil || slices.Contains(replicas, node.ID) {
			racks[node.Rack] = true
		}
	}
	return len(slices.Collect(maps.Keys(racks)))
}

func TestWithoutRacksABalanceIsEvenAndCopiesTheLeastThatCanBe(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, before := drawCluster(t, "a")
		after, copies := apply(t, before, plan.Balance(nodes, before))
		was, _ := loads(len(nodes), before)
		is, _ := loads(len(nodes), after)
		if slices.Max(is)-slices.Min(is) > 1 {
			t.Fatalf("the nodes hold %v", is)
		}
		// The best that any plan can do is to leave the extra replicas with those that have most.
		least := 0
		slices.Sort(was)
		slices.Sort(is)
		for i := range was {
			least += max(was[i]-is[i], 0)
		}
		if copies != least {
			t.Fatalf("from %v to %v takes %d copies, not %d", was, is, least, copies)
		}
	})
}

func TestABalancePutsEachPartitionOnAsManyRacksAsItCanHaveAndIsFinal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, before := drawCluster(t, "abc")
		after, _ := apply(t, before, plan.Balance(nodes, before))
		for i, p := range after {
			if len(p.Replicas) != len(before[i].Replicas) || racksOf(nodes, p.Replicas) != min(len(p.Replicas), racksOf(nodes, nil)) {
				t.Fatalf("%v became %v", before[i], p)
			}
		}
		if again := plan.Balance(nodes, after); len(again) > 0 {
			t.Fatalf("a second plan has %v", again)
		}
	})
}

func TestVacatingCopiesOnlyWhatTheNodeHasAndLosesNoRackThatIsLeft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, before := drawCluster(t, "abc")
		moves, err := plan.Vacate(nodes, before, 0)
		if err != nil {
			t.Fatal(err)
		}
		after, copies := apply(t, before, moves)
		was, _ := loads(len(nodes), before)
		if is, _ := loads(len(nodes), after); is[0] != 0 || copies != was[0] {
			t.Fatalf("from %v to %v in %d copies", was, is, copies)
		}
		for i, p := range after {
			if racksOf(nodes, p.Replicas) < min(racksOf(nodes, before[i].Replicas), racksOf(nodes[1:], nil)) {
				t.Fatalf("%v became %v", before[i], p)
			}
		}
	})
}

func TestANewNodeGetsAShareOfEveryTopicAndOfTheLeaders(t *testing.T) {
	big, before := topic("big", 48, 3, 3), topic("other", 48, 3, 3)
	for i := range 200 {
		before = append(before, topic(fmt.Sprint("small", i), 1, 3, 3)...)
	}
	before = append(big, before...)
	after, _ := apply(t, before, plan.Balance(nodesIn("aaaa"), before))
	if held, _ := loads(4, after[:len(big)]); held[3] < 34 || held[3] > 38 {
		t.Errorf("of the big topic, the nodes hold %v", held)
	}
	if _, led := loads(4, after); slices.Max(led)-slices.Min(led) > 1 {
		t.Errorf("the nodes lead %v", led)
	}
	if slices.Contains(after[0].Replicas, 3) {
		t.Error("the largest partition is copied")
	}
}

func TestLeadershipPassesByWayOfANodeThatHasItsShare(t *testing.T) {
	before := []plan.Partition{{Index: 0, Replicas: []int32{0, 1}}, {Index: 1, Replicas: []int32{0}}, {Index: 2, Replicas: []int32{1, 2}}}
	after, copies := apply(t, before, plan.Balance(nodesIn("aaa"), before))
	if _, led := loads(3, after); copies != 0 || !slices.Equal(led, []int{1, 1, 1}) {
		t.Errorf("after %d copies the nodes lead %v", copies, led)
	}
}

func TestAResizeKeepsWhatItCanAndEvensTheLeaders(t *testing.T) {
	for _, test := range []struct {
		racks                   string
		from, to, nodes, racked int
	}{{"aabbcc", 1, 3, 1, 3}, {"aabb", 3, 2, 4, 2}, {"aaa", 3, 1, 3, 1}} {
		nodes, before := nodesIn(test.racks), topic("t", 12, int32(test.from), int32(test.nodes))
		moves, err := plan.Resize(nodes, before, "t", test.to)
		after, copies := apply(t, before, moves)
		if _, led := loads(len(nodes), after); err != nil || copies != 12*max(test.to-test.from, 0) || slices.Max(led) > 4 {
			t.Errorf("%v: %d copies, the nodes lead %v, and the error is %v", test, copies, led, err)
		}
		for _, p := range after {
			if len(p.Replicas) != test.to || racksOf(nodes, p.Replicas) != test.racked {
				t.Errorf("%v: %v", test, p)
			}
		}
	}
}

func TestAPlanThatWouldBeLessSafeIsRefusedWithTheReason(t *testing.T) {
	for racks, want := range map[string]string{
		"abc":   "topic t needs a node for each of 3 replicas, and has 2 to choose from",
		"abcbA": "topic t needs a replica on node 4, which is down; no other would keep it as safe",
	} {
		if _, err := plan.Vacate(nodesIn(racks), topic("t", 1, 3, 3), 0); fmt.Sprint(err) != want {
			t.Errorf("%s: got %v, want %s", racks, err, want)
		}
	}
}

func BenchmarkBalance(b *testing.B) {
	nodes, partitions := nodesIn("abcabcabcabc"), topic("t", 100_000, 3, 9)
	for b.Loop() {
		plan.Balance(nodes, partitions)
	}
}
