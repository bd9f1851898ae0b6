package controller_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

func TestAMoveSwitchesToItsTargetInOneRecord(t *testing.T) {
	runScripts(t, map[string]string{
		"a follower leaves, and the epoch rises": `1,2,3
			move 1,2,4  => 1,2,4,3 1@0 min=2 isr=1,2,3 add=4 remove=3
			isr 1,2,3,4 => 1,2,4 1@1 min=2 isr=1,2,4`,
		"the leader leaves once all that are added are in sync": `1,2,3
			move 6,5,4      => 6,5,4,1,2,3 1@0 min=2 isr=1,2,3 add=4,5,6 remove=1,2,3
			isr 1,2,3,4,5   => 6,5,4,1,2,3 1@0 min=2 isr=1,2,3,4,5 add=4,5,6 remove=1,2,3
			isr 1,2,3,4,5,6 => 6,5,4 6@1 min=2 isr=4,5,6`,
		"a replica that stays need not be in sync": `1,2,3
			fence 2; move 2,3,4; isr 1,3,4 => 2,3,4 3@1 min=2 isr=3,4`,
		"growing keeps the epoch, and the old minimum until it is over": `1
			move 1,2,3 => 1,2,3 1@0 min=1 isr=1 add=2,3
			isr 1,2,3  => 1,2,3 1@0 min=2 isr=1,2,3`,
		"shrinking is at once if the target is in sync": `1,2,3
			topic min.insync.replicas=2; move 3,2 => 3,2 3@1 min=2 isr=2,3`,
		"but waits for syncs if the minimum falls to 1": `1,2,3
			move 3,2 => 3,2,1 1@0 min=2->1 isr=1,2,3 remove=1
			synced   => 3,2 3@1 min=1 isr=2,3`,
		"shrinking waits for all of the target": `1,2,3
			isr 1,2; move 2,3 => 2,3,1 1@0 min=2 isr=1,2 remove=1
			isr 1,2,3; synced => 2,3 2@1 min=1 isr=2,3`,
		"reordering moves nothing": `1,2,3
			move 3,2,1      => 3,2,1 1@0 min=2 isr=1,2,3
			elect preferred => 3,2,1 3@1 min=2 isr=1,2,3`,
		"a dead replica is replaced": `1,2,3
			topic min.insync.replicas=3; fence 3; move 1,2,4; isr 1,2,4 => 1,2,4 1@1 min=3 isr=1,2,4`,
	})
}

func TestAMoveWaitsRatherThanDoHarm(t *testing.T) {
	runScripts(t, map[string]string{
		"for a target that is down": `1,2
			fence 2; move 2    => 2,1 1@0 min=1 isr=1 remove=1
			unfence 2; isr 1,2 => 2 2@1 min=1 isr=2`,
		"for a leader": `1,2,3
			fence 3,2,1; move 2 => 2,1,3 none@1 min=2 elr=2,1 remove=1,3
			unfence 2; synced   => 2 2@3 min=1 isr=2`,
		"for the minimum ISR": `1,2,3
			isr 1; move 2,3,4; isr 1,4 => 2,3,4,1 1@0 min=2 isr=1,4 add=4 remove=1
			fence 1                    => 2,3,4,1 4@1 min=2 isr=4 elr=1 add=4 remove=1
			isr 4,2                    => 2,3,4 4@2 min=2 isr=4,2`,
		"but not if it takes no copy away": `1,2,3
			fence 3; topic min.insync.replicas=3; fence 2 => 1,2,3 1@0 min=3 isr=1 elr=2
			move 1,2,4; isr 1,4                           => 1,2,4 1@1 min=3 isr=1,4 elr=2`,
	})
}

func TestAMoveInFlightCanBeReplaced(t *testing.T) {
	runScripts(t, map[string]string{
		"by another": `1,2,3
			move 1,2,4; move 1,2,5 => 1,2,5,3,4 1@0 min=2 isr=1,2,3 add=5 remove=3,4
			isr 1,2,3,5            => 1,2,5 1@1 min=2 isr=1,2,5`,
		"by the original replicas": `1,2,3
			move 1,2,4; move 1,2,3 => 1,2,3 1@1 min=2 isr=1,2,3`,
		"by one that removes nothing": `1,2,3
			isr 1,2; move 2,3; move 1,2,3 => 1,2,3 1@0 min=2 isr=1,2`,
		"and still waits for what the first was adding": `1
			move 1,2; move 1,2,3; isr 1,3 => 1,2,3 1@0 min=1 isr=1,3 add=2,3`,
		"without raising the minimum": `1,2
			move 1,3; move 1,4 => 1,4,2,3 1@0 min=1 isr=1,2 add=4 remove=2,3`,
		"without dropping the last copy": `1
			move 2,3; isr 1,2; fence 1; move 4 => 4,1,2,3 2@1 min=1 isr=2 add=4 remove=1,2,3
			isr 2,4                            => 4 4@2 min=1 isr=4`,
	})
}

