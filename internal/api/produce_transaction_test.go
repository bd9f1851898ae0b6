package api_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/api"
	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/batch"
)

func TestAWriteOfTheSecondProtocolAddsItsPartitions(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("t", 3)
		p := r.initTransactions("x")
		r.wantProduced(p.produceRequest(12, p.batch(0), plainBatch(1), p.batch(0)), nil, nil, nil)
		r.wantProduced(p.produceRequest(12, p.batch(1)), nil)
		if got := p.describe().Topics; len(got) != 1 || !slices.Equal(got[0].Partitions, []int32{0, 2}) {
			r.Errorf("the transaction has %+v", got)
		}
		r.wantStable(0)
		late := p.produceRequest(12, p.batch(2), p.batch(0))
		r.wantCode(p.commit(5), nil)
		r.wantStable(3)
		r.wantProduced(late, kerr.InvalidProducerEpoch, kerr.InvalidProducerEpoch)
	}, oneShard...)
}

func TestAWriteOfTheFirstProtocolNeedsItsPartitionAdded(t *testing.T) {
	for version, refusal := range map[int16]*kerr.Error{3: kerr.InvalidTxnState, 10: kerr.InvalidTxnState, 11: kerr.TransactionAbortable} {
		run(t, func(r *rig) {
			r.createTopic("t", 2)
			p := r.initTransactions("x")
			r.wantCode(p.add("t", 0), nil)
			r.wantProduced(p.produceRequest(version, p.batch(0), p.batch(0)), nil, refusal)
			r.wantCode(p.commit(4), nil)
			r.wantProduced(p.produceRequest(version, p.batch(1)), refusal)
			r.wantStable(2)
		}, oneShard...)
	}
}

func TestOnlyTheFirstProtocolCanGoUnverified(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("t", 1)
		r.initTransactions("x")
		stranger := &txnProducer{rig: r, id: "never initialized", pid: 7}
		r.wantProduced(stranger.produceRequest(12, stranger.batch(0)), kerr.InvalidProducerIDMapping)
		r.wantProduced(stranger.produceRequest(11, stranger.batch(0)), nil)
	}, append(oneShard, "transaction.partition.verification.enable=false")...)
}

func TestTransactionalBatchesNeedOneProducerAndItsId(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("t", 2)
		p := r.initTransactions("x")
		r.denied = []auth.Resource{auth.TransactionalID.Named("denied")}
		other := batchOf(batch.Header{ProducerID: 77, Transactional: true}, 1)
		for _, c := range []struct {
			id          *string
			second      []byte
			first, next *kerr.Error
		}{
			{nil, plainBatch(1), kerr.TransactionalIDAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed},
			{new("denied"), plainBatch(1), kerr.TransactionalIDAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed},
			{new(""), plainBatch(1), kerr.InvalidRequest, nil},
			{new("unknown"), plainBatch(1), kerr.InvalidProducerIDMapping, nil},
			{new("x"), other, kerr.InvalidProducerIDMapping, kerr.InvalidProducerIDMapping},
		} {
			req := produceRequest("t", p.batch(0), c.second)
			req.TransactionID = c.id
			r.wantProduced(req, c.first, c.next)
		}
	}, oneShard...)
}

func TestAWriteIsNotServedUntilItsPartitionIsCommittedToTheTransaction(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("t", 1)
		p := r.initTransactions("x")
		release := r.holdSyncs()
		req, served := p.produceRequest(12, p.batch(0)), make(chan api.Reply, 1)
		go func() { served <- r.serve(req) }()
		time.Sleep(time.Second)
		if len(served) > 0 {
			r.Error("the connection would go on to its next request")
		}
		release(nil)
		r.wantCode(finish[*kmsg.ProduceResponse](r.Context(), r, req, <-served).Topics[0].Partitions[0].ErrorCode, nil)
	}, oneShard...)
}

func TestAWriteIsCheckedWithACoordinatorOnAnotherNode(t *testing.T) {
	runCluster(t, 3, func(rigs []*rig) {
		found := ask[*kmsg.FindCoordinatorResponse](rigs[0], findTransaction("x"))
		synctest.Wait()
		coordinator, leader := rigs[found.NodeID-1], rigs[found.NodeID%3]
		_, err := leader.service.Member.CreateTopics(leader.Context(), []kmsg.CreateTopicsRequestTopic{{
			Topic: "t", NumPartitions: -1, ReplicationFactor: -1,
			ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{found.NodeID%3 + 1}}},
		}}, false)
		leader.must(err)
		time.Sleep(time.Second)
		p := coordinator.initTransactions("x")

		leader.wantProduced(p.produceRequest(11, p.batch(0)), kerr.TransactionAbortable)
		leader.wantProduced(p.produceRequest(12, p.batch(0)), nil)
		coordinator.wantCode(p.commit(5), nil)
		leader.wantStable(2)

		coordinator.kill()
		leader.wantProduced(p.produceRequest(12, p.batch(0)), kerr.NotEnoughReplicas)
	}, oneShard...)
}

func TestAWriteWithNoCoordinatorIsToBeRetried(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("t", 1)
		p := &txnProducer{rig: r, id: "x"}
		r.wantProduced(p.produceRequest(12, p.batch(0)), kerr.NotEnoughReplicas)
	})
}
