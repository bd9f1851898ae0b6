package api_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/coordinator/txn"
)

func TestDeletingTheTransactionLogForgetsItsIdsAndLeavesNothingHanging(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("t", 1)
		p := r.initTransactions("x")
		r.wantProduced(p.produceRequest(12, p.batch(0)), nil)
		deleted := ask[*kmsg.DeleteTopicsResponse](r, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{txn.Topic}, TimeoutMillis: 1000})
		r.wantCode(deleted.Topics[0].ErrorCode, nil)
		r.wantCode(p.commit(5), kerr.NotCoordinator)

		r.initTransactions("other")
		r.wantCode(p.commit(5), kerr.InvalidProducerIDMapping)
		time.Sleep(2 * time.Minute)
		r.wantStable(2)
	}, oneShard...)
}

func TestGrowingTheTransactionLogMovesNoId(t *testing.T) {
	run(t, func(r *rig) {
		p := r.initTransactions("y") // whose hash is odd
		grown := ask[*kmsg.CreatePartitionsResponse](r, &kmsg.CreatePartitionsRequest{
			TimeoutMillis: 1000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: txn.Topic, Count: 2}},
		})
		r.wantCode(grown.Topics[0].ErrorCode, nil)
		r.wantCode(p.describe().ErrorCode, nil)
	}, oneShard...)
}

func TestOnlyAnAllowedTransactionalIdCreatesTheTransactionLog(t *testing.T) {
	run(t, func(r *rig) {
		r.grant(auth.Group.Named("x"), auth.Describe)
		r.wantCode(ask[*kmsg.FindCoordinatorResponse](r, findTransaction("x")).ErrorCode, kerr.TransactionalIDAuthorizationFailed)
		if r.exists(txn.Topic) {
			r.Fatal("the topic exists")
		}
		r.grant(auth.TransactionalID.Named("x"), auth.Describe)
		r.wantCode(ask[*kmsg.FindCoordinatorResponse](r, findTransaction("x")).ErrorCode, nil)
		if topic := r.service.Member.Image().Topic(txn.Topic); topic.NumPartitions() != 3 || topic.Configs["min.insync.replicas"] != "1" {
			r.Errorf("the topic has %d partitions and the settings %v", topic.NumPartitions(), topic.Configs)
		}
	}, "transaction.state.log.num.partitions=3", "transaction.state.log.min.isr=1", "auto.create.topics.enable=false")
}

func TestClientsCannotWriteToTheTransactionLog(t *testing.T) {
	run(t, func(r *rig) {
		p := r.initTransactions("x")
		r.wantCode(p.add(txn.Topic, 0), kerr.TopicAuthorizationFailed)
		r.wantProduced(produceRequest(txn.Topic, plainBatch(1)), kerr.InvalidTopicException)

		// As in Kafka this adds the partition, whose marker its coordinator has to bear.
		req := p.produceRequest(12, p.batch(0))
		req.Topics[0].Topic = txn.Topic
		r.wantProduced(req, kerr.InvalidTopicException)
		r.wantCode(p.commit(5), nil)
		if got := p.describe(); got.State != "CompleteCommit" {
			r.Errorf("got %+v", got)
		}
	}, oneShard...)
}
