package assignor

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/ids"
)

type group struct {
	members    []Member
	partitions map[ids.TopicID]int32
}

func topicID(n int) ids.TopicID { return ids.TopicID{1, byte(n >> 8), byte(n)} }

// drawGroup draws a group whose current assignments may overlap, and may name topics
// and partitions that are not subscribed or do not exist.
func drawGroup(t *rapid.T, maxMembers, maxTopics, maxPartitions int) group {
	g := group{partitions: map[ids.TopicID]int32{}}
	topics := rapid.IntRange(1, maxTopics).Draw(t, "topics")
	for n := range topics {
		g.partitions[topicID(n)] = int32(rapid.IntRange(0, maxPartitions).Draw(t, "partitions"))
	}
	anyTopic := rapid.Map(rapid.IntRange(0, topics), topicID)
	equal := rapid.Bool().Draw(t, "equal subscriptions")
	for i := range rapid.IntRange(1, maxMembers).Draw(t, "members") {
		m := Member{ID: fmt.Sprint("m", i), Topics: rapid.SliceOfN(anyTopic, 0, topics+1).Draw(t, "subscription")}
		if equal && i > 0 {
			m.Topics = g.members[0].Topics
		}
		if rapid.Bool().Draw(t, "static") {
			m.InstanceID = fmt.Sprint("i", maxMembers-i)
		}
		m.Current = rapid.MapOf(anyTopic, rapid.SliceOf(rapid.Int32Range(-1, int32(maxPartitions)))).Draw(t, "current")
		g.members = append(g.members, m)
	}
	return g
}

// settle makes the result of assign the current assignment.
func (g group) settle(assign Func) {
	for i, a := range assign(g.members, g.partitions) {
		g.members[i].Current = a
	}
}

func size(a Assignment) (n int) {
	for _, partitions := range a {
		n += len(partitions)
	}
	return n
}

type failer interface{ Fatalf(string, ...any) }

// checkComplete demands that every subscribed partition goes to one subscriber.
func (g group) checkComplete(t failer, result []Assignment) {
	got, want := map[ids.TopicID][]int32{}, map[ids.TopicID]bool{}
	for i, m := range g.members {
		for _, id := range m.Topics {
			want[id] = true
		}
		for id, partitions := range result[i] {
			if !slices.Contains(m.Topics, id) || len(partitions) == 0 || !slices.IsSorted(partitions) {
				t.Fatalf("%s, subscribed to %v, got %v of %v", m.ID, m.Topics, partitions, id)
			}
			got[id] = append(got[id], partitions...)
		}
	}
	for id := range want {
		slices.Sort(got[id])
		for i, n := range got[id] {
			if int(n) != i {
				t.Fatalf("partitions of %v: %v", id, got[id])
			}
		}
		if len(got[id]) != int(g.partitions[id]) {
			t.Fatalf("%d of the %d partitions of %v are assigned", len(got[id]), g.partitions[id], id)
		}
	}
}

func forBoth(t *testing.T, property func(*rapid.T, Func)) {
	for _, name := range []string{UniformName, RangeName} {
		assign, _ := ByName(name)
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) { property(t, assign) }))
	}
}

func TestEveryPartitionGoesToOneSubscriber(t *testing.T) {
	forBoth(t, func(t *rapid.T, assign Func) {
		g := drawGroup(t, 12, 6, 30)
		g.checkComplete(t, assign(g.members, g.partitions))
	})
}

func TestUnchangedGroupMovesNothing(t *testing.T) {
	forBoth(t, func(t *rapid.T, assign Func) {
		g := drawGroup(t, 12, 6, 30)
		g.settle(assign)
		for i, a := range assign(g.members, g.partitions) {
			if diff := cmp.Diff(g.members[i].Current, a); diff != "" {
				t.Fatalf("%s: %s", g.members[i].ID, diff)
			}
		}
	})
}

func TestOrderOfInputDoesNotMatter(t *testing.T) {
	forBoth(t, func(t *rapid.T, assign Func) {
		g := drawGroup(t, 12, 6, 30)
		want := map[string]Assignment{}
		for i, a := range assign(g.members, g.partitions) {
			want[g.members[i].ID] = a
		}
		shuffled := rapid.Permutation(g.members).Draw(t, "order")
		for i := range shuffled {
			shuffled[i].Topics = rapid.Permutation(shuffled[i].Topics).Draw(t, "topic order")
		}
		for i, a := range assign(shuffled, g.partitions) {
			if diff := cmp.Diff(want[shuffled[i].ID], a); diff != "" {
				t.Fatalf("%s: %s", shuffled[i].ID, diff)
			}
		}
	})
}

func TestEmptyGroupGetsNothing(t *testing.T) {
	for _, assign := range []Func{Uniform, Range} {
		if got := assign(nil, map[ids.TopicID]int32{topicID(0): 3}); len(got) != 0 {
			t.Errorf("got %v", got)
		}
	}
}

func TestUnknownNameHasNoAssignor(t *testing.T) {
	if _, ok := ByName("sticky"); ok {
		t.Error("found an assignor")
	}
}

// largeGroup subscribes each member to each topic with the given probability.
func largeGroup(members, topics, partitions int, probability float64) group {
	random := rand.New(rand.NewPCG(1, 2))
	g := group{partitions: map[ids.TopicID]int32{}}
	for n := range topics {
		g.partitions[topicID(n)] = int32(partitions / topics)
	}
	for i := range members {
		m := Member{ID: fmt.Sprint("m", i)}
		for n := range topics {
			if random.Float64() < probability {
				m.Topics = append(m.Topics, topicID(n))
			}
		}
		g.members = append(g.members, m)
	}
	return g
}

func BenchmarkUniform(b *testing.B) {
	groups := map[string]group{
		"200x2000/equal":         largeGroup(200, 20, 2000, 1),
		"200x2000/differing":     largeGroup(200, 20, 2000, 0.5),
		"1000x100000/equal":      largeGroup(1000, 1000, 100_000, 1),
		"1000x100000/differing":  largeGroup(1000, 1000, 100_000, 0.5),
		"1000x100000/few-topics": largeGroup(1000, 100, 100_000, 0.03),
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		g := groups[name]
		for _, before := range []int{0, 1, len(g.members) / 2, len(g.members) - 1} {
			b.Run(fmt.Sprintf("%s/from-%d-members", name, before), func(b *testing.B) {
				members := slices.Clone(g.members)
				group{members[:before], g.partitions}.settle(Uniform)
				for b.Loop() {
					Uniform(members, g.partitions)
				}
			})
		}
	}
}
