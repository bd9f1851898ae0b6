package brokertest_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/brokertest"
)

func TestAnOffsetInATransactionCountsOnceThatHasCommitted(t *testing.T) {
	t.Parallel()
	c := brokertest.Start(t, brokertest.WithTopic("t", 1, brokertest.TopicRecords(brokertest.Record{})), brokertest.WithTopic("out", 1))
	must(t, commit(t, connect(t, c), "g", "t", 0))
	session, err := kgo.NewGroupTransactSession(kgo.SeedBrokers(c.Addrs()...),
		kgo.TransactionalID("x"), kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"))
	must(t, err)
	defer session.Close()
	must(t, session.PollFetches(t.Context()).Err())
	must(t, session.Begin())
	must(t, session.ProduceSync(t.Context(), &kgo.Record{Topic: "out"}).FirstErr())

	end, ended := c.HoldRequest(brokertest.Request{API: "EndTxn"}), make(chan error)
	go func() {
		_, err := session.End(t.Context(), kgo.TryCommit)
		ended <- err
	}()
	end.Wait()
	wantCommitted(t, c, 0)
	end.Clear()
	must(t, <-ended)
	wantCommitted(t, c, 1)
}

func TestCommitsAreReadPastFaultsAndWithAnyOneNodeDown(t *testing.T) {
	t.Parallel()
	c := startThree(t, brokertest.WithSettings(map[string]string{"offsets.topic.num.partitions": "1"}))
	client := connect(t, c)
	must(t, commit(t, client, "g", "t", 3))
	client.Close()
	c.FailRequest(brokertest.Request{Times: brokertest.UntilCleared}, kerr.UnknownServerError.Code)
	c.Kill(c.Leader("__consumer_offsets", 0))
	wantCommitted(t, c, 3)
}

func TestAWaitForACommitThatNeverComesSaysWhatIsCommitted(t *testing.T) {
	t.Parallel()
	failure := runTest(func(fake *fakeT) {
		c := brokertest.Start(fake, brokertest.WithTopic("t", 1))
		must(t, commit(t, connect(t, c), "g", "t", 3))
		c.SetPatience(200 * time.Millisecond)
		c.WaitForCommit("g", "t", 0, 4)
	})
	if !strings.Contains(failure, `group "g" to commit offset 4 of t-0`) || !strings.Contains(failure, "it has committed 3") {
		t.Errorf("the test failed with %q", failure)
	}
}
