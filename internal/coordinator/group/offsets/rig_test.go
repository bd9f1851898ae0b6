package offsets_test

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/offsets"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// failer is what *testing.T and *rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// rig is a Store whose offsets are kept for an hour, and the topics "a" and "b".
type rig struct {
	failer
	*coordinator.Sim
	env   *kind.Env
	store *offsets.Store
}

func newRig(t failer, settings ...string) *rig {
	loaded, _, err := config.Load(config.Sources{Set: append(settings, "offsets.retention.minutes=60")})
	env := &kind.Env{Image: &metadata.Image{}, Settings: loaded, Logger: slog.New(slog.DiscardHandler)}
	r := &rig{t, coordinator.NewSim(time.UnixMilli(1_700_000_000_000)), env, offsets.NewStore(env)}
	r.expectErr(err, nil)
	r.createTopic("a")
	r.createTopic("b")
	return r
}

// reloaded returns a rig that has replayed log, with r's topics and time.
func (r *rig) reloaded(log []coordinator.Record) *rig {
	r.Helper()
	env := new(*r.env)
	next := &rig{r.failer, coordinator.NewSim(r.Now()), env, offsets.NewStore(env)}
	next.Log = slices.Clone(log)
	var key record.Key
	for _, rec := range log {
		if rec.Key == nil {
			next.store.End(rec.Producer, rec.Role == coordinator.Committed)
			continue
		}
		r.expectErr(key.Decode(rec.Key), nil)
		r.expectErr(next.store.Replay(key, rec), nil)
	}
	next.Run(next.store.Resume)
	return next
}

func (r *rig) change(rec metadata.Record) {
	r.Helper()
	change, err := r.env.Image.Apply(rec)
	r.expectErr(err, nil)
	r.env.Image = change.After
	r.Run(func(op *coordinator.Op) { r.store.MetadataChanged(op, change) })
}

func (r *rig) createTopic(name string) { r.change(metadata.TopicRecord{ID: ids.NewUUID(), Name: name}) }

func (r *rig) deleteTopic(name string) {
	r.change(metadata.RemoveTopicRecord{ID: r.env.Image.Topic(name).ID})
}

func (r *rig) at(topic string, partition int32, offset ids.Offset) offsets.Position {
	return offsets.Position{
		Topic: r.env.Image.Topic(topic), Partition: partition, Offset: offset, LeaderEpoch: ids.NoLeaderEpoch, CommitMs: record.NoTime,
	}
}

func commitOf(group string, positions ...offsets.Position) *offsets.Commit {
	return &offsets.Commit{Group: group, RetentionMs: offsets.BrokersRetention, Partitions: positions}
}

// stagedBy makes c part of a producer's transaction.
func stagedBy(by ids.ProducerID, c *offsets.Commit) *offsets.Commit {
	c.By.Transactional, c.Transaction.Producer.ID = true, by
	return c
}

func (r *rig) end(by ids.ProducerID, commit bool) {
	r.Helper()
	r.Run(func(op *coordinator.Op) {
		r.expectErr(op.Mark(producer.Ending{Producer: ids.Producer{ID: by}, Marker: batch.Marker{Commit: commit}}), nil)
	})
	r.store.End(by, commit)
}

// unstable lists the partitions, of the first ten of each topic, that require_stable refuses.
func (r *rig) unstable(group string) string {
	partitions := []int32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}
	answers := r.store.Fetch(group, []offsets.Query{{Topic: "a", Partitions: partitions}, {Topic: "b", Partitions: partitions}})
	r.store.HideUnstable(group, answers)
	var words []string
	for _, t := range answers {
		for _, p := range t.Partitions {
			if p.ErrorCode == kerr.UnstableOffsetCommit.Code {
				words = append(words, fmt.Sprint(t.Topic, p.Partition))
			}
		}
	}
	return strings.Join(words, " ")
}

func (r *rig) try(c *offsets.Commit, check kind.PartitionCheck) (refusals offsets.Refusals, err error) {
	r.Run(func(op *coordinator.Op) { refusals, err = r.store.Commit(op, c, check) })
	return refusals, err
}

func (r *rig) commit(c *offsets.Commit) {
	r.Helper()
	refusals, err := r.try(c, nil)
	r.expectErr(errors.Join(append(refusals, err)...), nil)
}

func (r *rig) expire(g owner) (err error) {
	r.Run(func(op *coordinator.Op) { err = r.store.Expire(op, nil, g) })
	return err
}

func (r *rig) expectErr(got, want error) {
	r.Helper()
	if !errors.Is(got, want) {
		r.Fatalf("got error %v, want %v", got, want)
	}
}

// expect compares all offsets of the group "g", as show prints them.
func (r *rig) expect(want string) {
	r.Helper()
	if got := show(r.store.FetchAll("g")); got != want {
		r.Fatalf("the offsets are %q, want %q", got, want)
	}
}

// show prints offsets as "a0=5 b1=6@epoch/metadata".
func show(topics []offsets.TopicOffsets) string {
	var words []string
	for _, t := range topics {
		for _, p := range t.Partitions {
			words = append(words, word(t.Topic, p.Partition, p.Offset, p.LeaderEpoch, *p.Metadata))
		}
	}
	return strings.Join(words, " ")
}

func word(topic string, partition int32, offset int64, epoch int32, metadata string) string {
	text := fmt.Sprintf("%s%d=%d", topic, partition, offset)
	if epoch != -1 {
		text += fmt.Sprint("@", epoch)
	}
	if metadata != "" {
		text += "/" + metadata
	}
	return text
}

// owner is as much of a group as the Store asks about.
type owner struct {
	kind.Group
	id, subscribed string
	sinceMs        int64
	pinned         bool
}

func outsiders(id string) owner { return owner{id: id, sinceMs: record.NoTime} }

func (o owner) ID() string                   { return o.id }
func (o owner) Subscribed(topic string) bool { return topic == o.subscribed }
func (o owner) OffsetExpiry() (int64, bool)  { return o.sinceMs, !o.pinned }
