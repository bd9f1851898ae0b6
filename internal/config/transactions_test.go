package config

import "testing"

func TestTheMinimumISROfTransactionsIsKnownOnlyIfItIsSet(t *testing.T) {
	b, notices := mustLoad(t, Sources{Set: []string{"transaction.state.log.min.isr=2"}})
	expect(t, "notices", notices, nil)
	expect(t, "minimum", b.Transactions.TopicMinISR, 2)
}

func TestVerificationFollowsDynamicSettings(t *testing.T) {
	b, _ := mustLoad(t, Sources{})
	off := map[string]string{"transaction.partition.verification.enable": "false"}
	expect(t, "by default", b.Live(Dynamic{}).VerifyTransactions, true)
	expect(t, "switched off", b.Live(Dynamic{Cluster: off}).VerifyTransactions, false)
}

func TestTwoPhaseCommitIsRefused(t *testing.T) {
	const name = "transaction.two.phase.commit.enable"
	mustLoad(t, Sources{Set: []string{name + "=false"}})
	expectFault(t, Sources{Set: []string{name + "=true"}}, name, "no two-phase commit")
}
