package brokertest_test

import (
	"encoding/binary"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/brokertest"
)

// These keep a client from waiting between its attempts.
const minAge = 10 * time.Millisecond

var noBackOff = kgo.RetryBackoffFn(func(int) time.Duration { return time.Millisecond })

func connect(t *testing.T, c *brokertest.Cluster, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(c.Addrs()...))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

// commit commits an offset for partition 0.
func commit(t *testing.T, client *kgo.Client, group, topic string, offset int64) error {
	offsets := kadm.Offsets{}
	offsets.AddOffset(topic, 0, offset, -1)
	return kadm.NewClient(client).CommitAllOffsets(t.Context(), group, offsets)
}

func wantCommitted(t *testing.T, c *brokertest.Cluster, want int64) {
	t.Helper()
	if got := c.Committed("g", "t", 0); got != want {
		t.Errorf("the group has committed %d, want %d", got, want)
	}
}

func TestAFailedRequestHasNoEffect(t *testing.T) {
	t.Parallel()
	c := brokertest.Start(t, brokertest.WithTopic("t", 1))
	wantCommitted(t, c, -1)
	client := connect(t, c)
	fault := c.FailRequest(brokertest.Request{API: "OffsetCommit", Skip: 1, Times: 2}, kerr.IllegalGeneration.Code)
	for i, want := range []struct {
		err       error
		committed int64
	}{{nil, 0}, {kerr.IllegalGeneration, 0}, {kerr.IllegalGeneration, 0}, {nil, 3}} {
		if err := commit(t, client, "g", "t", int64(i)); !errors.Is(err, want.err) {
			t.Errorf("commit %d: got %v, want %v", i, err, want.err)
		}
		wantCommitted(t, c, want.committed)
	}
	if fault.Hits() != 2 {
		t.Errorf("the fault struck %d times", fault.Hits())
	}
}

func TestAFaultStrikesOnlyWhatItNamesAndOutlivesARestart(t *testing.T) {
	t.Parallel()
	c := brokertest.Start(t, brokertest.WithTopic("t", 1), brokertest.WithTopic("other", 1))
	match := brokertest.Request{API: "offsetcommit", Topic: "t", Group: "g", ClientID: "chosen", Times: brokertest.UntilCleared}
	fault := c.FailRequest(match, kerr.IllegalGeneration.Code)
	c.Restart(0)

	chosen := connect(t, c, kgo.ClientID("chosen"))
	must(t, commit(t, chosen, "other", "t", 1))
	must(t, commit(t, chosen, "g", "other", 1))
	must(t, commit(t, connect(t, c), "g", "t", 1))
	for range 3 {
		if err := commit(t, chosen, "g", "t", 2); !errors.Is(err, kerr.IllegalGeneration) {
			t.Errorf("got %v", err)
		}
	}
	fault.Clear()
	fault.Clear()
	must(t, commit(t, chosen, "g", "t", 2))
}

func TestARequestThatLosesItsReplyHasTakenEffect(t *testing.T) {
	t.Parallel()
	c := brokertest.Start(t, brokertest.WithTopic("t", 1))
	client := connect(t, c, kgo.DisableIdempotentWrite(), kgo.MetadataMinAge(minAge), noBackOff)
	fault := c.LoseReply(brokertest.Request{API: "Produce", Topic: "t"})
	record, err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "t"}).First()
	must(t, err)
	fault.Wait()
	if record.Offset != 1 {
		t.Errorf("the record got offset %d, want that of its second copy", record.Offset)
	}
}

func TestAHeldRequestTakesEffectOnceCleared(t *testing.T) {
	t.Parallel()
	c := brokertest.Start(t, brokertest.WithTopic("t", 1))
	client, done := connect(t, c), make(chan error)
	fault := c.HoldRequest(brokertest.Request{API: "OffsetCommit"})
	go func() { done <- commit(t, client, "g", "t", 5) }()
	fault.Wait()
	wantCommitted(t, c, -1)
	fault.Clear()
	c.WaitForCommit("g", "t", 0, 4)
	must(t, <-done)
}

func TestAFaultFindsATopicInAFetchSessionThatNoLongerNamesIt(t *testing.T) {
	t.Parallel()
	c := brokertest.Start(t, brokertest.WithTopic("t", 1), brokertest.WithTopic("other", 1))
	client := connect(t, c, kgo.ConsumeTopics("t"), kgo.FetchMaxWait(minAge))
	bystander := connect(t, c, kgo.ConsumeTopics("t"), kgo.FetchMaxWait(minAge), kgo.ClientID("bystander"))
	idle := c.HoldRequest(brokertest.Request{API: "Fetch", ClientID: "kgo", Skip: 2})
	idle.Wait()
	idle.Clear()

	c.FailRequest(brokertest.Request{API: "Fetch", Topic: "other", Times: brokertest.UntilCleared}, kerr.UnknownServerError.Code)
	c.FailRequest(brokertest.Request{API: "Fetch", Topic: "t", ClientID: "kgo"}, kerr.TopicAuthorizationFailed.Code)
	if err := client.PollFetches(t.Context()).Err(); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("got %v", err)
	}
	produce(t, c)
	must(t, bystander.PollFetches(t.Context()).Err())
}

func TestEarlierRepliesGoOutAndLaterOnesWaitBehindAHeldRequest(t *testing.T) {
	t.Parallel()
	c := brokertest.Start(t, brokertest.WithTopic("t", 1))
	fault := c.HoldRequest(brokertest.Request{API: "Produce", Skip: 1})
	conn, err := net.Dial("tcp", c.Addrs()[0])
	must(t, err)
	defer conn.Close()
	var frames []byte
	for id := range int32(3) {
		frames = append(frames, new(kmsg.RequestFormatter).AppendRequest(nil, &kmsg.ProduceRequest{Version: 7, Acks: -1}, id)...)
	}
	_, err = conn.Write(frames)
	must(t, err)

	for want := range uint32(3) {
		if id := binary.BigEndian.Uint32(readFrame(t, conn)); id != want {
			t.Fatalf("reply %d answers request %d", want, id)
		}
		fault.Wait()
		fault.Clear()
	}
}

func TestAHeldRequestIsLostWithItsNode(t *testing.T) {
	t.Parallel()
	c := brokertest.Start(t)
	for _, takeDown := range []func(int){c.Stop, c.Kill} {
		fault := c.HoldRequest(brokertest.Request{API: "CreateTopics", Topic: "t"})
		conn, err := net.Dial("tcp", c.Addrs()[0])
		must(t, err)
		defer conn.Close()
		_, err = conn.Write(new(kmsg.RequestFormatter).AppendRequest(nil, &kmsg.CreateTopicsRequest{
			TimeoutMillis: 60000, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: 1, ReplicationFactor: 1}},
		}, 0))
		must(t, err)
		fault.Wait()
		takeDown(0)
		fault.Clear()
		c.Restart(0)
		if topics := metadataAt(t, c.Addrs()[0]).Topics; len(topics) > 0 {
			t.Errorf("the node has %+v", topics)
		}
	}
}
