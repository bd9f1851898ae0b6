package group

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// shardRig is one shard's state with no disk.
type shardRig struct {
	*coordinator.Sim
	t     testing.TB
	state *state
}

// newShardRig returns an empty shard. The settings are "key=value".
func newShardRig(t testing.TB, image *metadata.Image, settings ...string) *shardRig {
	t.Helper()
	loaded, _, err := config.Load(config.Sources{DataDir: "/data", Set: settings})
	if err != nil {
		t.Fatal(err)
	}
	var serial int
	env := &kind.Env{Image: image, Settings: loaded, Logger: slog.New(slog.DiscardHandler), NewUUID: func() string {
		serial++
		return fmt.Sprintf("%04d", serial)
	}}
	return loadShardRig(t, env, time.UnixMilli(1_700_000_000_000), nil)
}

// reloaded returns a new shard that has replayed log, with r's metadata and time.
func (r *shardRig) reloaded(log []coordinator.Record) *shardRig {
	r.t.Helper()
	return loadShardRig(r.t, new(*r.state.env), r.Now(), log)
}

func loadShardRig(t testing.TB, env *kind.Env, now time.Time, log []coordinator.Record) *shardRig {
	t.Helper()
	r := &shardRig{Sim: coordinator.NewSim(now), t: t, state: newState(env, func() *metadata.Image { return env.Image })}
	for _, record := range log {
		if err := r.state.Replay(record); err != nil {
			t.Fatal(err)
		}
	}
	r.Log = append(r.Log, log...)
	r.Run(r.state.Resume)
	return r
}

// change applies metadata records, and tells the shard.
func (r *shardRig) change(records ...metadata.Record) {
	r.t.Helper()
	change, err := r.state.env.Image.Apply(records...)
	if err != nil {
		r.t.Fatal(err)
	}
	r.Run(func(op *coordinator.Op) { r.state.metadataChanged(op, change) })
}
