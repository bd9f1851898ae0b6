package controller_test

import (
	"testing"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
)

func (s script) reportDir(node ids.NodeID, dir ids.DirID) {
	id, _ := s.first()
	s.accept(controller.Report{Sender: s.sender(node), Dirs: []controller.DirReport{{PartitionID: id, Dir: dir}}})
}

func TestAProposalAppliesOnceAndWithoutUntrustedAdditions(t *testing.T) {
	s := newScript(t, "1,2,3,4,5")
	stale := s.sender(4)
	s.run("isr 1; fence 2; stop 3; recover 4")
	id, before := s.first()
	propose := func(epoch ids.PartitionEpoch, isr ...controller.Sender) controller.Report {
		return controller.Report{Sender: s.sender(1), ISRs: []controller.ISRChange{{PartitionID: id, PartitionEpoch: epoch, ISR: isr}}}
	}

	refused := propose(before.PartitionEpoch, s.sender(1), s.sender(2), s.sender(3), stale, s.sender(6), controller.Sender{Node: 9})
	s.accept(refused)
	if _, p := s.first(); describe(p) != describe(before) || p.PartitionEpoch != before.PartitionEpoch+1 {
		t.Errorf("the partition is %+v, want %+v at the next epoch", p, before)
	}
	s.run("unfence 2")
	if records := controller.Accept(s.image, s.settings, refused); len(records) > 0 {
		t.Errorf("a delayed copy writes %+v", records)
	}
	s.accept(propose(before.PartitionEpoch+1, controller.Sender{Node: 1}, s.sender(3), s.sender(5), s.sender(5)))
	if _, p := s.first(); commas(p.ISR) != "1,5" {
		t.Errorf("the partition is %s, want the ISR 1,5", describe(p))
	}
}

func TestStaleReportsAreSkipped(t *testing.T) {
	s := newScript(t, "1,2,3")
	earlier := s.sender(2)
	s.run("fence 3; recover 2")
	id, led := s.first()
	isr := func(id controller.PartitionID) []controller.ISRChange {
		return []controller.ISRChange{{PartitionID: id, PartitionEpoch: led.PartitionEpoch, ISR: []controller.Sender{s.sender(2)}}}
	}
	dir := func(dir byte) []controller.DirReport {
		return []controller.DirReport{{PartitionID: id, Dir: ids.DirID{dir}}}
	}
	end := []controller.EndReport{{PartitionID: id, LeaderEpoch: led.LeaderEpoch, End: 5}}
	skipped := func(reports map[string]controller.Report) {
		t.Helper()
		for name, report := range reports {
			if records := controller.Accept(s.image, s.settings, report); len(records) > 0 {
				t.Errorf("%s: writes %+v", name, records)
			}
		}
	}
	skipped(map[string]controller.Report{
		"an earlier registration":             {Sender: earlier, Dirs: dir(2)},
		"no registration":                     {Sender: controller.Sender{Node: 9}, Dirs: dir(9)},
		"an ISR from a follower":              {Sender: s.sender(2), ISRs: isr(id)},
		"a deleted topic":                     {Sender: s.sender(1), ISRs: isr(controller.PartitionID{})},
		"no such partition":                   {Sender: s.sender(1), ISRs: isr(controller.PartitionID{Topic: id.Topic, Index: 1})},
		"an unplaced replica's loss":          {Sender: s.sender(1), Dirs: dir(2)},
		"a resignation from an earlier epoch": {Sender: s.sender(2), Resignations: []controller.Resignation{{PartitionID: id, LeaderEpoch: led.LeaderEpoch - 1}}},
		"directories that are no news":        {Sender: s.sender(1), Disks: &controller.DisksReport{Cordoned: true}},
		"no replica":                          {Sender: s.sender(4), Dirs: dir(4)},
		"an end under a leader":               {Sender: s.sender(2), Ends: end},
	})
	s.run("fence 1")
	skipped(map[string]controller.Report{"an end from an earlier epoch": {Sender: s.sender(2), Ends: end}})
}

func TestReportingADirectoryLeavesAProposalPending(t *testing.T) {
	s := newScript(t, "1,2")
	s.reportDir(2, ids.DirID{2})
	id, _ := s.first()
	records := controller.Accept(s.image, s.settings, controller.Report{
		Sender: s.sender(1),
		ISRs:   []controller.ISRChange{{PartitionID: id, ISR: []controller.Sender{s.sender(1)}}},
		Dirs:   []controller.DirReport{{PartitionID: id, Dir: ids.DirID{1}}},
	})
	s.commit(records...)
	_, p := s.first()
	if len(records) != 1 || len(p.ISR) != 1 || p.PartitionEpoch != 1 || p.Replicas[0].Dir[0] != 1 || p.Replicas[1].Dir[0] != 2 {
		t.Errorf("%d records lead to %+v", len(records), p)
	}
}

func TestADamagedReplicaResignsOnlyInFavourOfOneInSync(t *testing.T) {
	runScripts(t, map[string]string{
		"the leader, a follower and the last one": `1,2,3
			resign 1 => 1,2,3 2@1 min=2 isr=2,3
			resign 3 => 1,2,3 2@2 min=2 isr=2
			resign 2 => 1,2,3 2@2 min=2 isr=2`,
		"an eligible replica and a candidate": `1,2,3
			topic min.insync.replicas=3; isr 1; recover 3 => 1,2,3 1@0 min=3 isr=1 elr=2 last=3
			resign 2,3                                    => 1,2,3 1@2 min=3 isr=1`,
		"with no leader": `1,2,3
			fence 1,2,3; resign 2 => 1,2,3 none@3 min=2 elr=2,3`,
		"a node with no replica": `1,2
			resign 3 => 1,2 1@0 min=1 isr=1,2`,
	})
}
