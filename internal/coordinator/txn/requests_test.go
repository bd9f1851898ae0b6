package txn

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/peer/rpc"
)

const (
	fenced     = "PRODUCER_FENCED"
	unmapped   = "INVALID_PRODUCER_ID_MAPPING"
	wrongState = "INVALID_TXN_STATE"
	concurrent = "CONCURRENT_TRANSACTIONS"
)

func TestEachInitFencesTheLastAndARepeatedOneIsRecognised(t *testing.T) {
	r := started(t, 0)
	r.expect(r.init("y", as(9, 9)), "2/0")
	r.expect(r.init("x", ids.NoProducer), "1/1")
	r.expect(r.init("x", as(1, 0)), fenced)
	r.expect(r.init("x", as(2, 1)), fenced)
	r.expect(r.init("x", as(1, 1)), "1/2")
	r.expect(r.init("x", as(1, 1)), "1/2")
	r.failOver()
	r.expect(r.init("x", as(1, 1)), "1/2")
	r.expect(r.init("x", as(1, 3)), fenced)
}

func TestInitAbortsAnOngoingTransaction(t *testing.T) {
	for _, clusterV2 := range []bool{v1, v2} {
		r := started(t, 0)
		r.clusterV2 = clusterV2
		r.expect(r.add("x", as(1, 0), v1, "b", "a"), "ok")
		r.expect(r.init("x", ids.NoProducer), concurrent)
		r.expectMarkers("a 1/1 abort 0", "b 1/1 abort 0")
		r.expect(r.init("x", ids.NoProducer), "1/2")
		r.expect(r.add("x", as(1, 0), v1, "a"), fenced)
		r.expect(r.end("x", as(1, 0), commit, v1), fenced)
		r.expect(r.end("x", as(1, 0), abort, v2), fenced)
		r.expect(r.init("x", as(1, 0)), fenced)
	}
}

func TestOnlyTheProducerOfAnIDMayAddAndOnlyWhatItAddedIsVerified(t *testing.T) {
	r := started(t, 3)
	for by, want := range map[ids.Producer]string{as(2, 3): unmapped, as(1, 2): fenced, as(1, 4): fenced} {
		r.expect(r.add("x", by, v1, "a"), want)
		r.expect(r.verify("x", by, "a"), want)
	}
	r.expect(r.add("y", as(1, 3), v1, "a"), unmapped)
	r.expect(r.verify("y", as(1, 3), "a"), unmapped)
	r.expect(r.end("y", as(1, 3), commit, v1), unmapped)

	r.expect(r.verify("x", as(1, 3), "a"), "missing [{a 0}]")
	r.expect(r.add("x", as(1, 3), v1, "a", "a"), "ok")
	written := len(r.Log)
	r.expect(r.add("x", as(1, 3), v1, "a"), "ok")
	r.expect(r.verify("x", as(1, 3), "a", "b"), "missing [{b 0}]")
	if len(r.Log) != written {
		t.Error("a request that changed nothing wrote a record")
	}
	r.expect(r.end("x", as(1, 3), commit, v1), "1/3")
	r.expectMarkers("a 1/3 commit 0")
	r.expect(r.verify("x", as(1, 3), "a"), "missing [{a 0}]")
}

func TestRepeatsOfAPartitionTakeNoMemoryOfTheTransaction(t *testing.T) {
	r := started(t, 0)
	r.expect(r.add("x", as(1, 0), v1, slices.Repeat([]string{"a"}, 1000)...), "ok")
	if room := cap(r.m.partitions("x")); room > 2 {
		t.Errorf("it has room for %d partitions", room)
	}
}

// inState is a rig in which "x" is producer 1 at epoch 5. Markers cannot be written
// if the state is one that waits for them.
func inState(t *testing.T, state State, v2 bool) *rig {
	t.Helper()
	by := as(1, 5)
	if v2 && state > Ongoing {
		by.Epoch--
	}
	r := started(t, by.Epoch)
	r.unreachable["a"] = state.decided()
	if state >= Ongoing {
		r.expect(r.add("x", by, v2, "a"), "ok")
	}
	if state > Ongoing {
		r.expect(r.end("x", by, state.commits(), v2), "1/5")
	}
	r.expectState(state)
	return r
}

func TestEndInEveryState(t *testing.T) {
	// The columns are an abort and a commit at the present epoch, then at the one before.
	for v2, table := range map[bool]map[State][4]string{
		v1: {
			Empty:          {wrongState, wrongState, fenced, fenced},
			Ongoing:        {"1/5", "1/5", fenced, fenced},
			PrepareCommit:  {concurrent, concurrent, fenced, fenced},
			PrepareAbort:   {concurrent, concurrent, fenced, fenced},
			CompleteCommit: {wrongState, "1/5", fenced, fenced},
			CompleteAbort:  {"1/5", wrongState, fenced, fenced},
		},
		v2: {
			Empty:          {"1/6", wrongState, fenced, fenced},
			Ongoing:        {"1/6", "1/6", fenced, fenced},
			PrepareCommit:  {concurrent, concurrent, concurrent, concurrent},
			PrepareAbort:   {concurrent, concurrent, concurrent, concurrent},
			CompleteCommit: {"1/6", wrongState, wrongState, "1/5"},
			CompleteAbort:  {"1/6", wrongState, "1/5", wrongState},
		},
	} {
		for state, row := range table {
			for column, want := range row {
				t.Run(fmt.Sprint(v2, state, column), func(t *testing.T) {
					r := inState(t, state, v2)
					request := r.end("x", as(1, ids.ProducerEpoch(5-column/2)), column%2 == 1, v2)
					r.pass(time.Second)
					r.expect(request, want)
				})
			}
		}
	}
}

