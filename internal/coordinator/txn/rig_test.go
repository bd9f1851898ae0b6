package txn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

const (
	v1, v2        = false, true
	abort, commit = false, true

	timeout = time.Minute
)

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Fatalf(string, ...any)
}

// rig is a machine on a simulated shard. Its requests answer in the form that expect
// takes: "7/2" for a producer, "ok", an error's name, or "" while they wait.
type rig struct {
	*coordinator.Sim
	t tester
	m *machine

	clusterV2   bool
	lastID      ids.ProducerID
	noIDs       bool
	outOfTouch  bool
	unreachable map[string]bool // topics that take no marker
	markers     []marker
	logged      strings.Builder
}

type marker struct {
	Partition
	producer.Ending
}

func newRig(t tester) *rig {
	r := &rig{Sim: coordinator.NewSim(time.UnixMilli(1_700_000_000_000)), t: t, clusterV2: true, unreachable: map[string]bool{}}
	r.m = &machine{env: &env{
		settings: &config.Transactions{IDExpiration: 24 * time.Hour, ExpiryInterval: time.Hour, Patience: 100 * time.Millisecond},
		logger:   slog.New(slog.NewTextHandler(&r.logged, nil)),
		v2:       func() bool { return r.clusterV2 }, inTouch: func() bool { return !r.outOfTouch },
		newProducerID: r.newProducerID, writeMarkers: r.writeMarkers,
	}}
	return r
}

func (r *rig) newProducerID(context.Context) (ids.ProducerID, error) {
	if r.noIDs {
		return ids.NoProducerID, kerr.CoordinatorLoadInProgress
	}
	r.lastID++
	return r.lastID, nil
}

func (r *rig) writeMarkers(_ context.Context, e producer.Ending, partitions []Partition) (left []Partition, reason error) {
	for _, p := range partitions {
		if r.unreachable[p.Topic] {
			left, reason = append(left, p), kerr.LeaderNotAvailable
		} else {
			r.markers = append(r.markers, marker{p, e})
		}
	}
	return left, reason
}

func (r *rig) replay(log []coordinator.Record) *machine {
	r.t.Helper()
	m := &machine{env: r.m.env}
	for _, record := range log {
		if err := m.Replay(record); err != nil {
			r.t.Fatalf("replay: %v", err)
		}
	}
	return m
}

// failOver leaves only the log and the time to a new coordinator.
func (r *rig) failOver() {
	r.t.Helper()
	old := r.Sim
	r.Sim, r.m = coordinator.NewSim(old.Now()), r.replay(old.Log)
	r.Log, r.Epoch, r.Refusal = old.Log, old.Epoch+1, old.Refusal
	r.Run(r.m.Resume)
}

// pass lets time go by, and effects run as they become due.
func (r *rig) pass(d time.Duration) {
	for r.FinishJobs(); d > 0; r.FinishJobs() {
		step := d
		for _, left := range r.Timers() {
			step = min(step, left)
		}
		r.Advance(step)
		d -= step
	}
}

// pending is a request that has been made.
type pending func() string

func ask[R any](r *rig, id string, patient bool, work func(*coordinator.Op) (R, error), show func(R) string) pending {
	reply := new(coordinator.Reply[R])
	r.Run(func(op *coordinator.Op) { serve(r.m, op, id, patient, reply, work) })
	return func() string {
		if !reply.Ready() {
			return ""
		}
		value, err := reply.Wait(context.Background())
		if code, ok := errors.AsType[*kerr.Error](err); ok {
			return code.Message
		}
		return show(value)
	}
}

// grant is ask for work that may need a fresh producer id.
func (r *rig) grant(id string, patient bool, work func(*coordinator.Op, ids.ProducerID) (ids.Producer, error)) pending {
	return ask(r, id, patient, func(op *coordinator.Op) (ids.Producer, error) {
		if p, err := work(op, ids.NoProducerID); !errors.Is(err, errNeedsProducerID) {
			return p, err
		}
		fresh, err := r.newProducerID(context.Background())
		if err != nil {
			return ids.NoProducer, err
		}
		return work(op, fresh)
	}, showProducer)
}

func as(id ids.ProducerID, epoch ids.ProducerEpoch) ids.Producer {
	return ids.Producer{ID: id, Epoch: epoch}
}

func showProducer(p ids.Producer) string { return fmt.Sprintf("%d/%d", p.ID, p.Epoch) }

func on(topics ...string) (partitions []Partition) {
	for _, topic := range topics {
		partitions = append(partitions, Partition{Topic: topic})
	}
	return partitions
}

func (r *rig) init(id string, held ids.Producer) pending {
	return r.grant(id, true, func(op *coordinator.Op, fresh ids.ProducerID) (ids.Producer, error) {
		return r.m.init(op, id, int32(timeout.Milliseconds()), held, fresh)
	})
}

func (r *rig) add(id string, by ids.Producer, v2 bool, topics ...string) pending {
	return ask(r, id, true, func(op *coordinator.Op) (string, error) {
		return "ok", r.m.add(op, id, by, on(topics...), v2)
	}, strings.Clone)
}

func (r *rig) verify(id string, by ids.Producer, topics ...string) pending {
	return ask(r, id, true, func(*coordinator.Op) ([]Partition, error) {
		return r.m.verify(id, by, on(topics...))
	}, func(missing []Partition) string { return fmt.Sprint("missing ", missing) })
}

func (r *rig) end(id string, by ids.Producer, commit, v2 bool) pending {
	return r.grant(id, v2, func(op *coordinator.Op, fresh ids.ProducerID) (ids.Producer, error) {
		return r.m.end(op, id, by, commit, v2, fresh)
	})
}

// expect lets effects run before it looks at an answer.
func (r *rig) expect(request pending, want string) {
	r.t.Helper()
	r.FinishJobs()
	if got := request(); got != want {
		r.t.Fatalf("the answer is %q, want %q", got, want)
	}
}

// expectState is about "x".
func (r *rig) expectState(want State) {
	r.t.Helper()
	if i := r.m.identity("x"); i == nil || i.state != want {
		r.t.Fatalf("x is %+v, want %v", i, want)
	}
}

// expectMarkers compares those written since it was last called, each as
// "topic producer outcome coordinator-epoch".
func (r *rig) expectMarkers(want ...string) {
	r.t.Helper()
	var got []string
	for _, m := range r.markers {
		outcome := map[bool]string{abort: "abort", commit: "commit"}[m.Commit]
		got = append(got, fmt.Sprint(m.Topic, " ", showProducer(m.Producer), " ", outcome, " ", m.CoordinatorEpoch))
	}
	if r.markers = nil; !slices.Equal(got, want) {
		r.t.Fatalf("the markers are %q, want %q", got, want)
	}
}

// started is a rig in which "x" is producer 1, at an epoch.
func started(t tester, epoch ids.ProducerEpoch) *rig {
	t.Helper()
	r := newRig(t)
	r.expect(r.init("x", ids.NoProducer), "1/0")
	next := *r.m.identity("x")
	next.epoch = epoch
	r.Run(func(op *coordinator.Op) {
		if err := r.m.save(op, "x", next, nil); err != nil {
			t.Fatalf("save: %v", err)
		}
	})
	return r
}
