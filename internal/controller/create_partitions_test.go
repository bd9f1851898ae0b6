package controller_test

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/controller"
)

type growRequest = kmsg.CreatePartitionsRequestTopic

func growth(name string, count int32, brokers ...[]int32) growRequest {
	req := growRequest{Topic: name, Count: count}
	for _, replicas := range brokers {
		req.Assignment = append(req.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: replicas})
	}
	return req
}

func TestCreatePartitionsGrowsATopicOrLeavesItAlone(t *testing.T) {
	noAssignments := growRequest{Topic: "t", Count: 3, Assignment: []kmsg.CreatePartitionsRequestTopicAssignment{}}
	for name, test := range map[string]struct {
		req  growRequest
		want *kerr.Error
	}{
		"placed":              {growth("t", 5), nil},
		"assigned":            {growth("t", 4, []int32{2, 1}, []int32{3, 1}), nil},
		"to the limit":        {growth("t", 2+controller.MaxNewPartitions), nil},
		"unknown topic":       {growth("u", math.MaxInt32), kerr.UnknownTopicOrPartition},
		"same count":          {growth("t", 2, []int32{1, 2}), kerr.InvalidPartitions},
		"fewer":               {growth("t", math.MinInt32), kerr.InvalidPartitions},
		"empty is not null":   {noAssignments, kerr.InvalidReplicaAssignment},
		"too few assignments": {growth("t", 4, []int32{1, 2}), kerr.InvalidReplicaAssignment},
		"other replica count": {growth("t", 3, []int32{1}), kerr.InvalidReplicaAssignment},
		"last one is bad":     {growth("t", 4, []int32{1, 2}, []int32{1, 9}), kerr.InvalidReplicaAssignment},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 2, 1)
			want := c.mustCreate(sized("t", 2, 2)).NumPartitions()
			records, errs, err := controller.CreatePartitions(c.image, c.settings, []growRequest{test.req})
			if err != nil {
				t.Fatal(err)
			}
			c.commit(records...)
			if wantCode(t, errs[0], test.want); test.want == nil {
				want = test.req.Count
			}
			topic := c.image.Topic("t")
			if last, _ := topic.Partition(want - 1); topic.NumPartitions() != want || len(last.Replicas) != 2 {
				t.Errorf("the topic has %d partitions, want %d; the last is %+v", topic.NumPartitions(), want, last)
			}
		})
	}
}

func TestAddedPartitionsCarryOnRoundTheBrokers(t *testing.T) {
	c := newCluster(t, 2, 0)
	first, _ := c.mustCreate(sized("t", 1, 1)).Partition(0)
	records, _, _ := controller.CreatePartitions(c.image, c.settings, []growRequest{growth("t", 2)})
	c.commit(records...)
	if second, ok := c.image.Topic("t").Partition(1); !ok || second.Leader == first.Leader {
		t.Errorf("the partitions are %+v and %+v", first, second)
	}
}

func TestAddingTooManyPartitionsIsRefusedWhole(t *testing.T) {
	c := newCluster(t, 1, 0)
	c.mustCreate(sized("a", 1, 1))
	c.mustCreate(sized("b", 1, 1))
	for _, count := range []int32{1 + controller.MaxNewPartitions, math.MaxInt32} {
		_, _, err := controller.CreatePartitions(c.image, c.settings, []growRequest{growth("a", 2), growth("b", count)})
		wantCode(t, err, kerr.PolicyViolation)
	}
}

func TestPartitionsAddedDuringAMoveAreLikeItsTarget(t *testing.T) {
	c := newScript(t, "1,2,3")
	c.run("move 1,2,4")
	records, _, _ := controller.CreatePartitions(c.image, c.settings, []growRequest{growth("t", 2)})
	c.commit(records...)
	if added, _ := c.image.Topic("t").Partition(1); len(added.Replicas) != 3 || added.MinISR != 2 {
		t.Errorf("the new partition is %+v", added)
	}
}
