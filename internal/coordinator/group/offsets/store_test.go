package offsets_test

import (
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/offsets"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/ids"
)

func TestTheLastCommitIsFetchedAndOtherPartitionsHaveNone(t *testing.T) {
	r := newRig(t)
	full := r.at("a", 2, 7)
	full.LeaderEpoch, full.Metadata = 3, "note"
	r.commit(commitOf("g", r.at("b", 0, 1), r.at("a", 2, 9), full, r.at("a", 0, 4)))
	r.expect("a0=4 a2=7@3/note b0=1")

	got := show(r.store.Fetch("g", []offsets.Query{
		{Topic: "a", Partitions: []int32{2, 1, -1, 0}},
		{Topic: "b", TopicID: ids.TopicID{1}, Partitions: []int32{0}},
		{Topic: "c", Partitions: []int32{0}},
	}))
	if want := "a2=7@3/note a1=-1 a-1=-1 a0=4 b0=-1 c0=-1"; got != want {
		t.Errorf("fetched %q, want %q", got, want)
	}
}

func TestAReplyIsNotChangedByALaterCommit(t *testing.T) {
	r := newRig(t)
	p := r.at("a", 0, 1)
	p.Metadata = "first"
	r.commit(commitOf("g", p))
	reply := r.store.FetchAll("g")
	p.Offset, p.Metadata = 2, "second"
	r.commit(commitOf("g", p))
	if got := show(reply); got != "a0=1/first" {
		t.Errorf("the reply became %q", got)
	}
}

func TestMetadataIsMeasuredAsJavaDoes(t *testing.T) {
	for _, test := range []struct {
		limit, text string
		want        error
	}{
		{"4", "abcd", nil},
		{"4", "éééé", nil},
		{"4", "😀😀", nil},
		{"4", "abcde", kerr.OffsetMetadataTooLarge},
		{"4", "😀😀a", kerr.OffsetMetadataTooLarge},
		{"100000", strings.Repeat("a", record.MaxStringBytes+1), kerr.OffsetMetadataTooLarge},
	} {
		r := newRig(t, "offset.metadata.max.bytes="+test.limit)
		p := r.at("a", 0, 1)
		p.Metadata = test.text
		refusals, err := r.try(commitOf("g", p, r.at("a", 1, 2)), nil)
		r.expectErr(err, nil)
		r.expectErr(refusals.Of(0), test.want)
		r.expectErr(refusals.Of(1), nil)
		if test.want != nil {
			r.expect("a1=2")
		}
	}
}

func TestACommitIsStoredWholeOrNotAtAll(t *testing.T) {
	r := newRig(t)
	c := commitOf("g", r.at("a", 0, 1), r.at("a", 1, 1), r.at("a", 2, 1))
	_, err := r.try(c, func(_ string, _ ids.TopicID, partition int32) error {
		if partition == 2 {
			return kerr.StaleMemberEpoch
		}
		return nil
	})
	r.expectErr(err, kerr.StaleMemberEpoch)
	for r.MaxBatchBytes = range 200 {
		_, err = r.try(c, nil)
		r.expectErr(err, kerr.UnknownServerError)
	}
	if r.store.Has("g") || len(r.Log) > 0 {
		t.Errorf("refused commits left %d records", len(r.Log))
	}
}

func TestAHugeCommitIsRefusedWithoutBeingEncoded(t *testing.T) {
	r := newRig(t)
	c := commitOf(strings.Repeat("g", 30_000), slices.Repeat([]offsets.Position{r.at("a", 0, 1)}, 10_000)...)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := r.try(c, nil)
	runtime.ReadMemStats(&after)
	r.expectErr(err, kerr.UnknownServerError)
	if took := after.TotalAlloc - before.TotalAlloc; took > 10<<20 {
		t.Errorf("refusing it took %d bytes", took)
	}
}

