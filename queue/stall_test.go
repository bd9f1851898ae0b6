package queue_test

import (
	"crypto/rand"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/brokertest"
	"github.com/odradek-mq/odradek/queue"
)

func (c *running) awaitReport(target error) {
	c.rig.Helper()
	c.rig.eventually("it is reported: "+target.Error(), func() bool { return errors.Is(errors.Join(c.reported.all()...), target) })
}

func TestAFetchErrorThatShouldPassAndDoesNotIsReportedAndUnhealthy(t *testing.T) {
	r := onOdradek(t, 1)
	r.fill(0, 3)
	refusal := r.FailRequest(brokertest.Request{API: "Fetch", Times: brokertest.UntilCleared}, kerr.KafkaStorageError.Code)
	c := r.start(queue.ConsumerConfig{Handler: new(tally).handle})
	c.awaitReport(kerr.KafkaStorageError)
	r.wantErr(c.Healthy(t.Context()), kerr.KafkaStorageError)
	refusal.Clear()
	r.awaitCommit(0, 3)
	r.must(c.Healthy(t.Context()))
}

func TestAFetchErrorThatPassesIsNotReported(t *testing.T) {
	r := onOdradek(t, 1)
	r.fill(0, 3)
	r.FailRequest(brokertest.Request{API: "Fetch"}, kerr.NotLeaderForPartition.Code)
	c := r.start(queue.ConsumerConfig{Handler: new(tally).handle})
	r.awaitCommit(0, 3)
	r.must(errors.Join(c.reported.all()...))
}

func TestAMissingTopicIsReportedAndAwaited(t *testing.T) {
	r := onOdradek(t, 1)
	_, err := r.admin.DeleteTopic(t.Context(), r.full("in"))
	r.must(err)
	config := queue.ConsumerConfig{Handler: new(tally).handle}
	config.Options = []kgo.Opt{kgo.MetadataMaxAge(50 * time.Millisecond)}
	r.start(config).awaitReport(kerr.UnknownTopicOrPartition)
	r.create("in", 1)
	r.fill(0, 3)
	r.awaitCommit(0, 3)
}

func TestAResponseThatIsTooLargeToReadIsUnhealthy(t *testing.T) {
	r := onOdradek(t, 1)
	noise := make([]byte, 200<<10)
	_, _ = rand.Read(noise)
	r.send(&kgo.Record{Topic: r.full("in"), Value: noise})
	c := r.start(queue.ConsumerConfig{Handler: new(tally).handle, Fetch: queue.Fetch{MaxBytes: 100 << 10, MaxResponseBytes: 100 << 10}})
	r.eventually("it is reported", func() bool { return c.reported.len() > 0 })
	if c.Healthy(t.Context()) == nil {
		t.Error("the consumer is healthy")
	}
}

func TestABatchThatIsTooLargeToDecompressEndsRun(t *testing.T) {
	r := onOdradek(t, 1)
	r.send(&kgo.Record{Topic: r.full("in"), Value: make([]byte, 100<<10)})
	config := queue.ConsumerConfig{Handler: new(tally).handle}
	config.Options = []kgo.Opt{kgo.MaxDecompressBatchBytes(1 << 10)}
	if _, ok := errors.AsType[*kgo.ErrDecompressTooLarge](r.start(config).wait()); !ok {
		t.Error("Run has not told of the batch")
	}
}

func TestAPartitionWhoseOffsetIsRefusedIsAskedForAgain(t *testing.T) {
	r := onOdradek(t, 1)
	r.fill(0, 3)
	r.FailRequest(brokertest.Request{API: "OffsetFetch"}, kerr.UnknownTopicOrPartition.Code)
	r.start(queue.ConsumerConfig{Handler: new(tally).handle})
	r.awaitCommit(0, 3)
}

func TestAGroupErrorThatIsPolledLateLeavesAMemberHealthy(t *testing.T) {
	r := onOdradek(t, 1)
	g := r.newGate()
	r.fill(0, 1)
	r.FailRequest(brokertest.Request{API: "JoinGroup", Times: 2}, kerr.UnknownServerError.Code)
	config := queue.ConsumerConfig{Config: r.config(queue.Config{}), Group: r.group, Topics: []string{"in"}, Handler: new(tally).handle}
	config.OnError = func(error) { <-g.opened }
	beat := r.LoseReply(brokertest.Request{API: "Heartbeat"})
	c, err := queue.NewConsumer(config)
	r.must(err)
	go func() { _ = c.Run(t.Context()) }()
	defer func() { r.must(c.Close(t.Context())) }()
	beat.Wait()
	g.open()
	r.awaitCommit(0, 1)
	r.must(c.Healthy(t.Context()))
}

func TestAConsumerThatCannotJoinIsUnhealthy(t *testing.T) {
	r := onOdradek(t, 1)
	r.FailRequest(brokertest.Request{API: "JoinGroup", Times: brokertest.UntilCleared}, kerr.UnknownServerError.Code)
	c := r.start(queue.ConsumerConfig{Handler: new(tally).handle})
	c.awaitReport(kerr.UnknownServerError)
	r.wantErr(c.Healthy(t.Context()), kerr.UnknownServerError)
}
