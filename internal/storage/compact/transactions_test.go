package compact

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/vfs"
)

var crashes = []func(*vfs.Mem) *vfs.Mem{(*vfs.Mem).Kill, (*vfs.Mem).PowerCut}

// everyKindOfWriter has the ids from 0 on.
func everyKindOfWriter() []*writer {
	return []*writer{
		{Producer: ids.Producer{ID: 0}},
		{Producer: ids.Producer{ID: 1}, v2: true},
		{Producer: ids.Producer{ID: 2}, unsequenced: true},
	}
}

// copyFrom has a follower fetch once from a leader, if it is behind, and sync.
func (f *fixture) copyFrom(leader *fixture, fetchBytes int) {
	f.t.Helper()
	from, end := f.log.End().Offset, leader.log.End()
	if from == end.Offset {
		return
	}
	r, _, err := leader.log.Read(from, end, fetchBytes, true)
	f.must(err)
	batches := leader.wholeBatches(r)
	f.must(f.log.Truncate(batches[0].BaseOffset())) // it may end in a gap of its own, within that batch
	err = f.log.AppendCopied(slices.Concat(batches...), &f.settings, f.nowMs)
	f.must(err)
	_, err = f.log.Sync()
	f.must(err)
}

func (f *fixture) catchUp(leader *fixture) {
	f.t.Helper()
	for f.log.End().Offset < leader.log.End().Offset {
		f.copyFrom(leader, 1<<20)
	}
}

