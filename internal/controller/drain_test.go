package controller_test

import (
	"testing"

	"github.com/odradek-mq/odradek/internal/controller"
)

func TestADrainedBrokerLeadsOnlyWhereNoOtherCan(t *testing.T) {
	runScripts(t, map[string]string{
		"until it is undone, through restarts": `1,2,3
			drain 1                => 1,2,3 2@1 min=2 isr=1,2,3
			elect preferred        => PREFERRED_LEADER_NOT_AVAILABLE
			restart 1; isr 2,3,1   => 1,2,3 2@1 min=2 isr=2,3,1
			fence 2                => 1,2,3 3@2 min=2 isr=3,1
			undrain 1              => 1,2,3 3@2 min=2 isr=3,1
			elect preferred        => 1,2,3 1@3 min=2 isr=3,1`,
		"it is better than no leader": `1,2
			drain 1; fence 2   => 1,2 1@2 min=1 isr=1
			unfence 2; isr 1,2 => 1,2 2@3 min=1 isr=1,2`,
		"all are drained": `1,2
			drain 2,1 => 1,2 1@0 min=1 isr=1,2`,
		"the next node with its id is not": `1,2
			drain 1; unregister 1; wipe 1; isr 2,1; elect preferred => 1,2 1@2 min=1 isr=2,1`,
	})
}

func TestNeitherANewTopicNorARebalanceMakesADrainedBrokerLead(t *testing.T) {
	s := newScript(t, "1,2")
	s.run("drain 1")
	for index, p := range s.mustCreate(sized("new", 12, 2)).Partitions() {
		if p.Leader == 1 {
			t.Errorf("it leads partition %d", index)
		}
	}
	if records := controller.PreferLeaders(s.image, s.settings); len(records) > 0 {
		t.Errorf("a rebalance decides %v", records)
	}
}