func TestACancelReturnsToTheOriginalReplicas(t *testing.T) {
	runScripts(t, map[string]string{
		"in the order that the move gave them": `1,2,3
			move 3,4,5; isr 1,2,3,4; cancel => 3,1,2 1@1 min=2 isr=1,2,3
			cancel                          => NO_REASSIGNMENT_IN_PROGRESS`,
		"of the first move, if it was replaced": `1,2,3
			move 1,2,4; move 1,2,5; cancel => 1,2,3 1@1 min=2 isr=1,2,3`,
		"keeping the epoch if nothing goes": `1,2,3
			isr 1,2; move 2,3; cancel => 2,3,1 1@0 min=2 isr=1,2`,
		"taking leadership back": `1
			move 2,3; isr 1,2; elect preferred; cancel => 1 1@2 min=1 isr=1`,
		"once they make up the minimum": `1,2,3
			move 1,4,5; isr 1,4; cancel => 1,2,3,4,5 1@0 min=2 isr=1,4 remove=4,5
			isr 1,4,2                   => 1,2,3 1@1 min=2 isr=1,2`,
		"never at the cost of the last copy": `1
			move 2,3; isr 1,2; fence 1; cancel                => INVALID_REPLICA_ASSIGNMENT
			topic unclean.leader.election.enable=true; cancel => 1,2,3 2@1 min=1 isr=2 remove=2,3
			unfence 1; isr 2,1                                => 1 1@2 min=1 isr=1`,
	})
}

func TestAFixedReplicationFactorIsThatOfTheTarget(t *testing.T) {
	runScripts(t, map[string]string{
		"during a move too": `1,2
			same-size-move 1,2,3             => INVALID_REPLICATION_FACTOR
			move 1,3,4; same-size-move 1,2   => INVALID_REPLICATION_FACTOR
			same-size-move 1,3,5             => 1,3,5,2,4 1@0 min=1 isr=1,2 add=3,5 remove=2,4`,
	})
}

func TestReassignGivesKafkasErrorsInKafkasOrder(t *testing.T) {
	s := newScript(t, "1,2")
	s.run("fence 6")
	to := func(topic string, index int32, nodes []ids.NodeID) controller.Reassignment {
		return controller.Reassignment{NamedPartition: controller.NamedPartition{Topic: topic, Index: index}, Replicas: nodes}
	}
	tests := []struct {
		request controller.Reassignment
		want    *kerr.Error
	}{
		{to("absent", 0, nil), kerr.UnknownTopicOrPartition},
		{to("t", 1, []ids.NodeID{9}), kerr.UnknownTopicOrPartition},
		{to("t", -1, nil), kerr.UnknownTopicOrPartition},
		{to("t", 0, []ids.NodeID{}), kerr.InvalidReplicaAssignment},
		{to("t", 0, []ids.NodeID{9}), kerr.InvalidReplicaAssignment},
		{to("t", 0, []ids.NodeID{1, -1}), kerr.InvalidReplicaAssignment},
		{to("t", 0, []ids.NodeID{1, 2, 1}), kerr.InvalidReplicaAssignment},
		{to("t", 0, []ids.NodeID{1, 3}), nil},
		{to("t", 0, []ids.NodeID{1, 6}), nil},
		{to("t", 0, []ids.NodeID{1}), kerr.InvalidReplicationFactor},
		{to("t", 0, nil), kerr.NoReassignmentInProgress},
	}
	var list []controller.Reassignment
	for _, test := range tests {
		list = append(list, test.request)
	}
	records, errs, _ := controller.Reassign(s.image, s.settings, list, false)
	for i, test := range tests {
		wantCode(t, errs[i], test.want)
	}
	s.commit(records...)
	if _, p := s.first(); len(records) != 1 || describe(p) != "1,6,2 1@0 min=1 isr=1,2 add=6 remove=2" {
		t.Errorf("%d records lead to %s", len(records), describe(p))
	}
	if records, _, _ := controller.Reassign(s.image, s.settings, list[8:9], false); len(records) > 0 {
		t.Errorf("the same target again writes %+v", records)
	}
	_, _, err := controller.Reassign(s.image, s.settings, make([]controller.Reassignment, controller.MaxNamedPartitions+1), true)
	wantCode(t, err, kerr.PolicyViolation)
}

func TestSurvivingReplicasKeepTheirDirectories(t *testing.T) {
	s := newScript(t, "1,2,3")
	for node := ids.NodeID(1); node <= 3; node++ {
		s.reportDir(node, ids.DirID{byte(node)})
	}
	s.run("move 4,3,2; isr 1,2,3,4")
	want := []metadata.Replica{{Node: 4}, {Node: 3, Dir: ids.DirID{3}}, {Node: 2, Dir: ids.DirID{2}}}
	if _, p := s.first(); !slices.Equal(p.Replicas, want) {
		t.Errorf("the replicas are %v, want %v", p.Replicas, want)
	}
}
