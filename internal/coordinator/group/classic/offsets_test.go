package classic

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/reject"
)

func TestCommitsAreRefusedOnlyWhileARebalanceCompletes(t *testing.T) {
	r := newRig(t)
	a := r.peer("a")
	r.form(a)
	a.wantCommit(nil)
	r.peer("b").join()
	a.wantCommit(nil)
	a.sendJoin()
	a.wantCommit(kerr.IllegalGeneration)
	a.wantJoined(2)
	a.wantCommit(kerr.RebalanceInProgress)
	a.sync(a)
	a.wantCommit(nil)
}

func TestAnOutsiderMayCommitOnlyToAnEmptyGroup(t *testing.T) {
	r := newRig(t)
	a, outsider := r.peer("a"), r.peer("outsider")
	outsider.wantCommit(nil)
	r.form(a)
	outsider.wantCommit(kerr.UnknownMemberID)
	r.leave(a)
	outsider.wantCommit(nil)
	a.wantCommit(kerr.UnknownMemberID)
}

func TestACommitRenewsTheSession(t *testing.T) {
	r := newRig(t)
	a := r.peer("a")
	r.form(a)
	for range 3 {
		r.Advance(session - 1)
		a.wantCommit(nil)
	}
}

func (r *rig) wantExpiry(sinceMs int64, expires bool) {
	r.Helper()
	gotMs, got := r.group.OffsetExpiry()
	equal(r, "expiry", []any{gotMs, got}, []any{sinceMs, expires})
}

func TestOffsetsExpireFromTheirCommitUntilTheGroupEmpties(t *testing.T) {
	r := newRig(t)
	r.wantExpiry(record.NoTime, true)
	a, b := r.peer("a"), r.peer("b")
	r.form(a, b)
	r.wantExpiry(record.NoTime, true)
	equal(t, "subscribed to b and c", []bool{r.group.Subscribed("b"), r.group.Subscribed("c")}, []bool{true, false})
	r.wantCode("deleting offsets", reject.Code(r.group.CheckOffsetDelete()), nil)
	r.wantCode("deleting the group", reject.Code(r.group.CheckDelete()), kerr.NonEmptyGroup)

	r.leave(b)
	r.wantExpiry(record.NoTime, false)
	r.leave(a)
	emptied := r.Now().UnixMilli()
	r.Advance(time.Hour)
	for range 2 {
		r.wantExpiry(emptied, true)
		equal(t, "subscribed to a", r.group.Subscribed("a"), false)
		r.wantCode("deleting the group", reject.Code(r.group.CheckDelete()), nil)
		r.reload()
	}
}

func TestASubscriptionThatCannotBeReadKeepsAllOffsets(t *testing.T) {
	for _, metadata := range []string{"", "\x00\x00\x7f\xff\xff\xff", "\x00\x00\xff\xff\xff\xff\xff\xff\xff\xff", "\x00\x00\x00\x00\x00\x01\xff\xff"} {
		r := newRig(t)
		b := r.peer("b")
		b.req.Protocols[0].Metadata = []byte(metadata)
		r.form(r.peer("a"), b)
		r.wantExpiry(record.NoTime, false)
		equal(t, "subscribed", r.group.Subscribed("any"), true)
	}
}

func TestAGroupOfAnotherTypeKeepsAllOffsetsWhileItHasMembers(t *testing.T) {
	r := newRig(t)
	worker := r.peer("worker")
	worker.req.ProtocolType = "connect"
	r.form(worker)
	r.wantExpiry(record.NoTime, false)
	r.wantCode("deleting offsets", reject.Code(r.group.CheckOffsetDelete()), kerr.NonEmptyGroup)
	r.leave(worker)
	r.wantCode("deleting offsets", reject.Code(r.group.CheckOffsetDelete()), nil)
}
