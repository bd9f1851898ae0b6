package assignor

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/ids"
)

func TestRangeCutsEqualTopicsAlikeWithStaticMembersFirst(t *testing.T) {
	a, b := topicID(0), topicID(1)
	both := []ids.TopicID{a, b}
	got := Range([]Member{
		{ID: "1", Topics: both},
		{ID: "2", InstanceID: "y", Topics: both},
		{ID: "3", InstanceID: "x", Topics: both},
	}, map[ids.TopicID]int32{a: 5, b: 5})
	want := []Assignment{{a: {4}, b: {4}}, {a: {2, 3}, b: {2, 3}}, {a: {0, 1}, b: {0, 1}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRangeBalancesEachTopic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGroup(t, 12, 6, 30)
		result := Range(g.members, g.partitions)
		for _, topic := range subscribed(g.members, ordered(g.members, staticFirst), g.partitions) {
			each := topic.partitions / len(topic.subscribers)
			for _, m := range topic.subscribers {
				if got := result[m][topic.id]; len(got) != each && len(got) != each+1 {
					t.Fatalf("%s got %v, want %d partitions or one more", g.members[m].ID, got, each)
				}
			}
		}
	})
}

func TestRangeKeepsThePlaceOfStaticMembersWithNewIDs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGroup(t, 12, 6, 30)
		want := Range(g.members, g.partitions)
		for i, m := range g.members {
			if m.InstanceID != "" {
				g.members[i].ID = fmt.Sprint(rapid.Int().Draw(t, "new id"), m.ID)
			}
		}
		if diff := cmp.Diff(want, Range(g.members, g.partitions)); diff != "" {
			t.Fatal(diff)
		}
	})
}
