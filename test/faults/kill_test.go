package faults

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/test/history"
	"github.com/odradek-mq/odradek/test/process"
)

const (
	kills = 20
	// progressTime is far more than a start takes, even on a busy machine.
	progressTime = time.Minute
)

func TestAnIdempotentProducerLeavesEachRecordOnceThroughKills(t *testing.T) {
	ctx := t.Context()
	binary, err := process.BuildOdradek(ctx, t.TempDir())
	must(t, err)
	broker, err := process.New(process.Odradek(binary), t.TempDir(), map[string]string{"offsets.topic.num.partitions": "2"})
	must(t, err)
	must(t, broker.Start(ctx))
	defer func() {
		broker.Kill()
		if t.Failed() {
			t.Log(broker.Output())
		}
	}()

	// Records come so fast, and segments are so small, that kills land inside writes and rolls.
	w, err := history.Start(ctx, history.Options{
		Seeds: []string{broker.Addr}, Partitions: 4, Interval: 500 * time.Microsecond,
		TopicConfigs: map[string]string{"internal.segment.bytes": "65536"},
	})
	must(t, err)
	defer w.Close()
	for range kills {
		broker.Kill()
		must(t, broker.Start(ctx))
		for range 1 + rand.N(4) {
			must(t, w.AwaitProgress(ctx, progressTime))
		}
	}

	h, err := w.Finish(ctx)
	must(t, errors.Join(history.Check(h), err, errors.Join(h.ClientErrors...)))
	must(t, broker.Stop())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
