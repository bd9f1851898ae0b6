package sim

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator/txn"
	"github.com/odradek-mq/odradek/test/history"
)

const commit, abort = true, false

var complete = []string{"CompleteCommit", "CompleteAbort"}

// desk is a transfer, and how it is going to end.
type desk struct {
	*Transfer
	commits bool
}

// desks go through a script side by side: one for each protocol and outcome.
type desks []desk

// openDesks commits a transfer at each, so that all streams between nodes exist, and opens another.
func (o *office) openDesks() (all desks) {
	o.t.Helper()
	for _, v2 := range []bool{false, true} {
		for _, commits := range []bool{commit, abort} {
			c := o.hire(fmt.Sprintf("v2=%t,commits=%t", v2, commits), v2, neverTimesOut)
			o.must(o.open(c).End(commit))
			all = append(all, desk{o.open(c), commits})
		}
	}
	return all
}

// end asks at all desks at once, and returns what waits for the answers.
func (o *office) end(all desks) (wait func()) {
	var waits []func() error
	for _, d := range all {
		waits = append(waits, o.later(func() error { return d.End(d.commits) }))
	}
	return func() {
		o.t.Helper()
		for _, wait := range waits {
			o.must(wait())
		}
	}
}

func TestATransactionOutlivesANodeInEveryState(t *testing.T) {
	// Each takes open transfers to a state, and returns what has them decided at last.
	states := map[string]func(*office, desks) (decide func()){
		"ongoing": func(o *office, all desks) func() {
			o.expectOpen(true, true)
			return func() { o.end(all)() }
		},
		"decided on the coordinator alone": func(o *office, all desks) func() {
			o.stall(coordinator, deputy)
			wait := o.end(all)
			o.expectOpen(true, true)
			return wait
		},
		"decided with no marker": func(o *office, all desks) func() {
			o.stall(coordinator, debitLeader, creditLeader)
			wait := o.end(all)
			o.expectOpen(true, true)
			return wait
		},
		"decided with some markers": func(o *office, all desks) func() {
			o.stall(coordinator, debitLeader)
			wait := o.end(all)
			o.expectOpen(true, false)
			return wait
		},
		"decided with markers on their leaders alone": func(o *office, all desks) func() {
			o.stall(debitLeader, creditLeader)
			wait := o.end(all)
			o.expectOpen(true, true)
			return wait
		},
		"complete": func(o *office, all desks) func() {
			o.end(all)()
			o.awaitStates(moment, complete...)
			return func() { o.end(all)() } // as if the answers had been lost
		},
	}
	losses := map[string]func(*office){
		"its coordinator is killed":   func(o *office) { o.kill(coordinator); o.awaitLeader(txn.Topic, deputy) },
		"its coordinator loses power": func(o *office) { o.cutPower(coordinator); o.awaitLeader(txn.Topic, deputy) },
		"its coordinator is cut off":  func(o *office) { o.isolate(coordinator); o.awaitLeader(txn.Topic, deputy) },
		"a leader is killed":          func(o *office) { o.kill(debitLeader); o.awaitLeader(topic, creditLeader) },
		"a leader is cut off":         func(o *office) { o.isolate(debitLeader); o.awaitLeader(topic, creditLeader) },
		"the leader of its offsets loses power": func(o *office) {
			o.cutPower(creditLeader)
			o.awaitPartition(deputy, progressTime, debitLeader, debitLeader)
		},
	}
	for state, reach := range states {
		for loss, lose := range losses {
			t.Run(state+", "+loss, func(t *testing.T) {
				runOffice(t, func(o *office) {
					all := o.openDesks()
					decide := reach(o, all)
					lose(o)
					decide()
					o.outliveStragglers(all)
				})
			})
		}
	}
}

// outliveStragglers waits for decided transfers to complete. Then it lets all that was held
// up arrive in the middle of the next ones, which end the other way.
func (o *office) outliveStragglers(all desks) {
	o.t.Helper()
	o.awaitStates(clerkPatience, complete...)
	o.expectOpen(false, false)
	for i, d := range all {
		all[i] = desk{o.open(d.Clerk), !d.commits}
	}
	o.heal()
	o.awaitHealth()
	o.expectOpen(true, true)
	o.end(all)()
	o.judge()
}