func TestARequestWaitsBrieflyForTheLastTransactionToComplete(t *testing.T) {
	r := inState(t, PrepareCommit, v2)
	first := r.add("x", as(1, 5), v2, "b")
	r.pass(r.m.settings.Patience - time.Millisecond)
	r.expect(first, "")
	r.pass(time.Millisecond)
	r.expect(first, concurrent)

	second, third := r.add("x", as(1, 5), v2, "b"), r.add("x", as(1, 5), v2, "c")
	clear(r.unreachable)
	r.pass(r.m.settings.Patience - time.Millisecond)
	r.expect(second, "ok")
	r.expect(third, "ok")
	r.expect(r.end("x", as(1, 5), abort, v2), "1/6")
	r.expectMarkers("a 1/5 commit 0", "b 1/6 abort 0", "c 1/6 abort 0")
}

func TestNoSettingMakesARequestOutwaitTheNodeThatAsked(t *testing.T) {
	r := inState(t, PrepareCommit, v2)
	r.m.settings.Patience = time.Hour
	request := r.add("x", as(1, 5), v2, "b")
	r.pass(rpc.Patience - commitWait - time.Second)
	r.expect(request, concurrent)
}

func TestAProducerWhoseEpochsRunOutGetsANewID(t *testing.T) {
	last := as(1, lastUsableEpoch)
	t.Run("from Init", func(t *testing.T) {
		r := started(t, lastUsableEpoch)
		for range 3 {
			r.expect(r.init("x", last), "2/0")
		}
	})
	t.Run("from End", func(t *testing.T) {
		r := started(t, lastUsableEpoch)
		r.unreachable["a"] = true
		r.expect(r.add("x", last, v2, "a"), "ok")
		r.expect(r.end("x", last, commit, v2), "2/0")
		r.failOver()
		early := []pending{r.add("x", as(2, 0), v2, "a"), r.end("x", as(2, 0), abort, v2), r.init("x", as(2, 0))}
		r.pass(time.Second)
		for _, request := range early {
			r.expect(request, concurrent)
		}
		clear(r.unreachable)
		r.pass(time.Second)
		r.expectMarkers("a 1/32767 commit 1")
		r.expect(r.end("x", last, commit, v2), "2/0")
		r.expect(r.add("x", as(2, 0), v2, "a"), "ok")
		r.expect(r.add("x", last, v2, "a"), unmapped)
	})
	for clusterV2, want := range map[bool]string{v1: "2/0", v2: "2/1"} {
		t.Run("after it was fenced", func(t *testing.T) {
			r := started(t, lastUsableEpoch)
			r.clusterV2 = clusterV2
			r.expect(r.add("x", last, v1, "a"), "ok")
			r.expect(r.init("x", ids.NoProducer), concurrent)
			r.expectMarkers("a 1/32767 abort 0")
			r.expect(r.init("x", ids.NoProducer), want)
		})
	}
}

func TestARequestThatCannotBeStoredChangesNothing(t *testing.T) {
	r := inState(t, Ongoing, v2)
	before := *r.m.identity("x")
	r.Refusal = kerr.CoordinatorNotAvailable
	for _, request := range []pending{r.add("x", as(1, 5), v2, "b"), r.end("x", as(1, 5), commit, v2), r.init("x", ids.NoProducer), r.init("y", ids.NoProducer)} {
		r.expect(request, "COORDINATOR_NOT_AVAILABLE")
	}
	r.Refusal, r.noIDs = nil, true
	r.expect(r.init("y", ids.NoProducer), "COORDINATOR_LOAD_IN_PROGRESS")
	r.expectMarkers()
	if *r.m.identity("x") != before || len(r.m.partitions("x")) != 1 || r.m.identity("y") != nil {
		t.Errorf("x went from %+v to %+v", before, r.m.identity("x"))
	}
}

func TestTheLargestTransactionThatMayBeginCanEnd(t *testing.T) {
	by := as(1, lastUsableEpoch)
	for size := 1000; ; size-- {
		r := started(t, by.Epoch)
		r.MaxBatchBytes = 1000
		if answer := r.add("x", by, v1, strings.Repeat("t", size))(); answer != "UNKNOWN_SERVER_ERROR" {
			r.expect(r.end("x", by, commit, v2), "2/0")
			r.expectState(CompleteCommit)
			return
		}
	}
}
