package controller_test

import "testing"

func TestLeadersComeFromTheISRAndThenFromTheELR(t *testing.T) {
	runScripts(t, map[string]string{
		"the ISR, in the order of the replicas": `1,2,3
			isr 1,3,2 => 1,2,3 1@0 min=2 isr=1,3,2
			fence 1   => 1,2,3 2@1 min=2 isr=3,2
			unfence 1 => 1,2,3 2@1 min=2 isr=3,2`,
		"who leaves below the minimum is eligible until the ISR recovers": `1,2,3
			fence 3            => 1,2,3 1@0 min=2 isr=1,2
			isr 1              => 1,2,3 1@0 min=2 isr=1 elr=2
			unfence 3; isr 1,3 => 1,2,3 1@0 min=2 isr=1,3`,
		"a live eligible replica takes over at once": `1,2,3
			isr 1,3; isr 1 => 1,2,3 1@0 min=2 isr=1 elr=3
			fence 1        => 1,2,3 3@1 min=2 isr=3 elr=1`,
		"one that fell out earlier never leads": `1,2,3
			fence 3,2,1 => 1,2,3 none@1 min=2 elr=2,1
			unfence 3   => 1,2,3 none@1 min=2 elr=2,1
			unfence 2   => 1,2,3 2@2 min=2 isr=2 elr=1`,
		"a clean restart keeps a replica eligible": `1,2,3
			stop 1,2,3 => 1,2,3 none@3 min=2 elr=2,3
			unfence 2  => 1,2,3 none@3 min=2 elr=2,3
			restart 2  => 1,2,3 2@4 min=2 isr=2 elr=3`,
		"a leader may resign": `1,2,3
			isr 2,3 => 1,2,3 2@1 min=2 isr=2,3`,
	})
}

func TestACrashedBrokerLeavesTheISRAndTheELR(t *testing.T) {
	runScripts(t, map[string]string{
		"also if it was never fenced": `1,2,3
			recover 3 => 1,2,3 1@0 min=2 isr=1,2
			recover 1 => 1,2,3 2@1 min=2 isr=2 last=1
			isr 2,1   => 1,2,3 2@1 min=2 isr=2,1`,
		"a lone replica leads again at a new epoch": `1
			recover 1 => 1 1@1 min=1 isr=1
			restart 1 => 1 1@2 min=1 isr=1`,
		"the only candidate needs no report": `1,2
			fence 2,1; recover 2 => 1,2 none@1 min=1 elr=1
			recover 1            => 1,2 1@2 min=1 isr=1`,
		"candidates wait for an eligible replica that is away": `1,2,3
			fence 3,2; recover 1; end 1 0:9 => 1,2,3 none@1 min=2 elr=2 last=1(0:9)
			unfence 2                       => 1,2,3 2@2 min=2 isr=2 last=1`,
		"a clean restart does not undo a crash": `1,2,3
			fence 3,2; recover 1; restart 1 => 1,2,3 none@1 min=2 elr=2 last=1`,
	})
}

func TestTheLongerOfTwoCandidatesLeads(t *testing.T) {
	const threeCandidates = `1,2,3
		topic min.insync.replicas=3; fence 3,2,1; recover 1,2,3 => 1,2,3 none@1 min=3 last=1,2,3
		`
	runScripts(t, map[string]string{
		"by offset": `1,2,3
			fence 3,2,1; recover 1,2,3 => 1,2,3 none@1 min=2 last=1,2
			end 3 0:99; end 1 0:5      => 1,2,3 none@1 min=2 last=1(0:5),2
			end 2 0:8                  => 1,2,3 2@2 min=2 isr=2`,
		"by epoch first":                         threeCandidates + `end 1 0:99; end 3 1:5 => 1,2,3 3@2 min=3 isr=3`,
		"an empty log counts as a report":        threeCandidates + `end 1 -1:0; end 2 0:1 => 1,2,3 2@2 min=3 isr=2`,
		"an emptied log counts by its end":       threeCandidates + `end 1 5:900; end 2 -1:1000 => 1,2,3 2@2 min=3 isr=2`,
		"a loser of the same length is eligible": threeCandidates + `end 3 0:5; end 2 0:5 => 1,2,3 2@2 min=3 isr=2 elr=3`,
		"a restart voids a report":               threeCandidates + `end 1 0:5; restart 1; end 2 0:4 => 1,2,3 none@1 min=3 last=1,2(0:4),3`,
		"the shorter does not lead while the longer is away": threeCandidates +
			`end 1 0:9; fence 1; end 2 0:5 => 1,2,3 none@1 min=3 last=1(0:9),2(0:5),3
			end 3 0:7                      => 1,2,3 3@2 min=3 isr=3 elr=1`,
		"a short loser vouches for nobody later": threeCandidates +
			`end 1 0:2; end 2 0:9                => 1,2,3 2@2 min=3 isr=2
			isr 2,3; recover 3,2; fence 2        => 1,2,3 none@3 min=3 last=3,2
			end 1 0:2; end 3 0:4                 => 1,2,3 none@3 min=3 last=3(0:4),2
			unfence 2; end 2 0:9                 => 1,2,3 2@4 min=3 isr=2`,
	})
}

