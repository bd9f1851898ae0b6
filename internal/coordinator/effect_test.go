package coordinator

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// then asks for an effect, in an operation that writes nothing.
func (r *rig) then(effect func(context.Context), finish func(*table, *Op)) {
	r.do(func(m *table, op *Op) error {
		op.Then(func(ctx context.Context) func(*Op) {
			effect(ctx)
			return func(op *Op) { finish(m, op) }
		})
		return nil
	})
}

// failAppend costs the shard its state.
func (r *rig) failAppend() {
	defer r.fillDisk()()
	r.wantError(r.set("lost", strings.Repeat("x", maxBatch/2)), kerr.NotCoordinator)
}

func TestAnEffectWaitsForAllEarlierWritesHoweverLongTheyTake(t *testing.T) {
	run(t, func(r *rig) {
		var runs atomic.Int32
		release := r.hold(isSync)
		r.set("k", "v")
		r.then(func(context.Context) { runs.Add(1) }, func(m *table, op *Op) { r.must(m.set(op, "result", "taken back")) })
		time.Sleep(10 * commitTimeout)
		if runs.Load() != 0 {
			r.Error("the effect ran before the commit")
		}
		release()
		synctest.Wait()
		r.want(r.get("result"), "taken back")
		if runs.Load() != 1 {
			r.Errorf("the effect ran %d times", runs.Load())
		}
	})
}

func TestAnEffectDoesNotRunOnceItsStateIsDropped(t *testing.T) {
	never := func(r *rig) func(context.Context) { return func(context.Context) { r.Error("the effect ran") } }
	for name, test := range map[string]func(*rig){
		"its own write fails": func(r *rig) {
			defer r.fillDisk()()
			r.wantError(r.do(func(m *table, op *Op) error {
				op.Then(func(ctx context.Context) func(*Op) { never(r)(ctx); return func(*Op) {} })
				return m.set(op, "k", strings.Repeat("x", maxBatch/2))
			}), kerr.NotCoordinator)
		},
		"the tenure ends before the commit": func(r *rig) {
			defer r.hold(isSync)()
			r.set("k", "v")
			r.then(never(r), func(*table, *Op) {})
			r.change(r.ledBy(r.node, 1))
			synctest.Wait()
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				test(r)
				time.Sleep(time.Minute)
				r.wantLoads(2)
			})
		})
	}
}

func TestAReloadWaitsForARunningEffectAndDropsItsResult(t *testing.T) {
	run(t, func(r *rig) {
		r.want(r.set("k", "v"), "")
		gate := make(chan struct{})
		r.then(func(ctx context.Context) {
			<-ctx.Done()
			<-gate
		}, func(*table, *Op) { r.Error("the result outlived its state") })
		synctest.Wait()

		r.failAppend()
		time.Sleep(time.Minute)
		r.wantError(r.get("k"), kerr.CoordinatorLoadInProgress)
		close(gate)
		r.wantLoads(2)
		r.want(r.get("k"), "v")
	})
}

func TestTheCoordinatorEpochIsTheLeaderEpoch(t *testing.T) {
	run(t, func(r *rig) {
		r.change(r.ledBy(r.node, 7))
		r.want(r.do(func(_ *table, op *Op) error {
			if op.Epoch() != 7 {
				r.Errorf("the epoch is %d", op.Epoch())
			}
			return nil
		}), "")
	})
}
