package offsets_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/offsets"
	"github.com/odradek-mq/odradek/internal/ids"
)

// model is the plain way to keep offsets, for the Store to agree with.
type model map[modelKey]modelOffset

type modelKey struct {
	group string
	offsets.Partition
}

type modelOffset struct {
	word    string
	expires time.Time
}

func (m model) show(group string) string {
	var words []string
	for key, offset := range m {
		if key.group == group {
			words = append(words, offset.word)
		}
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

func TestReplayWholeOrCompactedGivesTheLiveOffsets(t *testing.T) {
	groups := []string{"", "g"}
	anyGroup, anyTopic := rapid.SampledFrom(groups), rapid.SampledFrom([]string{"a", "b"})
	anyPartitions := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) offsets.Partition {
		return offsets.Partition{Topic: anyTopic.Draw(t, "topic"), Index: rapid.Int32Range(0, 9).Draw(t, "partition")}
	}), 1, 8)

	rapid.Check(t, func(t *rapid.T) {
		r, want := newRig(t), model{}
		// Records with their own retention have no topic id, so only tombstones
		// can keep them from a later topic. Runs that have them lose none.
		ownRetention := rapid.Bool().Draw(t, "own retention")
		t.Repeat(map[string]func(*rapid.T){
			"commit": func(t *rapid.T) {
				c, retention := commitOf(anyGroup.Draw(t, "group")), time.Hour
				if ownRetention && rapid.Bool().Draw(t, "old version") {
					retention = time.Duration(rapid.IntRange(0, 120).Draw(t, "minutes")) * time.Minute
					c.RetentionMs = retention.Milliseconds()
				}
				for _, p := range anyPartitions.Draw(t, "partitions") {
					at := r.at(p.Topic, p.Index, ids.Offset(rapid.Int64().Draw(t, "offset")))
					at.Metadata = rapid.SampledFrom([]string{"", "x", "y"}).Draw(t, "metadata")
					if c.RetentionMs == offsets.BrokersRetention {
						at.LeaderEpoch = ids.LeaderEpoch(rapid.Int32Range(-1, 1).Draw(t, "epoch"))
					}
					c.Partitions = append(c.Partitions, at)
					want[modelKey{c.Group, p}] = modelOffset{
						word(p.Topic, p.Index, int64(at.Offset), int32(at.LeaderEpoch), at.Metadata), r.Now().Add(retention),
					}
				}
				r.commit(c)
			},
			"delete": func(t *rapid.T) {
				g, partitions := outsiders(anyGroup.Draw(t, "group")), anyPartitions.Draw(t, "partitions")
				r.Run(func(op *coordinator.Op) {
					_, err := r.store.Delete(op, g, partitions)
					r.expectErr(err, nil)
				})
				for _, p := range partitions {
					delete(want, modelKey{g.id, p})
				}
			},
			"delete the group": func(t *rapid.T) {
				group := anyGroup.Draw(t, "group")
				r.Run(func(op *coordinator.Op) { r.expectErr(op.WriteLoose(r.store.Tombstones(group)...), nil) })
				r.store.Forget(group)
				maps.DeleteFunc(want, func(key modelKey, _ modelOffset) bool { return key.group == group })
			},
			"expire": func(t *rapid.T) {
				r.Advance(time.Duration(rapid.IntRange(0, 60).Draw(t, "minutes")) * time.Minute)
				group := anyGroup.Draw(t, "group")
				r.expectErr(r.expire(outsiders(group)), nil)
				maps.DeleteFunc(want, func(key modelKey, o modelOffset) bool { return key.group == group && !o.expires.After(r.Now()) })
			},
			"recreate a topic": func(t *rapid.T) {
				topic := anyTopic.Draw(t, "topic")
				if !ownRetention && rapid.Bool().Draw(t, "log is unwritable") {
					r.Refusal = kerr.NotCoordinator
				}
				r.deleteTopic(topic)
				r.createTopic(topic)
				r.Refusal = nil
				maps.DeleteFunc(want, func(key modelKey, _ modelOffset) bool { return key.Topic == topic })
			},
			"compact and restart": func(t *rapid.T) {
				upTo := rapid.IntRange(0, len(r.Log)).Draw(t, "cleaned")
				r = r.reloaded(coordinator.Compacted(r.Log, upTo, rapid.Bool().Draw(t, "keep tombstones")))
			},
			"": func(t *rapid.T) {
				replayed := r.reloaded(r.Log)
				for _, group := range groups {
					live, again, modelled := show(r.store.FetchAll(group)), show(replayed.store.FetchAll(group)), want.show(group)
					if live != modelled || again != modelled || replayed.store.Has(group) != (modelled != "") {
						t.Fatalf("group %q:\n    live %s\nreplayed %s\n    want %s", group, live, again, modelled)
					}
				}
			},
		})
	})
}
