package offsets_test

import (
	"fmt"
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

// model is the plain way to keep offsets, for the Store to agree with. Each of them
// knows its place in the log.
type model struct {
	committed table
	staged    map[ids.ProducerID]table
	written   int
}

type table map[modelKey]modelOffset

type modelKey struct {
	group string
	offsets.Partition
}

type modelOffset struct {
	word    string
	expires time.Time
	place   int
}

func (m *model) put(c *offsets.Commit, p offsets.Partition, o modelOffset) {
	into := m.committed
	if c.By.Transactional {
		into = m.staged[c.Transaction.Producer.ID]
	}
	m.written++
	o.place = m.written
	into[modelKey{c.Group, p}] = o
}

func (m *model) end(by ids.ProducerID, commit bool) {
	for key, o := range m.staged[by] {
		if commit && o.place > m.committed[key].place {
			m.committed[key] = o
		}
	}
	clear(m.staged[by])
}

// bury removes offsets, committed or staged.
func (m *model) bury(doomed func(modelKey) bool) {
	for _, t := range append(slices.Collect(maps.Values(m.staged)), m.committed) {
		maps.DeleteFunc(t, func(key modelKey, _ modelOffset) bool { return doomed(key) })
	}
}

func (m *model) allStaged() table {
	all := table{}
	for _, t := range m.staged {
		for key := range t {
			all[key] = modelOffset{word: fmt.Sprint(key.Topic, key.Index)}
		}
	}
	return all
}

func (t table) show(group string) string {
	var words []string
	for key, offset := range t {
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
	anyProducer := rapid.SampledFrom([]ids.ProducerID{0, 1, 2})

	rapid.Check(t, func(t *rapid.T) {
		r, want := newRig(t), model{committed: table{}, staged: map[ids.ProducerID]table{0: {}, 1: {}, 2: {}}}
		// Records with their own retention have no topic id, so only tombstones
		// can keep them from a later topic. Runs that have them lose none.
		ownRetention := rapid.Bool().Draw(t, "own retention")
		commit := func(t *rapid.T, c *offsets.Commit, retention time.Duration) {
			for _, p := range anyPartitions.Draw(t, "partitions") {
				at := r.at(p.Topic, p.Index, ids.Offset(rapid.Int64().Draw(t, "offset")))
				at.Metadata = rapid.SampledFrom([]string{"", "x", "y"}).Draw(t, "metadata")
				if c.RetentionMs == offsets.BrokersRetention {
					at.LeaderEpoch = ids.LeaderEpoch(rapid.Int32Range(-1, 1).Draw(t, "epoch"))
				}
				c.Partitions = append(c.Partitions, at)
				want.put(c, p, modelOffset{
					word: word(p.Topic, p.Index, int64(at.Offset), int32(at.LeaderEpoch), at.Metadata), expires: r.Now().Add(retention),
				})
			}
			r.commit(c)
		}
		t.Repeat(map[string]func(*rapid.T){
			"commit": func(t *rapid.T) {
				c, retention := commitOf(anyGroup.Draw(t, "group")), time.Hour
				if ownRetention && rapid.Bool().Draw(t, "old version") {
					retention = time.Duration(rapid.IntRange(0, 120).Draw(t, "minutes")) * time.Minute
					c.RetentionMs = retention.Milliseconds()
				}
				commit(t, c, retention)
			},
			"stage": func(t *rapid.T) {
				for range rapid.IntRange(1, 3).Draw(t, "requests") {
					commit(t, stagedBy(anyProducer.Draw(t, "producer"), commitOf(anyGroup.Draw(t, "group"))), time.Hour)
				}
			},
			"end transactions": func(t *rapid.T) {
				for _, by := range rapid.SliceOfN(anyProducer, 1, 3).Draw(t, "producers") {
					committed := rapid.Bool().Draw(t, "commit")
					r.end(by, committed)
					want.end(by, committed)
				}
			},
			"delete": func(t *rapid.T) {
				g, partitions := outsiders(anyGroup.Draw(t, "group")), anyPartitions.Draw(t, "partitions")
				r.Run(func(op *coordinator.Op) {
					_, err := r.store.Delete(op, g, partitions)
					r.expectErr(err, nil)
				})
				want.bury(func(key modelKey) bool { return key.group == g.id && slices.Contains(partitions, key.Partition) })
			},
			"delete the group": func(t *rapid.T) {
				group := anyGroup.Draw(t, "group")
				r.Run(func(op *coordinator.Op) { r.expectErr(r.store.DeleteAll(op, group), nil) })
				want.bury(func(key modelKey) bool { return key.group == group })
			},
			"expire": func(t *rapid.T) {
				r.Advance(time.Duration(rapid.IntRange(0, 60).Draw(t, "minutes")) * time.Minute)
				group := anyGroup.Draw(t, "group")
				r.expectErr(r.expire(outsiders(group)), nil)
				staged := want.allStaged()
				maps.DeleteFunc(want.committed, func(key modelKey, o modelOffset) bool {
					_, spared := staged[key]
					return key.group == group && !o.expires.After(r.Now()) && !spared
				})
			},
			"recreate a topic": func(t *rapid.T) {
				topic := anyTopic.Draw(t, "topic")
				if !ownRetention && rapid.Bool().Draw(t, "log is unwritable") {
					r.Refusal = kerr.NotCoordinator
				}
				r.deleteTopic(topic)
				r.createTopic(topic)
				r.Refusal = nil
				want.bury(func(key modelKey) bool { return key.Topic == topic })
			},
			"compact and restart": func(t *rapid.T) {
				upTo := rapid.IntRange(0, len(r.Log)).Draw(t, "cleaned")
				r = r.reloaded(coordinator.Compacted(r.Log, upTo, rapid.Bool().Draw(t, "keep tombstones")))
			},
			"": func(t *rapid.T) {
				replayed := r.reloaded(r.Log)
				for _, group := range groups {
					const nothing = ", unstable: "
					view := func(r *rig) string { return show(r.store.FetchAll(group)) + nothing + r.unstable(group) }
					live, again, modelled := view(r), view(replayed), want.committed.show(group)+nothing+want.allStaged().show(group)
					if live != modelled || again != modelled || replayed.store.Has(group) != (modelled != nothing) {
						t.Fatalf("group %q:\n    live %s\nreplayed %s\n    want %s", group, live, again, modelled)
					}
				}
			},
		})
	})
}
