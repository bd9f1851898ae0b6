package controller_test

import (
	"fmt"
	"testing"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// salvage has the first of the nodes survive, and the others intact.
func (s script) salvage(nodes []ids.NodeID) controller.Losses {
	image, losses := controller.Recover(s.image, s.settings, controller.Recovery{Survivor: nodes[0], Intact: nodes[1:], Founder: 99})
	s.image = image
	return losses
}

func TestARecoveredPartitionIsServedAloneAndRegainsItsCopies(t *testing.T) {
	runScripts(t, map[string]string{
		"the survivor was in sync, and crashed": `1,2,3
			salvage 3          => 1,2,3 none@10001 min=1 elr=3 add=1,2
			recover 3          => 1,2,3 3@10002 min=1 isr=3 add=1,2
			wipe 1,2; isr 3,1  => 1,2,3 3@10002 min=1 isr=3,1 add=1,2
			isr 3,1,2          => 1,2,3 3@10002 min=2 isr=3,1,2`,
		"the survivor was behind": `1,2,3
			isr 1,2; salvage 3 => 1,2,3 none@10001 min=1 last=3 add=1,2
			wipe 1             => 1,2,3 none@10001 min=1 last=3 add=1,2
			restart 3          => 1,2,3 3@10002 min=1 isr=3 add=1,2`,
		"an intact node is ahead of the survivor": `1,2,3
			isr 1,2; salvage 3,2; restart 3 => 1,2,3 none@10001 min=1 elr=2 add=1
			restart 2                       => 1,2,3 2@10002 min=1 isr=2 add=1`,
		"no replica is left, until one turns up": `1,2
			salvage 3; restart 3 => 1,2 none@10001 min=1 elr=1,2
			restart 2            => 1,2 2@10002 min=1 isr=2`,
		"the survivor was being moved from": `1,2
			move 3,4; salvage 1; restart 1 => 3,4,1 1@10002 min=1 isr=1 add=3,4 remove=1`,
	})
}

func TestARecoverySaysWhatMayBeLostAndReusesNoNumber(t *testing.T) {
	s := newScript(t, "1,2,3")
	s.run("isr 1,2")
	s.mustCreate(assigned("u", []int32{0, 3, 1}, []int32{1, 1, 2}, []int32{2, 2, 3}))
	for node := range ids.NodeID(3) {
		s.commit(metadata.MemberRecord{Member: metadata.Member{Node: node + 1, RaftID: ids.RaftID(node + 1), Voter: node < 2}})
	}
	before := s.image
	if got, want := fmt.Sprint(s.salvage([]ids.NodeID{3})), "{[1 2] 2 [{t 0}] [{u 1}]}"; got != want {
		t.Errorf("the losses are %s, want %s", got, want)
	}
	for member := range s.image.Members() {
		if member.Voter != (member.Node == 3) {
			t.Errorf("node %d votes: %v", member.Node, member.Voter)
		}
	}
	if after := s.image; after.ClusterID != before.ClusterID || after.Founder != 99 ||
		after.NextProducerID < before.NextProducerID+1e9 || after.LastBrokerEpoch < before.LastBrokerEpoch+1e3 {
		t.Errorf("the cluster went from %+v to %+v", before, after)
	}
}