func TestAMarkerThatWasGivenUpOnDoesNotEndTheNextTransaction(t *testing.T) {
	runOffice(t, func(o *office) {
		all := o.openDesks()
		o.stall(coordinator, debitLeader, creditLeader)
		o.end(all)()
		o.outliveStragglers(all)
	})
}

// The deputy takes a transaction for decided that is complete in a log which wins after
// all. So no later coordinator has a reason to write the markers that would fence its own.
func TestACoordinatorThatLedInPassingDoesNotEndTheNextTransaction(t *testing.T) {
	runOffice(t, func(o *office) {
		o.informant = debitLeader
		all := o.openDesks()
		o.stall(coordinator, debitLeader, creditLeader)
		o.end(all)()
		time.Sleep(moment)
		o.healNetwork()
		o.split([]int32{deputy}, []int32{coordinator, debitLeader, creditLeader})
		o.expectOpen(false, false)

		o.must(o.reassign(debitLeader, txn.Topic, 0, []int32{deputy, coordinator}))
		o.must(o.electAll(debitLeader, preferred))
		o.awaitLeader(txn.Topic, deputy)
		time.Sleep(moment)
		o.isolate(deputy)
		o.awaitLeader(txn.Topic, coordinator)

		for i, d := range all {
			all[i] = desk{o.open(d.Clerk), !d.commits}
		}
		o.healNetwork()
		o.split([]int32{deputy}, controllers)
		time.Sleep(2 * moment) // for its next attempt
		o.end(all)()
		o.judge()
	})
}

func TestATimeOutOutlivesItsCoordinator(t *testing.T) {
	runOffice(t, func(o *office) {
		const timeout = 3 * session
		transfers := []*Transfer{o.open(o.hire("v1", false, timeout)), o.open(o.hire("v2", true, timeout))}
		due := time.Now().Add(timeout)
		o.cutPower(coordinator)
		o.awaitLeader(txn.Topic, deputy)
		o.expectOpen(true, true)
		o.awaitStates(time.Until(due)+moment, "CompleteAbort")
		for _, t := range transfers {
			o.expectRefusal("a commit after the time-out", t.End(commit))
		}
		o.judge()
	})
}

// expectRefusal wants an error that tells a producer that its transaction is over.
func (o *office) expectRefusal(what string, err error) {
	o.t.Helper()
	if refusal, ok := errors.AsType[*kerr.Error](err); !ok || refusal.Retriable {
		o.fatalf("%s is answered with %v", what, err)
	}
}

func eachProtocol(t *testing.T, name string, test func(o *office, v2 bool), settings ...string) {
	for _, v2 := range []bool{false, true} {
		t.Run(fmt.Sprintf("%s, v2=%t", name, v2), func(t *testing.T) {
			runOffice(t, func(o *office) { test(o, v2) }, settings...)
		})
	}
}

func TestAWriteThatIsLateOpensNoTransaction(t *testing.T) {
	for name, part := range map[string]Part{"a record": Credit, "an offset": Offset} {
		eachProtocol(t, name+" sent after the end", func(o *office, v2 bool) {
			late := o.hire("late", v2, neverTimesOut).Begin()
			o.must(errors.Join(late.Do(Debit), late.Add(part), late.End(abort)))
			o.awaitStates(moment, "CompleteAbort")
			o.expectRefusal("the write", late.Write(part))
			o.judge()
		})
		eachProtocol(t, name+" that the coordinator has allowed", func(o *office, v2 bool) {
			// This opens the leader's stream to the coordinator. The markers will take a new one.
			other := o.open(o.hire("other", v2, neverTimesOut))
			late := o.hire("late", v2, neverTimesOut).Begin()
			o.must(late.Add(part))
			o.stall(coordinator, creditLeader)
			written := o.later(func() error { return late.Write(part) })
			time.Sleep(moment)
			o.must(errors.Join(late.End(abort), other.End(commit)))
			o.awaitStates(moment, complete...)
			o.healNetwork()
			o.expectRefusal("the write", written())
			o.judge()
		})
	}
}

func TestAReplacedCoordinatorAllowsNoWrite(t *testing.T) {
	runOffice(t, func(o *office) {
		late := o.hire("late", false, neverTimesOut).Begin()
		o.must(late.Add(Credit))
		o.split([]int32{coordinator}, o.others(coordinator, creditLeader))
		// The partition's leader misses the election, and stays the leader for a while longer.
		time.Sleep(session - 2*moment)
		o.split([]int32{creditLeader}, controllers)
		o.awaitLeader(txn.Topic, deputy)
		o.must(late.End(abort))
		o.awaitStates(moment, "CompleteAbort")
		o.expectRefusal("the write", late.Write(Credit))
		o.judge()
	})
}

