package consumer

import (
	"testing"

	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
)

func (r *rig) expectCommit(member string, epoch int32, partition int32, want string) {
	r.t.Helper()
	check, err := r.g.AdmitCommit(nil, kind.Committer{MemberID: member, Epoch: epoch, Version: 9})
	if check != nil {
		err = check("a", r.topicID("a"), partition)
	}
	if got := errorName(err); got != want {
		r.t.Fatalf("a commit by %q at epoch %d for partition %d got %q, want %q", member, epoch, partition, got, want)
	}
}

func TestAnOldEpochCommitsOnlyForPartitionsOwnedSince(t *testing.T) {
	r := shared(t)
	r.restart(len(r.Log))
	r.expectCommit("x", 3, 3, "")
	r.expectCommit("x", 2, 0, "")
	r.expectCommit("x", 2, 3, "STALE_MEMBER_EPOCH")
	r.expectCommit("x", 1, 0, "STALE_MEMBER_EPOCH")
	r.expectCommit("x", 4, 0, "STALE_MEMBER_EPOCH")
	r.expectCommit("y", 2, 3, "STALE_MEMBER_EPOCH")

	r.expect(subscribing(beat("x", 3)), "3 {}")
	r.expectCommit("x", 2, 0, "") // which it is giving up
}

func TestOutsidersCommitOnlyToAnEmptyGroup(t *testing.T) {
	r := shared(t)
	r.expectCommit("", -1, 0, "UNKNOWN_MEMBER_ID")
	r.Advance(sessionTimeout)
	r.expectCommit("", -1, 0, "")
	r.expectCommit("x", 3, 0, "UNKNOWN_MEMBER_ID")
}

func TestAMemberCannotCommitWithAVersionThatHasNoEpochs(t *testing.T) {
	_, err := shared(t).g.AdmitCommit(nil, kind.Committer{MemberID: "x", Epoch: 3, Version: 8})
	if got := errorName(err); got != "UNSUPPORTED_VERSION" {
		t.Errorf("got %q", got)
	}
}

func TestAMemberFetchesOffsetsOnlyAtItsEpoch(t *testing.T) {
	r := shared(t)
	for _, c := range []struct {
		member *string
		epoch  int32
		want   string
	}{
		{nil, -1, ""},
		{new("x"), 3, ""},
		{new("x"), 2, "STALE_MEMBER_EPOCH"},
		{new(""), -1, "UNKNOWN_MEMBER_ID"},
		{nil, 3, "UNKNOWN_MEMBER_ID"},
	} {
		if got := errorName(r.g.CheckFetch(c.member, c.epoch)); got != c.want {
			t.Errorf("%q at epoch %d got %q, want %q", valueOf(c.member), c.epoch, got, c.want)
		}
	}
}