func TestALoserStandsInForAWinnerThatIsWipedBeforeAnyHasCaughtUp(t *testing.T) {
	const elected = `1,2,3
		fence 3,2,1; recover 1,2,3; end 1 0:5; end 2 0:8 => 1,2,3 2@2 min=2 isr=2
		`
	runScripts(t, map[string]string{
		"at once":                     elected + `wipe 2 => 1,2,3 1@3 min=2 isr=1`,
		"when it is back":             elected + `fence 1; wipe 2 => 1,2,3 none@3 min=2 last=1` + "\nunfence 1 => 1,2,3 1@4 min=2 isr=1",
		"not for one that is away":    elected + `fence 2 => 1,2,3 none@3 min=2 elr=2`,
		"not if it was wiped too":     elected + `wipe 1; wipe 2 => 1,2,3 none@3 min=2`,
		"not once commits have begun": elected + `isr 2,3; wipe 3; wipe 2 => 1,2,3 none@3 min=2`,
	})
}

func TestAnEmptyReplacementIsNeverElectedUnasked(t *testing.T) {
	runScripts(t, map[string]string{
		"the last leader": `1,2,3
			fence 3,2,1; wipe 1 => 1,2,3 none@1 min=2 elr=2
			recover 2           => 1,2,3 2@2 min=2 isr=2`,
		"a candidate": `1,2,3
			fence 3,2,1; recover 1,2; wipe 1 => 1,2,3 2@2 min=2 isr=2`,
		"the only replica": `1
			wipe 1        => 1 none@1 min=1
			elect unclean => 1 1@2 min=1 isr=1`,
		"a broker that was unregistered": `1
			unregister 1 => 1 none@1 min=1 elr=1
			unregister 1 => BROKER_ID_NOT_REGISTERED
			recover 1    => 1 1@2 min=1 isr=1
			unregister 1; wipe 1 => 1 none@3 min=1`,
	})
}

func TestUncleanElectionsHappenOnlyWhenAskedFor(t *testing.T) {
	const stranded = `1,2,3
		isr 1,2; fence 2,1 => 1,2,3 none@1 min=2 elr=2,1
		`
	runScripts(t, map[string]string{
		"by a request": stranded + `elect unclean => 1,2,3 3@2 min=2 isr=3
			elect unclean => ELECTION_NOT_NEEDED`,
		"by the topic's setting":   stranded + `topic unclean.leader.election.enable=true => 1,2,3 3@2 min=2 isr=3`,
		"by the cluster's setting": stranded + `cluster unclean.leader.election.enable=true => 1,2,3 3@2 min=2 isr=3`,
		"of a live replica":        stranded + `fence 3; elect unclean => ELIGIBLE_LEADERS_NOT_AVAILABLE`,
		"of a candidate first":     stranded + `recover 2; elect unclean => 1,2,3 2@2 min=2 isr=2`,
		"of the longest known":     stranded + `recover 1,2; end 2 0:1; elect unclean => 1,2,3 2@2 min=2 isr=2`,
		"and not if a clean one will do": `1,2,3
			topic unclean.leader.election.enable=true; isr 1,3; isr 1; fence 1 => 1,2,3 3@1 min=2 isr=3 elr=1`,
	})
}

func TestThePreferredLeaderIsElectedOnlyFromTheISR(t *testing.T) {
	runScripts(t, map[string]string{
		"by a request": `1,2,3
			elect preferred                     => ELECTION_NOT_NEEDED
			fence 3,1; unfence 1                => 1,2,3 2@1 min=2 isr=2 elr=1
			elect preferred                     => PREFERRED_LEADER_NOT_AVAILABLE
			isr 2,1; elect preferred            => 1,2,3 1@2 min=2 isr=2,1`,
	})
}

func TestTheMinimumISRFollowsItsSettingsInTheSameEntry(t *testing.T) {
	runScripts(t, map[string]string{
		"the topic's beats the cluster's, and the replicas cap both": `1,2,3
			cluster min.insync.replicas=5 => 1,2,3 1@0 min=3 isr=1,2,3
			topic min.insync.replicas=1   => 1,2,3 1@0 min=2->1 isr=1,2,3
			synced                        => 1,2,3 1@0 min=1 isr=1,2,3
			topic min.insync.replicas     => 1,2,3 1@0 min=3 isr=1,2,3`,
		"lowering it ends eligibility once the watermark can move": `1,2,3
			topic min.insync.replicas=3; fence 3; recover 2 => 1,2,3 1@0 min=3 isr=1 elr=3 last=2
			topic min.insync.replicas=2                     => 1,2,3 1@0 min=2 isr=1 elr=3 last=2
			topic min.insync.replicas=1                     => 1,2,3 1@0 min=2->1 isr=1 elr=3 last=2
			synced                                          => 1,2,3 1@0 min=1 isr=1`,
		"one copy is not relied on before it is synced": `1,2,3
			topic min.insync.replicas=1; isr 1,2 => 1,2,3 1@0 min=2->1 isr=1,2
			fence 2                              => 1,2,3 1@0 min=2->1 isr=1 elr=2
			topic min.insync.replicas            => 1,2,3 1@0 min=2 isr=1 elr=2`,
		"lowering it with no leader strands nothing": `1,2,3
			fence 3,2,1; topic min.insync.replicas=1 => 1,2,3 none@1 min=2->1 elr=2,1
			unfence 2; synced                        => 1,2,3 2@2 min=1 isr=2`,
		"raising it makes nobody eligible": `1,2,3
			fence 3; topic min.insync.replicas=3 => 1,2,3 1@0 min=3 isr=1,2`,
	})
}