// By what it knows, the commit is a repeated one, or in version 2 a fenced producer's.
func TestAReplacedCoordinatorNeitherConfirmsNorRefusesACommit(t *testing.T) {
	eachProtocol(t, "cut off", func(o *office, v2 bool) {
		c := o.hire("clerk", v2, neverTimesOut)
		o.must(o.open(c).End(commit))
		o.awaitStates(moment, "CompleteCommit")
		o.isolate(coordinator)
		o.awaitLeader(txn.Topic, deputy)
		o.must(o.open(c).End(commit))
		last := o.open(c)

		o.Send, o.Patience = o.sender(coordinator), 0
		if err := last.End(commit); !errors.Is(err, kerr.CoordinatorNotAvailable) {
			o.fatalf("the commit is answered with %v", err)
		}
		o.Send, o.Patience = o.route, clerkPatience
		o.must(last.End(commit))
		o.judge()
	})
}

func TestInVersion2NoLateRequestTouchesTheNextTransaction(t *testing.T) {
	runOffice(t, func(o *office) {
		c := o.hire("clerk", true, neverTimesOut)
		first := o.open(c)
		o.must(first.End(commit))
		next := c.Begin()
		o.must(next.Do(Debit))
		o.cutPower(coordinator)
		o.awaitLeader(txn.Topic, deputy)
		for _, part := range Parts {
			o.expectRefusal(fmt.Sprint("a copy of part ", part), first.Write(part))
		}
		o.expectRefusal("a copy of the commit", first.End(commit))
		o.expectOpen(true, false)
		o.must(next.End(abort))
		o.judge()
	})
}

// orphanTime is how long an orphan may last: a minute's quiet, and one round of the search.
const orphanTime = time.Minute + 10*time.Second + moment

// expectOrphans takes the place of the alarm that an orphan raises.
func (o *office) expectOrphans(want int) {
	o.t.Helper()
	if alarms := fmt.Sprint(o.trace.alarm()); strings.Count(alarms, endedOrphan) != want || len(o.trace.alarms) != want {
		o.fatalf("want %d orphans ended and no other alarm, got: %s", want, alarms)
	}
}

func TestAnOrphanIsEndedAndALiveTransactionIsNot(t *testing.T) {
	runOffice(t, func(o *office) {
		// Its producer goes on to a transaction that does not have the orphan's partitions.
		c := o.hire("careless", false, neverTimesOut)
		orphan := c.Begin()
		o.must(errors.Join(orphan.Write(Credit), orphan.Write(Offset)))
		sibling := c.Begin()
		o.must(sibling.Do(Debit))
		quiet := []*Transfer{o.open(o.hire("v1", false, neverTimesOut)), o.open(o.hire("v2", true, neverTimesOut))}

		// With no coordinator to ask, nothing can be known to be an orphan.
		o.kill(coordinator, deputy)
		time.Sleep(orphanTime)
		o.expectOrphans(0)
		o.heal()
		o.awaitHealth()
		time.Sleep(orphanTime - time.Minute)
		o.expectOrphans(2)

		o.must(errors.Join(sibling.End(abort), quiet[0].End(commit), quiet[1].End(commit)))
		o.must(history.Check(o.audit()))
		o.expectOrphans(2)
	}, "transaction.partition.verification.enable=false")
}

func TestACommitOfVersion2OutlivesMarkersLostInAnUncleanElection(t *testing.T) {
	runOffice(t, func(o *office) {
		committed, aborted := o.open(o.hire("commits", true, neverTimesOut)), o.open(o.hire("aborts", true, neverTimesOut))
		o.kill(creditLeader)
		o.must(errors.Join(committed.End(commit), aborted.End(abort)))
		o.awaitStates(progressTime, complete...)
		o.wipe(debitLeader)
		o.heal()
		o.awaitPartition(deputy, progressTime, noLeader)
		o.await("both brokers are back", progressTime, func() error { return o.checkBrokers(deputy, o.brokers) })
		o.must(o.electAll(deputy, unclean))
		o.awaitLeader(topic, creditLeader)
		o.expectOpen(true, true)

		time.Sleep(orphanTime)
		o.must(history.Check(o.audit()))
		o.expectOrphans(2 * len(Parts))
	})
}