func TestEveryReplicaShowsEachKeysLastCommittedValue(t *testing.T) {
	anyPairs := rapid.SliceOfN(rapid.StringMatching(`[a-d](=[0-9]{1,9})?`), 1, 3)
	rapid.Check(t, func(t *rapid.T) {
		leader := newLedger(t, rapid.Uint64().Draw(t, "disk"), everyKindOfWriter()...)
		defer leader.close()
		follower := newFixture(t, rapid.Uint64().Draw(t, "follower's disk"))
		defer follower.close()
		leader.settings.SegmentBytes = rapid.Int64Range(150, 1000).Draw(t, "segment")
		replicas := []*fixture{leader.fixture, follower}
		anyReplica := func(t *rapid.T) *fixture { return replicas[rapid.IntRange(0, 1).Draw(t, "replica")] }
		pass := func(t *rapid.T, f *fixture) error {
			f.nowMs += 60
			limits := Limits{MapBytes: rapid.Int64Range(0, 500).Draw(t, "map"), BytesPerSecond: math.MaxFloat64}
			return f.passUpTo(follower.log.End().Offset, limits)
		}
		write := func(t *rapid.T) {
			for range rapid.IntRange(1, 6).Draw(t, "writes") {
				switch w := leader.writers[rapid.IntRange(0, 2).Draw(t, "writer")]; rapid.IntRange(0, 5).Draw(t, "kind") {
				case 0, 1:
					leader.stage(w, anyPairs.Draw(t, "pairs")...)
				case 2, 3:
					leader.stage(w, anyPairs.Draw(t, "pairs")...)
					fallthrough
				case 4:
					leader.end(w, rapid.Bool().Draw(t, "commit"))
				default:
					leader.put(anyPairs.Draw(t, "pairs")...)
				}
			}
		}
		endAll := func(t *rapid.T) {
			for _, w := range leader.writers {
				if w.open != nil {
					leader.end(w, rapid.Bool().Draw(t, "commit"))
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"":      func(*rapid.T) { leader.audit(leader.fixture); leader.audit(follower) },
			"write": write,
			"copy":  func(t *rapid.T) { follower.copyFrom(leader.fixture, rapid.IntRange(1, 400).Draw(t, "fetch")) },
			"pass":  func(t *rapid.T) { leader.must(pass(t, anyReplica(t))) },
			"write and clean everywhere": func(t *rapid.T) {
				write(t)
				endAll(t)
				follower.catchUp(leader.fixture)
				for _, f := range replicas {
					f.seal()
					f.must(pass(t, f))
				}
			},
			"let markers age on the leader": func(t *rapid.T) {
				endAll(t)
				for range 3 {
					leader.put("z=1")
					leader.seal()
					leader.nowMs += leader.settings.DeleteRetentionMs
					leader.must(leader.passUpTo(follower.log.End().Offset, unlimited))
				}
			},
			"crash during a pass": func(t *rapid.T) {
				f := anyReplica(t)
				f.seal()
				crash := crashes[rapid.IntRange(0, 1).Draw(t, "crash")]
				f.crashDuring(crash, rapid.Int64Range(1, 80).Draw(t, "changes"), func() { _ = pass(t, f) })
			},
			"lose derived files": func(t *rapid.T) {
				anyReplica(t).restartWithout(rapid.SliceOfN(rapid.SampledFrom([]string{".state", ".aborts"}), 0, 2).Draw(t, "kinds")...)
			},
			"expire producers": func(*rapid.T) { leader.expire() },
			"cut the follower": func(t *rapid.T) {
				// Below a purge point, package replica has it begin anew.
				at := ids.Offset(rapid.Int64Range(0, int64(follower.log.End().Offset)).Draw(t, "offset"))
				if at < max(leader.log.Purged(), follower.log.Purged()) {
					follower.must(follower.log.Restart(0))
				} else {
					follower.must(follower.log.Truncate(at))
				}
			},
		})

		endAll(t)
		leader.expire()
		for range 4 { // a tombstone takes two passes, and then so does its marker
			leader.clean()
		}
		leader.wantNothingSpare()
	})
}

// wantNothingSpare checks that each batch has a committed record or is the marker of one.
func (l *ledger) wantNothingSpare() {
	l.t.Helper()
	l.audit(l.fixture)
	_, batches, err := fetchAll(l.log)
	l.must(err)
	undecided := make(map[ids.ProducerID]bool)
	for _, b := range batches {
		if b.Control() && !undecided[b.ProducerID()] || !b.Control() && (b.Count() == 0 || l.hidden[b.BaseOffset()]) {
			l.t.Fatalf("the batch at offset %d is spare: %s", b.BaseOffset(), l.outline())
		}
		undecided[b.ProducerID()] = !b.Control()
	}
	if aborts, err := l.log.Aborts(0, math.MaxInt64); len(aborts) > 0 || err != nil {
		l.t.Fatalf("the index of aborts has %v, %v", aborts, err)
	}
}

func TestACrashAtAnyPointOfAPassKeepsTheOutcomeOfEveryTransaction(t *testing.T) {
	for _, crash := range crashes {
		for n, reached := int64(1), true; reached; n++ {
			l := newLedger(t, uint64(n), everyKindOfWriter()...)
			x, y := l.writers[0], l.writers[1]
			l.stage(x, "a=aborted")
			l.end(x, abort)
			l.clean()
			l.clean() // so the first marker is spent but for x's last batch
			l.stage(x, "a=1")
			l.stage(y, "a=aborted", "b=aborted")
			l.end(x, commit)
			l.stage(x, "a", "c=aborted")
			l.seal()
			l.end(y, abort)
			l.end(x, abort)
			// The first pass removes the records, and the others merge segments and remove markers.
			reached = l.crashDuring(crash, n, func() {
				for range 3 {
					extents := l.log.Extents()
					_ = l.log.Seal(extents[len(extents)-1])
					l.log.SetCleaned(0, extents[0])
					_ = l.passUpTo(math.MaxInt64, unlimited)
					l.nowMs += l.settings.DeleteRetentionMs
				}
			})
			l.audit(l.fixture)
			if !reached {
				l.wantOutline("[a=1] commit [] abort abort")
			}
			l.restartWithout(".state")
			l.audit(l.fixture)
			l.close()
		}
	}
}

func TestAnAbortedRecordGoesAndDisplacesNothing(t *testing.T) {
	w := &writer{v2: true}
	l := newLedger(t, 1, w)
	defer l.close()
	l.put("a=1", "b=1")
	l.stage(w, "a=2", "b", "c=2")
	l.end(w, abort)
	l.clean()
	l.wantOutline("a=1,b=1 abort")
}

func TestAPassKnowsOfAnAbortWhoseMarkerItDoesNotReach(t *testing.T) {
	w := &writer{v2: true}
	l := newLedger(t, 1, w)
	defer l.close()
	l.put("a=1")
	l.stage(w, "a=2")
	l.seal()
	l.stage(w, "a=3")
	l.end(w, abort)
	l.wantPass(true)
	l.wantOutline("a=1 [a=3] abort")
}

func TestAPassKnowsOfAbortsThatLieFarApart(t *testing.T) {
	x, y := &writer{}, &writer{Producer: ids.Producer{ID: 1}}
	l := newLedger(t, 1, x, y)
	defer l.close()
	l.settings.SegmentBytes = 1 << 20
	l.stage(x, "a=1")
	l.stage(y, slices.Repeat([]string{"b=1"}, abortWindow)...)
	l.end(y, commit)
	l.stage(y, "b=2")
	l.stage(x, "a=2")
	l.end(x, abort)
	l.end(y, abort)
	l.clean()
	l.wantOutline("[b=1] commit [] [] abort abort")
}

func TestAPassStopsAtAnOpenTransactionWhateverItIsTold(t *testing.T) {
	w := &writer{}
	l := newLedger(t, 1, w)
	defer l.close()
	l.put("a=1", "a=2")
	l.seal()
	l.stage(w, "a=3")
	l.put("b=1", "b=2")
	l.clean()
	l.wantOutline("a=2 [a=3] b=1,b=2")
	l.end(w, commit)
	l.clean()
	l.wantOutline("[a=3] b=2 commit")
}

func TestAMarkerGoesAfterItsRecordsAndThenDeleteRetention(t *testing.T) {
	w := &writer{}
	l := newLedger(t, 1, w)
	defer l.close()
	l.stage(w, "a=1")
	l.end(w, commit)
	l.expire()
	for range 3 {
		l.clean()
		l.wantOutline("[a=1] commit")
	}
	l.put("a=2")
	l.clean()
	l.clean() // the first to find the marker spent
	l.nowMs--
	l.clean()
	l.wantOutline("commit a=2")
	l.clean()
	l.wantOutline("a=2")
	if l.log.Purged() != 2 {
		t.Errorf("the purge point is %d, want it just after the marker", l.log.Purged())
	}
}

func TestAMarkerStaysUntilEveryReplicaHasIt(t *testing.T) {
	w := &writer{}
	l := newLedger(t, 1, w)
	defer l.close()
	l.stage(w, "a=1")
	l.end(w, abort)
	l.expire()
	l.clean()
	l.clean()
	for replicated, want := range []string{"abort", "abort", ""} {
		l.put("z=1")
		l.seal()
		l.must(l.passUpTo(ids.Offset(replicated), unlimited))
		l.wantOutline(want)
	}
}

func TestALiveProducerKeepsItsLastBatchOrElseItsLastMarker(t *testing.T) {
	for kind, want := range []string{"[] abort", "abort", "[] abort"} {
		w := everyKindOfWriter()[kind]
		l := newLedger(t, 1, w)
		for range 3 {
			l.stage(w, "a=1")
			l.end(w, abort)
		}
		for range 3 {
			l.clean()
		}
		l.restartWithout(".state")
		l.wantOutline(want)
		l.expire()
		for range 3 {
			l.clean()
		}
		l.wantOutline("")
		l.close()
	}
}

func TestAProducerThatOnlyEndsTransactionsKeepsOneMarker(t *testing.T) {
	w := &writer{}
	l := newLedger(t, 1, w)
	defer l.close()
	for _, outcome := range []bool{abort, abort, commit} {
		l.nowMs++
		l.end(w, outcome)
	}
	l.clean()
	l.clean()
	l.wantOutline("commit")
}

func TestASpentMarkerStaysAsTheLastBatchOfTheLog(t *testing.T) {
	w := &writer{}
	l := newLedger(t, 1, w)
	defer l.close()
	l.put("a=1")
	l.end(w, commit)
	l.expire()
	l.seal()
	for range 2 {
		l.log.SetCleaned(0, l.log.Extents()[0])
		l.wantPass(true)
		l.nowMs += l.settings.DeleteRetentionMs
	}
	l.wantOutline("a=1 commit")
}
