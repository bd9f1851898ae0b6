package history

import (
	"slices"
	"testing"
)

func TestAPartitionHasOneOwnerAtATime(t *testing.T) {
	first := Tenure{Member: "a", From: 1, Until: 5}
	for name, test := range map[string]struct {
		second Tenure
		want   []string
	}{
		"one after the other":           {Tenure{Member: "b", From: 6, Until: 7}, nil},
		"of another partition":          {Tenure{Member: "b", Partition: 1, From: 2, Until: 7}, nil},
		"stale news, and no commit":     {Tenure{Member: "b", From: 2}, nil},
		"the old owner commits late":    {Tenure{Member: "b", From: 4, Until: 7}, []string{"two owners"}},
		"one within the other's tenure": {Tenure{Member: "b", From: 2, Until: 3}, []string{"two owners"}},
	} {
		if err := Check(History{Tenures: []Tenure{test.second, first}}); !slices.Equal(violations(err), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}

func TestEveryBrokerKnowsEachConfirmedDecision(t *testing.T) {
	d := Decisions{Confirmed: []string{"a"}, Known: map[int32][]string{1: {"a"}, 2: {"a", "in doubt"}}}
	if err := Check(History{Decisions: d}); err != nil {
		t.Error(err)
	}
	d.Known[3] = []string{"in doubt"}
	if err := Check(History{Decisions: d}); !slices.Equal(violations(err), []string{"decision lost"}) {
		t.Errorf("got %v, want a lost decision", err)
	}
}

func TestATopicGoesOnlyWhenAskedAndLeavesNothingToTheNext(t *testing.T) {
	whole := []Replica{replica(1, a1)}
	for name, test := range map[string]struct {
		deletion Outcome
		replicas []Replica
		want     []string
	}{
		"alive":                    {"", whole, nil},
		"deleted":                  {Committed, nil, nil},
		"in doubt, and gone":       {InDoubt, nil, nil},
		"in doubt, and whole":      {InDoubt, whole, nil},
		"in doubt, and empty":      {InDoubt, []Replica{replica(1)}, []string{"lost"}},
		"gone unasked":             {"", nil, []string{"lost"}},
		"back":                     {Committed, whole, []string{"undead"}},
		"has a record of the last": {"", []Replica{replica(1, a1, b2)}, []string{"invented"}},
	} {
		p := Partition{Name: "it", Sent: []Record{a1}, Acknowledged: entries(a1), Replicas: test.replicas}
		if err := Check(History{Lives: []Life{{p, test.deletion}}}); !slices.Equal(violations(err), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}
