package group

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/offsets"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// newExpiryRig has the topics "used" and "idle", and looks each minute for
// offsets that are an hour old.
func newExpiryRig(t *testing.T) *shardRig {
	r := newShardRig(t, &metadata.Image{}, "offsets.retention.minutes=60", "offsets.retention.check.interval.ms=60000")
	r.change(metadata.TopicRecord{ID: ids.TopicID{1}, Name: "used"}, metadata.TopicRecord{ID: ids.TopicID{2}, Name: "idle"})
	return r
}

// commitToAll commits to the first partition of every topic.
func (r *shardRig) commitToAll(groupID string, by kind.Committer) (err error) {
	c := &offsets.Commit{Group: groupID, By: by, RetentionMs: offsets.BrokersRetention}
	for topic := range r.state.env.Image.Topics() {
		c.Partitions = append(c.Partitions, offsets.Position{Topic: topic, CommitMs: record.NoTime})
	}
	r.Run(func(op *coordinator.Op) { _, err = r.state.commitOffsets(op, c) })
	return err
}

// expectOffsetsAfter waits, and then wants "g" to have offsets in so many topics.
func (r *shardRig) expectOffsetsAfter(wait time.Duration, topics int) {
	r.t.Helper()
	r.Advance(wait)
	if got := r.state.offsets.FetchAll("g"); len(got) != topics {
		r.t.Fatalf("the group has offsets in %d topics, want %d", len(got), topics)
	}
}

func (r *shardRig) expectSweptClean() {
	r.t.Helper()
	if left := coordinator.Compacted(r.Log, len(r.Log), false); len(left) > 0 || r.state.groups.Len() > 0 || len(r.Timers()) > 0 {
		r.t.Errorf("left: %d records, %d groups and the timers %v", len(left), r.state.groups.Len(), r.Timers())
	}
}

func TestAGroupWithNoMembersComesAndGoesWithItsOffsets(t *testing.T) {
	r := newExpiryRig(t)
	for by, want := range map[kind.Committer]error{{Epoch: 0, Version: 8}: kerr.IllegalGeneration, {Epoch: 0, Version: 9}: kerr.GroupIDNotFound} {
		if err := r.commitToAll("g", by); !errors.Is(err, want) {
			t.Errorf("%+v: got %v, want %v", by, err, want)
		}
	}
	r.expectSweptClean()

	if err := r.commitToAll("g", kind.Committer{Epoch: -1}); err != nil || r.state.group("g") == nil {
		t.Fatalf("a commit from outside made no group: %v", err)
	}
	r = r.reloaded(r.Log)
	r.expectOffsetsAfter(59*time.Minute, 2)
	r.expectOffsetsAfter(time.Minute, 0)
	r.expectSweptClean()
}

func TestSubscribedOffsetsLastUntilTheGroupHasBeenEmptyForLong(t *testing.T) {
	r := newExpiryRig(t)
	const session = 3 * time.Hour
	r = r.reloaded([]coordinator.Record{kind.Record(record.Key{Kind: record.KindClassicGroup, Group: "g"}, &record.ClassicGroup{
		ProtocolType: "consumer", Generation: 1, Protocol: new("range"), Leader: new("m"),
		Members: []record.ClassicMember{{
			ID: "m", SessionTimeoutMs: int32(session.Milliseconds()),
			Subscription: (&kmsg.ConsumerMemberMetadata{Topics: []string{"used"}}).AppendTo(nil),
		}},
	})})
	if err := r.commitToAll("g", kind.Committer{MemberID: "m", Epoch: 1}); err != nil {
		t.Fatal(err)
	}
	r.expectOffsetsAfter(59*time.Minute, 2)
	r.expectOffsetsAfter(time.Minute, 1)
	r.expectOffsetsAfter(session-time.Minute, 1) // empty for 59 minutes
	r = r.reloaded(r.Log)
	r.expectOffsetsAfter(time.Minute, 0)
	r.expectSweptClean()
}

func TestWhatTheLogRefusesIsLeftForTheNextSweep(t *testing.T) {
	r := newExpiryRig(t)
	if err := r.commitToAll("g", kind.Committer{Epoch: -1}); err != nil {
		t.Fatal(err)
	}
	r.Refusal = kerr.NotCoordinator
	r.change(metadata.RemoveTopicRecord{ID: ids.TopicID{1}})
	r.expectOffsetsAfter(2*time.Hour, 1)
	r.Refusal = nil
	r.expectOffsetsAfter(time.Minute, 0)
	r.expectSweptClean()
}

func TestOneSweepRemovesMoreGroupsThanABatchHolds(t *testing.T) {
	r := newExpiryRig(t)
	r.MaxBatchBytes = 300
	for i := range 100 {
		if err := r.commitToAll(strconv.Itoa(i), kind.Committer{Epoch: -1}); err != nil {
			t.Fatal(err)
		}
	}
	r.change(metadata.RemoveTopicRecord{ID: ids.TopicID{1}}, metadata.RemoveTopicRecord{ID: ids.TopicID{2}})
	r.Advance(time.Minute)
	r.expectSweptClean()
}

func TestASweepWritesABoundedAmountInEachOperation(t *testing.T) {
	const mostBytes = 512 << 10
	long := strings.Repeat("g", 16<<10)
	shapes := map[string]struct{ groups, partitions int }{"many groups": {50, 1}, "one large group": {1, 50}}
	causes := map[string]func(*shardRig){
		"expiry": func(r *shardRig) {
			r.Advance(59 * time.Minute)
			*r = *r.reloaded(r.Log) // which puts the next sweep on the hour
			r.Advance(time.Minute)
		},
		"topic deletion": func(r *shardRig) { r.change(metadata.RemoveTopicRecord{ID: ids.TopicID{1}}) },
	}
	for shapeName, shape := range shapes {
		for causeName, cause := range causes {
			t.Run(causeName+" of "+shapeName, func(t *testing.T) {
				r := newExpiryRig(t)
				for i := range shape.groups * shape.partitions {
					c := &offsets.Commit{
						Group: long + strconv.Itoa(i%shape.groups), By: kind.Committer{Epoch: -1}, RetentionMs: offsets.BrokersRetention,
						Partitions: []offsets.Position{{Topic: r.state.env.Image.Topic("used"), Partition: int32(i), CommitMs: record.NoTime}},
					}
					r.Run(func(op *coordinator.Op) {
						if _, err := r.state.commitOffsets(op, c); err != nil {
							t.Fatal(err)
						}
					})
				}
				seen := len(r.Log)
				for cause(r); seen < len(r.Log); r.Advance(offsets.SweepPause) {
					if written := (len(r.Log) - seen) * len(long); written > mostBytes {
						t.Fatalf("one operation wrote %d bytes", written)
					}
					seen = len(r.Log)
				}
				if left := slices.Collect(r.state.offsets.Groups()); len(left) > 0 {
					t.Errorf("the sweep ended with offsets in %d groups", len(left))
				}
				r.Advance(time.Minute + time.Second)
				r.expectSweptClean()
			})
		}
	}
}
