package api_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
)

// abortByHand names partition 0 of the topic "t" twice, and returns its one result.
func (r *rig) abortByHand(pid int64, epoch int16) int16 {
	r.Helper()
	partitions := ask[*kmsg.WriteTxnMarkersResponse](r, &kmsg.WriteTxnMarkersRequest{
		Version: 1,
		Markers: []kmsg.WriteTxnMarkersRequestMarker{{
			ProducerID: pid, ProducerEpoch: epoch, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: "t", Partitions: []int32{0, 0}}},
		}},
	}).Markers[0].Topics[0].Partitions
	if len(partitions) != 1 {
		r.Fatalf("got %+v", partitions)
	}
	return partitions[0].ErrorCode
}

func TestAMarkerNeedsEitherOfTwoRightsToTheCluster(t *testing.T) {
	for _, c := range []struct {
		op     auth.Operation
		want   *kerr.Error
		stable int64
	}{{auth.Describe, kerr.ClusterAuthorizationFailed, 0}, {auth.Alter, nil, 2}, {auth.ClusterAction, nil, 2}} {
		run(t, func(r *rig) {
			r.createTopic("t", 1)
			p := r.initTransactions("x")
			r.wantProduced(p.produceRequest(12, p.batch(0)), nil)
			r.grant(auth.TheCluster(), c.op)
			r.wantCode(r.abortByHand(p.pid, p.epoch), c.want)
			r.grant(auth.Topic.Named("t"), auth.Describe)
			r.wantStable(c.stable)
		}, oneShard...)
	}
}

func TestAMarkerNeedsAProducer(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("t", 1)
		r.wantCode(r.abortByHand(-1, 0), kerr.InvalidRequest)
		r.wantCode(r.abortByHand(0, -1), kerr.InvalidRequest)
		r.wantStable(0)
	})
}

func TestAMarkerIsAnsweredOnlyOnceItIsCommitted(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("t", 1)
		r.produce(plainBatch(1))
		defer r.holdSyncs()(nil)
		r.wantCode(r.abortByHand(0, 0), kerr.RequestTimedOut)
	})
}
