package api_test

import (
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
)

// oneShard keeps the coordinators' topics small.
var oneShard = []string{"transaction.state.log.num.partitions=1", "offsets.topic.num.partitions=1"}

// txnProducer sends the requests of a transactional id to its coordinator.
type txnProducer struct {
	*rig
	id    string
	pid   int64
	epoch int16
}

func findTransaction(id string) *kmsg.FindCoordinatorRequest {
	return &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: 1, CoordinatorKey: id}
}

func initRequest(id string) *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{Version: 5, TransactionalID: &id, TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1}
}

// initTransactions needs r to be the id's coordinator.
func (r *rig) initTransactions(id string) *txnProducer {
	r.Helper()
	r.wantCode(ask[*kmsg.FindCoordinatorResponse](r, findTransaction(id)).ErrorCode, nil)
	synctest.Wait() // for the shard to load
	resp := ask[*kmsg.InitProducerIDResponse](r, initRequest(id))
	r.wantCode(resp.ErrorCode, nil)
	return &txnProducer{rig: r, id: id, pid: resp.ProducerID, epoch: resp.ProducerEpoch}
}

func (p *txnProducer) batch(sequence int32) []byte {
	return batchOf(batch.Header{
		ProducerID: ids.ProducerID(p.pid), ProducerEpoch: ids.ProducerEpoch(p.epoch), BaseSequence: sequence, Transactional: true,
	}, 1)
}

// produceRequest has a batch for each partition of the topic "t" from 0 up.
func (p *txnProducer) produceRequest(version int16, batches ...[]byte) *kmsg.ProduceRequest {
	req := produceRequest("t", batches...)
	req.Version, req.TransactionID = version, &p.id
	return req
}

// wantProduced checks the outcome for each partition of a request's only topic.
func (r *rig) wantProduced(req *kmsg.ProduceRequest, want ...*kerr.Error) {
	r.Helper()
	partitions := ask[*kmsg.ProduceResponse](r, req).Topics[0].Partitions
	if len(partitions) != len(want) {
		r.Fatalf("got %+v, want %v", partitions, want)
	}
	for i, p := range partitions {
		r.wantCode(p.ErrorCode, want[i])
	}
}

// add returns the code of the first partition.
func (p *txnProducer) add(topic string, partitions ...int32) int16 {
	p.Helper()
	return ask[*kmsg.AddPartitionsToTxnResponse](p.rig, &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: p.id, ProducerID: p.pid, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: partitions}},
	}).Topics[0].Partitions[0].ErrorCode
}

func (p *txnProducer) addOffsets(group string) int16 {
	p.Helper()
	return ask[*kmsg.AddOffsetsToTxnResponse](p.rig, &kmsg.AddOffsetsToTxnRequest{
		Version: 4, TransactionalID: p.id, ProducerID: p.pid, ProducerEpoch: p.epoch, Group: group,
	}).ErrorCode
}

// commit takes up the new epoch, if it is given one.
func (p *txnProducer) commit(version int16) int16 {
	p.Helper()
	resp := ask[*kmsg.EndTxnResponse](p.rig, &kmsg.EndTxnRequest{
		Version: version, TransactionalID: p.id, ProducerID: p.pid, ProducerEpoch: p.epoch, Commit: true,
	})
	if resp.ProducerID >= 0 {
		p.pid, p.epoch = resp.ProducerID, resp.ProducerEpoch
	}
	synctest.Wait() // for the markers
	return resp.ErrorCode
}

func (p *txnProducer) describe() kmsg.DescribeTransactionsResponseTransactionState {
	p.Helper()
	return ask[*kmsg.DescribeTransactionsResponse](p.rig, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{p.id}}).TransactionStates[0]
}

// wantStable checks the last stable offset of partition 0 of the topic "t".
func (r *rig) wantStable(want int64) {
	r.Helper()
	p := ask[*kmsg.ListOffsetsResponse](r, &kmsg.ListOffsetsRequest{
		Version: 7, ReplicaID: -1, IsolationLevel: 1,
		Topics: []kmsg.ListOffsetsRequestTopic{{
			Topic: "t", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: -1}},
		}},
	}).Topics[0].Partitions[0]
	if r.wantCode(p.ErrorCode, nil); p.Offset != want {
		r.Errorf("the last stable offset is %d, want %d", p.Offset, want)
	}
}
