package brokertest_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/odradek-mq/odradek/brokertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fakeT stands in for a test in examples, and where a failure is expected.
type fakeT struct {
	testing.TB
	cleanups []func()
	failure  string
}

// runTest runs a test and its cleanups, and returns its failure.
func runTest(test func(*fakeT)) string {
	t, done := new(fakeT), make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			for _, cleanup := range slices.Backward(t.cleanups) {
				cleanup()
			}
		}()
		test(t)
	}()
	<-done
	return t.failure
}

func (t *fakeT) Helper()                           {}
func (t *fakeT) Name() string                      { return "fake" }
func (t *fakeT) Output() io.Writer                 { return io.Discard }
func (t *fakeT) Cleanup(f func())                  { t.cleanups = append(t.cleanups, f) }
func (t *fakeT) Errorf(format string, args ...any) { t.failure += fmt.Sprintf(format, args...) }
func (t *fakeT) Fatal(args ...any)                 { t.Fatalf("%s", fmt.Sprint(args...)) }

func (t *fakeT) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// produce writes a record to topic t with a new client, and returns its offset.
func produce(t *testing.T, c *brokertest.Cluster) int64 {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...))
	must(t, err)
	defer client.Close()
	record, err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: make([]byte, 2000)}).First()
	must(t, err)
	return record.Offset
}

func TestOptionsAddUp(t *testing.T) {
	t.Parallel()
	c := brokertest.Start(t,
		brokertest.WithSettings(map[string]string{"num.partitions": "2", "node.id": "5"}),
		brokertest.WithSettings(map[string]string{"num.partitions": "4"}),
		brokertest.WithTopic("three", 3), brokertest.WithTopic("default", 0))
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...))
	must(t, err)
	defer client.Close()
	m, err := kadm.NewClient(client).Metadata(t.Context())
	must(t, err)
	if m.Brokers[0].NodeID != 5 || len(m.Topics["three"].Partitions) != 3 || len(m.Topics["default"].Partitions) != 4 {
		t.Errorf("got %+v", m)
	}
}

func TestANodeComesBackAtItsAddressWithItsRecords(t *testing.T) {
	t.Parallel()
	c := brokertest.Start(t, brokertest.WithTopic("t", 1))
	addr := c.Addrs()[0]
	for i, takeDown := range []func(int){c.Stop, c.Kill, c.PowerCut} {
		if offset := produce(t, c); offset != int64(i) {
			t.Fatalf("record %d got offset %d", i, offset)
		}
		conn, err := net.Dial("tcp", addr)
		must(t, err)

		takeDown(0)
		takeDown(0)
		if _, err := conn.Read(make([]byte, 1)); err == nil {
			t.Error("a connection outlived its node")
		}
		conn.Close()
		if _, err := net.Dial("tcp", addr); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("dialling a node that is down: got %v", err)
		}
		c.Restart(0)
	}
	c.Restart(0)
	if offset := produce(t, c); offset != 3 || c.Addrs()[0] != addr {
		t.Errorf("got offset %d at %s, want 3 at %s", offset, c.Addrs()[0], addr)
	}
}

func TestBufferedRecordsSurviveKillsButNotPowerCuts(t *testing.T) {
	t.Parallel()
	c := brokertest.Start(t, brokertest.WithTopic("t", 1), brokertest.WithSettings(map[string]string{"log.durability": "buffered"}))
	// A power cut may keep everything, but not time after time.
	for range 50 {
		before := produce(t, c)
		c.Kill(0)
		c.Restart(0)
		if after := produce(t, c); after != before+1 {
			t.Fatalf("after a kill, offset %d follows %d", after, before)
		}
		c.PowerCut(0)
		c.Restart(0)
		if produce(t, c) == before+1 {
			return
		}
	}
	t.Error("no power cut lost an unsynced record")
}

func TestMisuseFailsTheTestAndSaysWhy(t *testing.T) {
	t.Parallel()
	with := func(key, value string) func(*fakeT) {
		return func(t *fakeT) { brokertest.Start(t, brokertest.WithSettings(map[string]string{key: value})) }
	}
	topic := func(opt brokertest.TopicOption) func(*fakeT) {
		return func(t *fakeT) { brokertest.Start(t, brokertest.WithTopic("t", 1, opt)) }
	}
	fail := func(match brokertest.Request, code int16) func(*fakeT) {
		return func(t *fakeT) { brokertest.Start(t).FailRequest(match, code) }
	}
	for want, test := range map[string]func(*fakeT){
		"num.partitions":                with("num.partitions", "none"),
		"serve no HTTP":                 with("http.listen", "localhost:0"),
		"chooses its own":               with("listeners", "PLAINTEXT://:9092"),
		`topic name "a/b" is not valid`: func(t *fakeT) { brokertest.Start(t, brokertest.WithTopic("a/b", 1)) },
		"there is no node 1:":           func(t *fakeT) { brokertest.Start(t).Kill(1) },
		"there is no node 2:":           func(t *fakeT) { brokertest.Start(t, brokertest.WithNodeSettings(2, nil)) },
		"cannot have 0 nodes":           func(t *fakeT) { brokertest.Start(t, brokertest.WithNodes(0)) },
		"cannot have 0 disks":           func(t *fakeT) { brokertest.Start(t, brokertest.WithDisks(0)) },
		"has no disk 1:":                func(t *fakeT) { brokertest.Start(t).FailDisk(0, 1) },
		"no link to itself":             func(t *fakeT) { brokertest.Start(t).Cut(0, 0) },
		"no such topic":                 func(t *fakeT) { brokertest.Start(t).Leader("t", 0) },
		"has partitions 0 to 0":         topic(brokertest.TopicRecords(brokertest.Record{Partition: 1})),
		"INVALID_REPLICATION_FACTOR":    topic(brokertest.TopicReplicas(2)),
		"retention.ms":                  topic(brokertest.TopicSettings(map[string]string{"retention.ms": "long"})),
		`there is no API "Commit"`:      fail(brokertest.Request{API: "Commit"}, 1),
		"no reply for DeleteTopics":     fail(brokertest.Request{API: "DeleteTopics"}, 1),
		"JoinGroup names no topic":      fail(brokertest.Request{API: "JoinGroup", Topic: "t"}, 1),
		"Produce names no group":        fail(brokertest.Request{API: "Produce", Group: "g"}, 1),
		"cannot skip -1":                fail(brokertest.Request{Skip: -1}, 1),
		"code 0":                        fail(brokertest.Request{}, 0),
		"has struck no request": func(t *fakeT) {
			fault := brokertest.Start(t).LoseReply(brokertest.Request{})
			fault.Clear()
			fault.Wait()
		},
		"cannot share an id": func(t *fakeT) {
			brokertest.Start(t, brokertest.WithNodes(2), brokertest.WithSettings(map[string]string{"node.id": "1"}))
		},
	} {
		if failure := runTest(test); !strings.Contains(failure, want) {
			t.Errorf("the test failed with %q, want %q in it", failure, want)
		}
	}
}
