package controller_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

func spareDir(node ids.NodeID) ids.DirID { return ids.DirID{0xee, byte(node)} }

// diskStep changes a node's own disk. After any such step it has a spare one too.
func (s script) diskStep(verb string, node ids.NodeID) {
	own, spare := []ids.DirID{{byte(node)}}, []ids.DirID{spareDir(node)}
	both := []ids.DirID{own[0], spare[0]}
	switch verb {
	case "fail":
		s.reportDisks(node, controller.DisksReport{Online: spare, Offline: own})
	case "admit":
		s.reportDisks(node, controller.DisksReport{Online: both})
	case "replace":
		s.reportDisks(node, controller.DisksReport{Online: []ids.DirID{{0xff, byte(node)}, spare[0]}})
	case "cordon":
		s.reportDisks(node, controller.DisksReport{Online: both, Cordoned: true})
	case "restart-failed":
		s.register(controller.Registration{Node: node, Dirs: spare, OfflineDirs: own, CleanEpoch: s.sender(node).Epoch})
	case "restart-mended":
		s.register(controller.Registration{Node: node, Dirs: both, CleanEpoch: s.sender(node).Epoch})
	default:
		s.Fatalf("there is no step %q", verb)
	}
}

func (s script) reportDisks(node ids.NodeID, r controller.DisksReport) {
	r.Epoch = s.image.Broker(node).DirsEpoch + 1
	s.accept(controller.Report{Sender: s.sender(node), Disks: &r})
}

func TestAReplicaInAnOfflineDirectoryIsAtMostACandidate(t *testing.T) {
	runScripts(t, map[string]string{
		"leadership moves, and it rejoins only once it is back": `1,2,3
			dir 1 own; fail 1 => 1,2,3 2@1 min=2 isr=2,3
			isr 2,3,1         => 1,2,3 2@1 min=2 isr=2,3
			admit 1           => 1,2,3 2@2 min=2 isr=2,3
			isr 2,3,1         => 1,2,3 2@2 min=2 isr=2,3,1`,
		"replicas in other directories go on": `1,2,3
			admit 1; dir 1 spare; fail 1,2 => 1,2,3 1@0 min=2 isr=1,2,3
			admit 1; replace 1,2           => 1,2,3 1@0 min=2 isr=1,2,3`,
		"the directory is reported after it failed": `1,2,3
			fail 1; dir 1 own => 1,2,3 2@1 min=2 isr=2,3`,
		"the only replica": `1
			dir 1 own; fail 1 => 1 none@1 min=1 last=1
			elect unclean     => ELIGIBLE_LEADERS_NOT_AVAILABLE
			elect preferred   => PREFERRED_LEADER_NOT_AVAILABLE
			topic unclean.leader.election.enable=true => 1 none@1 min=1 last=1
			admit 1           => 1 1@2 min=1 isr=1`,
		"an eligible replica": `1,2,3
			dir 2 own; fence 3,2 => 1,2,3 1@0 min=2 isr=1 elr=2
			fail 2               => 1,2,3 1@0 min=2 isr=1 last=2`,
		"its end does not count until it is back": `1,2,3
			dir 2 own; fence 3; recover 2,1; end 2 0:9 => 1,2,3 none@1 min=2 last=2(0:9),1
			fail 2; end 1 0:7; end 2 0:9               => 1,2,3 none@1 min=2 last=2,1(0:7)
			admit 2                                    => 1,2,3 none@2 min=2 last=2,1(0:7)
			end 2 0:5                                  => 1,2,3 1@3 min=2 isr=1`,
		"a move between directories": `1,2,3
			admit 3; dir 3 own; dir 3 spare; dir 3 own => 1,2,3 1@0 min=2 isr=1,2,3
			fail 3; dir 3 own                          => 1,2,3 1@0 min=2 isr=1,2
			dir 3 spare                                => 1,2,3 1@1 min=2 isr=1,2`,
	})
}

func TestARestartDoesNotClearAReplicaThatWasOffline(t *testing.T) {
	runScripts(t, map[string]string{
		"offline at the stop": `1,2,3
			dir 2 own; fence 3; fail 2; stop 2; restart-mended 2 => 1,2,3 1@0 min=2 isr=1 last=2`,
		"perhaps offline at the stop": `1,2,3
			fence 3; fail 2; stop 2; restart-mended 2 => 1,2,3 1@0 min=2 isr=1 last=2`,
		"offline at the start, which is not to be lost": `1
			dir 1 own; admit 1; restart-failed 1 => 1 none@1 min=1 last=1
			restart-failed 1                     => 1 none@1 min=1 last=1
			restart-mended 1                     => 1 1@2 min=1 isr=1`,
		"unregistered, and back with that disk": `1,2,3
			dir 2 own; fence 3; fail 2; unregister 2; recover 2 => 1,2,3 1@0 min=2 isr=1 last=2`,
	})
}

