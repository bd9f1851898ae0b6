package api_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
)

// runWithCoordinator is run for a node that is ready to coordinate any group.
func runWithCoordinator(t *testing.T, test func(*rig)) {
	run(t, func(r *rig) {
		r.wantCode(ask[*kmsg.FindCoordinatorResponse](r, &kmsg.FindCoordinatorRequest{CoordinatorKey: "g"}).ErrorCode, nil)
		synctest.Wait()
		test(r)
	}, "offsets.topic.num.partitions=1")
}

// joinRequest is of a version that needs no second step.
func joinRequest(memberID string) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: 3, Group: "g", MemberID: memberID, SessionTimeoutMillis: 10_000, RebalanceTimeoutMillis: 60_000,
		ProtocolType: "connect", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "p", Metadata: []byte("metadata")}},
	}
}

func TestAClassicGroupNeedsRightsOnIt(t *testing.T) {
	runWithCoordinator(t, func(r *rig) {
		r.denied = []auth.Resource{auth.Group.Named("g")}
		denied := kerr.GroupAuthorizationFailed
		r.wantCode(ask[*kmsg.JoinGroupResponse](r, joinRequest("")).ErrorCode, denied)
		r.wantCode(ask[*kmsg.SyncGroupResponse](r, &kmsg.SyncGroupRequest{Group: "g"}).ErrorCode, denied)
		r.wantCode(ask[*kmsg.HeartbeatResponse](r, &kmsg.HeartbeatRequest{Group: "g"}).ErrorCode, denied)
		r.wantCode(ask[*kmsg.LeaveGroupResponse](r, &kmsg.LeaveGroupRequest{Group: "g"}).ErrorCode, denied)
		groups := ask[*kmsg.DescribeGroupsResponse](r, &kmsg.DescribeGroupsRequest{Groups: []string{"other", "g"}}).Groups
		r.wantCode(groups[0].ErrorCode, denied)
		r.wantCode(groups[1].ErrorCode, nil)
	})
}

// stretchedJoin has 32 KiB in place of the string "long", which kmsg would refuse to encode.
type stretchedJoin struct{ *kmsg.JoinGroupRequest }

func (j stretchedJoin) AppendTo(dst []byte) []byte {
	long := append(binary.AppendUvarint(nil, 1<<15+1), make([]byte, 1<<15)...)
	return append(dst, bytes.Replace(j.JoinGroupRequest.AppendTo(nil), []byte("\x05long"), long, 1)...)
}

func TestAJoinWithAStringThatNoRecordCanHoldIsRefused(t *testing.T) {
	long := "long"
	runWithCoordinator(t, func(r *rig) {
		for _, spoil := range []func(*kmsg.JoinGroupRequest){
			func(req *kmsg.JoinGroupRequest) { req.InstanceID = &long },
			func(req *kmsg.JoinGroupRequest) { req.MemberID, req.Group = long, "" },
			func(req *kmsg.JoinGroupRequest) { req.ProtocolType = long },
			func(req *kmsg.JoinGroupRequest) { req.Protocols[0].Name = long },
		} {
			req := joinRequest("")
			req.Version = 9
			spoil(req)
			r.wantCode(ask[*kmsg.JoinGroupResponse](r, stretchedJoin{req}).ErrorCode, kerr.InvalidRequest)
		}
	})
}

func TestAJoinWhoseConnectionIsGoneCountsUntilItsSessionEnds(t *testing.T) {
	runWithCoordinator(t, func(r *rig) {
		leader := ask[*kmsg.JoinGroupResponse](r, joinRequest("")).MemberID
		gone, hangUp := context.WithCancel(r.Context())
		hangUp()
		r.wantCode(finish[*kmsg.JoinGroupResponse](gone, r, joinRequest(""), r.serve(joinRequest(""))).ErrorCode, kerr.NotCoordinator)

		joined := ask[*kmsg.JoinGroupResponse](r, joinRequest(leader))
		if len(joined.Members) != 2 || string(joined.Members[1].ProtocolMetadata) != "metadata" {
			r.Fatalf("the leader was told of %+v", joined.Members)
		}
		for _, want := range []*kerr.Error{nil, kerr.RebalanceInProgress} {
			time.Sleep(6 * time.Second)
			r.wantCode(ask[*kmsg.HeartbeatResponse](r, &kmsg.HeartbeatRequest{Group: "g", Generation: 2, MemberID: leader}).ErrorCode, want)
		}
	})
}

func TestAGroupIsDescribedAgainOnlySoOften(t *testing.T) {
	runWithCoordinator(t, func(r *rig) {
		r.wantCode(ask[*kmsg.JoinGroupResponse](r, joinRequest("")).ErrorCode, nil)
		groups := ask[*kmsg.DescribeGroupsResponse](r, &kmsg.DescribeGroupsRequest{Groups: slices.Repeat([]string{"g"}, 102)}).Groups
		r.wantCode(groups[100].ErrorCode, nil)
		r.wantCode(groups[101].ErrorCode, kerr.InvalidRequest)
	})
}
