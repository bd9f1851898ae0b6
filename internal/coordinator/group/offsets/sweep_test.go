package offsets_test

import (
	"strings"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/offsets"
)

func TestEachStepOfASweepLeavesTheStateThatItsLogGives(t *testing.T) {
	r, group := newRig(t), strings.Repeat("g", 30<<10)
	commitEveryOther := func(from int32) {
		for partition := from; partition < 30; partition += 2 {
			r.commit(commitOf(group, r.at("a", partition, 1), r.at("b", partition, 1)))
		}
		r.Advance(30 * time.Minute)
	}
	commitEveryOther(0)
	overdue := len(r.Log)
	commitEveryOther(1)
	want := show(r.reloaded(r.Log[overdue:]).store.FetchAll(group))

	steps, finished := 0, false
	r.Run(func(op *coordinator.Op) {
		offsets.Sweep(op, coordinator.TimerKey{}, []string{group},
			func(op *coordinator.Op, id string, budget *offsets.Budget) {
				r.expectErr(r.store.Expire(op, budget, outsiders(id)), nil)
			},
			func(*coordinator.Op) { finished = true })
	})
	for ; !finished; steps++ {
		if live, replayed := show(r.store.FetchAll(group)), show(r.reloaded(r.Log).store.FetchAll(group)); live != replayed {
			t.Fatalf("after step %d:\n    live %s\nreplayed %s", steps, live, replayed)
		}
		r.Advance(offsets.SweepPause)
	}
	if got := show(r.store.FetchAll(group)); got != want || steps < 3 {
		t.Errorf("%d steps left %s, want %s", steps, got, want)
	}
}
