package controller_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
)

// reversed has a topic whose partitions are led by broker 1 and prefer broker 2.
func reversed(t *testing.T, partitions int32) *cluster {
	t.Helper()
	c := newCluster(t, 2, 1)
	var rows [][]int32
	var list []controller.Reassignment
	for index := range partitions {
		rows = append(rows, []int32{index, 1, 2})
		list = append(list, controller.Reassignment{
			NamedPartition: controller.NamedPartition{Topic: "t", Index: index}, Replicas: []ids.NodeID{2, 1},
		})
	}
	c.mustCreate(assigned("t", rows...))
	records, _, _ := controller.Reassign(c.image, c.settings, list, false)
	c.commit(records...)
	return c
}

func TestElectLeadersAnswersForEachPartitionNamed(t *testing.T) {
	c := reversed(t, 2)
	c.mustCreate(assigned("fine", []int32{0, 1}))
	c.mustCreate(assigned("stuck", []int32{0, 3, 1}))
	names := []controller.NamedPartition{
		{Topic: "t"}, {Topic: "absent"}, {Topic: "t", Index: 2}, {Topic: "fine"}, {Topic: "stuck"}, {Topic: "t"},
	}
	for name, test := range map[string]struct {
		names   []controller.NamedPartition
		records int
		want    []*kerr.Error
	}{
		"named": {names, 1, []*kerr.Error{
			nil, kerr.UnknownTopicOrPartition, kerr.UnknownTopicOrPartition, kerr.ElectionNotNeeded, kerr.PreferredLeaderNotAvailable, nil,
		}},
		"none":                    {names[:0], 0, nil},
		"all that need something": {nil, 2, []*kerr.Error{kerr.PreferredLeaderNotAvailable, nil, nil}},
	} {
		records, elections, err := controller.ElectLeaders(c.image, c.settings, false, test.names)
		if err != nil || len(records) != test.records || len(elections) != len(test.want) {
			t.Fatalf("%s: %d records, %v, %v", name, len(records), elections, err)
		}
		for i, want := range test.want {
			wantCode(t, elections[i].Err, want)
		}
	}
	_, _, err := controller.ElectLeaders(c.image, c.settings, false, make([]controller.NamedPartition, controller.MaxNamedPartitions+1))
	wantCode(t, err, kerr.PolicyViolation)
}

func TestPreferredLeadersReturnInBatches(t *testing.T) {
	c := reversed(t, controller.MaxPreferredElections+1)
	c.mustCreate(assigned("stuck", []int32{0, 3, 1}))
	for _, want := range []int{controller.MaxPreferredElections, 1, 0} {
		records := controller.PreferLeaders(c.image, c.settings)
		if c.commit(records...); len(records) != want {
			t.Errorf("%d leaders moved, want %d", len(records), want)
		}
	}
}