func TestAReplicaIsLostWithADiskThatIsReplaced(t *testing.T) {
	runScripts(t, map[string]string{
		"the last eligible replica": `1,2
			dir 1 own; fence 2; fail 1; unfence 2 => 1,2 none@1 min=1 last=1
			replace 1                             => 1,2 none@2 min=1
			dir 1 spare                           => 1,2 none@2 min=1`,
		"the only replica starts again": `1
			dir 1 own; fail 1; replace 1 => 1 1@2 min=1 isr=1`,
		"a late report of the old disk says nothing": `1,2
			dir 1 own; dir 1 gone => 1,2 1@0 min=1 isr=1,2`,
		"no directory says nothing": `1,2
			dir 1 own; dir 1 none => 1,2 1@0 min=1 isr=1,2`,
	})
}

func TestDirectoriesAreAppliedBeforeTheRestOfTheirReport(t *testing.T) {
	s := newScript(t, "1,2")
	s.run("dir 1 own")
	id, _ := s.first()
	s.accept(controller.Report{
		Sender: s.sender(1),
		Disks:  &controller.DisksReport{Epoch: 1, Online: []ids.DirID{{1}, spareDir(1)}},
		Dirs:   []controller.DirReport{{PartitionID: id, Dir: spareDir(1)}},
	})
	if _, p := s.first(); p.Leader != 1 || p.Replicas[0].Dir != spareDir(1) {
		t.Errorf("the partition is %+v, want it led from the new directory", p)
	}
}

func TestACordonedBrokerIsGivenNoReplica(t *testing.T) {
	s := newScript(t, "1,2")
	s.run("move 1,3; cordon 1,3,4,5; restart 4")
	for _, topic := range []topicRequest{sized("default", 6, -1), controller.InternalTopic(s.image, metadata.OffsetsTopic, 6, 3, nil)} {
		for _, p := range s.mustCreate(topic).Partitions() {
			if len(p.Replicas) != 2 || p.Replicas[0].Node+p.Replicas[1].Node != 2+6 {
				t.Errorf("%s has a partition on %v, want 2 and 6", topic.Topic, p.Replicas)
			}
		}
	}
	refused := func(topic topicRequest, want *kerr.Error) {
		t.Helper()
		outcomes, _ := s.create(topic)
		wantCode(t, outcomes[0].Err, want)
	}
	refused(sized("wide", 1, 3), kerr.InvalidReplicationFactor)
	refused(assigned("chosen", []int32{0, 2, 4}), kerr.InvalidReplicaAssignment)
	wantCode(t, s.step("move", "2,1"), kerr.InvalidReplicaAssignment)
	wantCode(t, s.step("cancel", ""), nil)

	s.run("cordon 2,6")
	refused(sized("none", 1, -1), kerr.InvalidReplicationFactor)
	s.run("admit 4")
	s.mustCreate(assigned("chosen", []int32{0, 4}))
}

func TestInternalTopicsGrowOnlyOntoBrokersThatAreNotCordoned(t *testing.T) {
	s := script{newCluster(t, 1, 0)}
	s.mustCreate(controller.InternalTopic(s.image, metadata.OffsetsTopic, 1, 3, nil))
	for node := ids.NodeID(2); node <= 3; node++ {
		s.register(controller.Registration{Node: node, OffsetsReplicas: 3, Cordoned: node == 2})
	}
	s.commit(controller.GrowInternalTopics(s.image, s.settings)...)
	if p, _ := s.image.Topic(metadata.OffsetsTopic).Partition(0); describe(p) != "1,3 1@0 min=1 isr=1 add=3" {
		t.Errorf("the partition is %s, want it to grow onto broker 3", describe(p))
	}
}

func TestALateReportOfADiskSinceReplacedLosesNothing(t *testing.T) {
	s := newScript(t, "1,2")
	id, _ := s.first()
	late := controller.Report{
		Sender: s.sender(1),
		Disks:  &controller.DisksReport{Online: []ids.DirID{{1}}},
		Dirs:   []controller.DirReport{{PartitionID: id, Dir: ids.DirID{1}}},
	}
	s.run("fail 1; replace 1; dir 1 spare")
	if records := controller.Accept(s.image, s.settings, late); len(records) > 0 {
		t.Errorf("it writes %+v", records)
	}
}