func TestOffsetsExpireAsTheirGroupSays(t *testing.T) {
	r := newRig(t)
	r.commit(commitOf("g", r.at("a", 0, 1), r.at("b", 0, 2)))
	r.Advance(time.Millisecond)
	r.commit(commitOf("g", r.at("b", 1, 3)))
	emptied := owner{id: "g", sinceMs: r.Now().Add(time.Minute).UnixMilli()}
	r.Advance(time.Hour - time.Millisecond)

	for _, step := range []struct {
		wait  time.Duration
		group owner
		want  string
	}{
		{0, owner{id: "g", sinceMs: record.NoTime, pinned: true}, "a0=1 b0=2 b1=3"},
		{0, emptied, "a0=1 b0=2 b1=3"},
		{0, owner{id: "g", sinceMs: record.NoTime, subscribed: "a"}, "a0=1 b1=3"},
		{time.Minute, emptied, "a0=1 b1=3"},
		{time.Millisecond, emptied, ""},
	} {
		r.Advance(step.wait)
		r.expectErr(r.expire(step.group), nil)
		r.expect(step.want)
	}
}

func TestOldVersionsChooseWhenTheirOffsetsExpire(t *testing.T) {
	r := newRig(t)
	for partition, retentionMs := range []int64{math.MinInt64, 1000, 2 * time.Hour.Milliseconds(), math.MaxInt64} {
		c := commitOf("g", r.at("a", int32(partition), 1))
		c.RetentionMs = retentionMs
		r.commit(c)
	}
	backdated := r.at("b", 0, 1)
	backdated.CommitMs = r.Now().Add(time.Second - time.Hour).UnixMilli()
	r.commit(commitOf("g", backdated))

	r = r.reloaded(r.Log)
	for _, step := range []struct {
		wait time.Duration
		want string
	}{{0, "a1=1 a2=1 a3=1 b0=1"}, {time.Second, "a2=1 a3=1"}, {time.Hour, "a2=1 a3=1"}, {time.Hour, "a3=1"}} {
		r.Advance(step.wait)
		r.expectErr(r.expire(outsiders("g")), nil)
		r.expect(step.want)
	}
}

func TestDeletingSparesSubscribedTopicsAndTakesAsManyBatchesAsItNeeds(t *testing.T) {
	r := newRig(t)
	doomed := []offsets.Partition{{"a", 0}, {"b", 99}, {"b", 1}}
	for i := range int32(20) {
		r.commit(commitOf("g", r.at("b", i, 1)))
		doomed = append(doomed, offsets.Partition{Topic: "b", Index: i + 1})
	}
	r.commit(commitOf("g", r.at("a", 0, 1)))
	r.MaxBatchBytes = 100
	written := r.Run(func(op *coordinator.Op) {
		refusals, err := r.store.Delete(op, owner{id: "g", subscribed: "a"}, doomed)
		r.expectErr(err, nil)
		r.expectErr(refusals.Of(0), kerr.GroupSubscribedToTopic)
		r.expectErr(refusals.Of(1), nil)
	})
	r.expect("a0=1 b0=1")
	if len(written) != 19 {
		t.Errorf("deleting 19 offsets wrote %d records", len(written))
	}
}

func TestOffsetsNeverShowUnderALaterTopicOfTheSameName(t *testing.T) {
	r := newRig(t)
	r.commit(commitOf("g", r.at("a", 0, 1), r.at("a", 1, 1), r.at("b", 0, 2)))
	late := commitOf("g", r.at("a", 0, 3))

	r.Refusal = kerr.NotCoordinator
	r.deleteTopic("a")
	r.createTopic("a")
	r.expect("b0=2")
	r.reloaded(r.Log).expect("b0=2")

	r.Refusal = nil
	refusals, err := r.try(late, nil)
	r.expectErr(err, nil)
	r.expectErr(refusals.Of(0), kerr.UnknownTopicOrPartition)
	r.commit(commitOf("g", r.at("a", 0, 4)))
	r.expect("a0=4 b0=2")
	r.reloaded(r.Log).expect("a0=4 b0=2")

	r.deleteTopic("a")
	r.deleteTopic("b")
	if left := coordinator.Compacted(r.Log, len(r.Log), false); r.store.Has("g") || len(left) > 0 {
		t.Errorf("%d records outlive their topics", len(left))
	}
}
