package api_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/coordinator/group"
)

func TestATransactionNeedsTheRightsToItsIdAndToWhatItAdds(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("t", 1)
		p := r.initTransactions("x")
		r.grant(auth.TransactionalID.Named("x"), auth.Describe, auth.Read)
		r.wantCode(p.add("t", 0), kerr.TransactionalIDAuthorizationFailed)
		r.wantCode(p.addOffsets("g"), kerr.TransactionalIDAuthorizationFailed)
		r.wantCode(p.commit(5), kerr.TransactionalIDAuthorizationFailed)

		r.grant(auth.TransactionalID.Named("x"), auth.Write)
		r.wantCode(p.add("t", 0), kerr.TopicAuthorizationFailed)
		r.wantCode(p.add("absent", 0), kerr.TopicAuthorizationFailed)
		r.wantCode(p.addOffsets("g"), kerr.GroupAuthorizationFailed)
		r.wantCode(p.commit(5), kerr.InvalidTxnState)
		if r.exists(group.Topic) {
			r.Error("a refused request created the offsets topic")
		}
	}, oneShard...)
}

func TestOneForbiddenPartitionKeepsAllOutOfTheTransaction(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("t", 1)
		r.createTopic("secret", 1)
		r.denied = []auth.Resource{auth.Topic.Named("secret")}
		p := r.initTransactions("x")
		topics := ask[*kmsg.AddPartitionsToTxnResponse](r, &kmsg.AddPartitionsToTxnRequest{
			Version: 3, TransactionalID: p.id, ProducerID: p.pid, ProducerEpoch: p.epoch,
			Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "t", Partitions: []int32{0, 1}}, {Topic: "secret", Partitions: []int32{0}}},
		}).Topics
		r.wantCode(topics[0].Partitions[0].ErrorCode, kerr.OperationNotAttempted)
		r.wantCode(topics[0].Partitions[1].ErrorCode, kerr.UnknownTopicOrPartition)
		r.wantCode(topics[1].Partitions[0].ErrorCode, kerr.TopicAuthorizationFailed)
		if got := p.describe(); got.State != "Empty" {
			r.Errorf("got %+v", got)
		}
	}, oneShard...)
}

func TestTheBrokersFormOfAddPartitionsNeedsOnlyTheClustersRight(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("t", 1)
		p := r.initTransactions("x")
		add := kmsg.AddPartitionsToTxnRequestTransaction{
			TransactionalID: p.id, ProducerID: p.pid, ProducerEpoch: p.epoch,
			Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: "t", Partitions: []int32{0}}},
		}
		verify := add
		verify.VerifyOnly = true
		req := &kmsg.AddPartitionsToTxnRequest{Version: 5, Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{verify, add, verify}}

		r.grant(auth.TransactionalID.Named("x"), auth.Write)
		r.wantCode(ask[*kmsg.AddPartitionsToTxnResponse](r, req).ErrorCode, kerr.ClusterAuthorizationFailed)
		r.grant(auth.TheCluster(), auth.ClusterAction)
		results := ask[*kmsg.AddPartitionsToTxnResponse](r, req).Transactions
		for i, want := range []*kerr.Error{kerr.TransactionAbortable, nil, nil} {
			r.wantCode(results[i].Topics[0].Partitions[0].ErrorCode, want)
		}
	}, oneShard...)
}

func TestAddingOffsetsCreatesTheOffsetsTopic(t *testing.T) {
	run(t, func(r *rig) {
		p := r.initTransactions("x")
		r.wantCode(p.addOffsets("g"), nil)
		if got := p.describe().Topics; len(got) != 1 || got[0].Topic != group.Topic {
			r.Errorf("the transaction has %+v", got)
		}
		r.wantCode(p.commit(4), nil)
	}, oneShard...)
}

func TestListingsRevealNoIdOrTopicThatTheCallerMayNotDescribe(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("secret", 2)
		r.createTopic("t", 2)
		p, hidden := r.initTransactions("x"), r.initTransactions("hidden")
		r.wantCode(p.add("t", 1, 0), nil)
		r.wantCode(p.add("secret", 0, 1), nil)
		r.denied = []auth.Resource{auth.Topic.Named("secret"), auth.TransactionalID.Named("hidden")}

		r.wantCode(hidden.describe().ErrorCode, kerr.TransactionalIDAuthorizationFailed)
		want := []kmsg.DescribeTransactionsResponseTransactionStateTopic{{Topic: "t", Partitions: []int32{0, 1}}}
		if got := p.describe().Topics; !reflect.DeepEqual(got, want) {
			r.Errorf("got %+v, want %+v", got, want)
		}
		if got := ask[*kmsg.ListTransactionsResponse](r, &kmsg.ListTransactionsRequest{}).TransactionStates; len(got) != 1 || got[0].TransactionalID != "x" {
			r.Errorf("listed %+v", got)
		}
	}, oneShard...)
}

func TestATransactionIsDescribedAgainOnlySoOften(t *testing.T) {
	run(t, func(r *rig) {
		const repeats = 100
		r.initTransactions("x")
		req := &kmsg.DescribeTransactionsRequest{TransactionalIDs: slices.Repeat([]string{"x"}, 1+repeats+1)}
		states := ask[*kmsg.DescribeTransactionsResponse](r, req).TransactionStates
		r.wantCode(states[repeats].ErrorCode, nil)
		r.wantCode(states[repeats+1].ErrorCode, kerr.InvalidRequest)
	}, oneShard...)
}

// holdCommits has the coordinator write a record that is not committed until release.
func (r *rig) holdCommits() (release func(error)) {
	r.Helper()
	p := r.initTransactions("held")
	release = r.holdSyncs()
	r.wantCode(ask[*kmsg.InitProducerIDResponse](r, initRequest(p.id)).ErrorCode, kerr.CoordinatorNotAvailable)
	return release
}

// Had it gone on waiting, it could fence the request that its client made in its place.
func TestTheFirstInitOfAnIdIsGivenUpWhileTheLogCommitsNothing(t *testing.T) {
	run(t, func(r *rig) {
		release := r.holdCommits()
		time.AfterFunc(time.Minute, func() { release(nil) })
		r.wantCode(ask[*kmsg.InitProducerIDResponse](r, initRequest("x")).ErrorCode, kerr.CoordinatorNotAvailable)
		time.Sleep(time.Minute)
		r.wantCode((&txnProducer{rig: r, id: "x"}).describe().ErrorCode, kerr.TransactionalIDNotFound)
	}, oneShard...)
}

func TestTheIdsOfOneRequestWaitForTheLogTogether(t *testing.T) {
	run(t, func(r *rig) {
		defer r.holdCommits()(nil)
		began := time.Now()
		states := ask[*kmsg.DescribeTransactionsResponse](r, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"x", "y", "z"}}).TransactionStates
		r.wantCode(states[2].ErrorCode, kerr.CoordinatorNotAvailable)
		if waited := time.Since(began); waited != 5*time.Second {
			r.Errorf("the request waited %v", waited)
		}
	}, oneShard...)
}
