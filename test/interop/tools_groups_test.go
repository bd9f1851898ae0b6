//go:build interop

package interop

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/test/kafka"
)

const consumerGroupCommand = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"

// joinAndCommit makes a topic with samples and a group, both with the given
// name, and returns the one member, which has committed offset 4 of partition 0.
func joinAndCommit(t *testing.T, name, protocol string) *kgo.Client {
	t.Helper()
	topicWithSamples(t, name)
	opts := []kgo.Opt{kgo.ClientID("inspected"), kgo.ConsumerGroup(name), kgo.ConsumeTopics(name), kgo.DisableAutoCommit()}
	if protocol == consumerProtocol {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	client := shared.connect(t, opts...)
	fetches := client.PollRecords(bounded(t), 4)
	if err := fetches.Err(); err != nil {
		t.Fatal(err)
	}
	if err := client.CommitRecords(bounded(t), fetches.Records()...); err != nil {
		t.Fatal(err)
	}
	return client
}

func TestConsumerGroupCommandManagesAGroup(t *testing.T) {
	t.Parallel()
	for protocol, assignor := range map[string]string{classicProtocol: "cooperative-sticky", consumerProtocol: "uniform"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			name := "managed-" + protocol
			member := joinAndCommit(t, name, protocol)
			run := func(args string, patterns ...string) {
				t.Helper()
				out := shared.tool(t, consumerGroupCommand, strings.ReplaceAll(args, "NAME", name))
				requireMatches(t, regexp.MustCompile(` +`).ReplaceAllString(strings.ReplaceAll(out, name, "NAME"), " "), patterns...)
			}
			run("--list --state stable --type "+protocol, `^NAME (?i:`+protocol+`) Stable`)
			run("--describe --group NAME", `^NAME NAME 0 4 10 6 \S+ /127\.0\.0\.1 inspected`, `^NAME NAME 1 - 0 - \S+ `)
			run("--describe --group NAME --members --verbose", `^NAME \S+ /127\.0\.0\.1 inspected 2 .*NAME:0,1`)
			coordinator := shared.coordinator(t, name)
			run("--describe --group NAME --state", fmt.Sprintf(`^NAME %s \(%d\) %s Stable 1`, regexp.QuoteMeta(coordinator.Addr), coordinator.ID, assignor))
			run("--delete --group NAME", `could not be deleted due to: .*GroupNotEmptyException`)

			member.Close()
			run("--reset-offsets --group NAME --topic NAME --to-offset 7 --execute", `^NAME NAME 0 7`, `^NAME NAME 1 0`)
			run("--delete-offsets --group NAME --topic NAME:1", `^NAME 1 Successful`)
			admin := kadm.NewClient(shared.connect(t))
			offsets, err := admin.FetchOffsets(bounded(t), name)
			if left := offsets.Sorted(); err != nil || len(left) != 1 || left[0].At != 7 {
				t.Errorf("the offsets are %v, %v; want only 7 for partition 0", left, err)
			}

			run("--delete --group NAME", `^Deletion of requested consumer groups \('NAME'\) was successful`)
			groups, err := admin.ListGroups(bounded(t))
			if _, listed := groups[name]; listed || err != nil {
				t.Errorf("the groups are %v, %v; want %s gone", groups.Groups(), err, name)
			}
		})
	}
}

// This test is not parallel, so that no batch is half written. It also decodes
// whatever the clients of earlier tests have left in the topic.
func TestDumpLogSegmentsDecodesTheOffsetsTopic(t *testing.T) {
	for _, protocol := range []string{classicProtocol, consumerProtocol} {
		name := "dumped-" + protocol
		joinAndCommit(t, name, protocol).Close()
		if _, err := kadm.NewClient(shared.connect(t)).DeleteGroup(bounded(t), name); err != nil {
			t.Fatal(err)
		}
	}
	var ours strings.Builder
	for line := range strings.SplitSeq(decodeTopic(t, "__consumer_offsets", "--offsets-decoder"), "\n") {
		if _, record, _ := strings.Cut(line, " key: "); strings.Contains(record, "dumped-") {
			fmt.Fprintln(&ours, record)
		}
	}
	for _, want := range []struct {
		recordType      int
		protocol, value string
	}{
		{1, classicProtocol, `"offset":4,`},
		{2, classicProtocol, `"protocol":"cooperative-sticky",.*"clientId":"inspected",.*"subscription":\{"topics":\["dumped-classic"\].*"partitions":\[0,1\]`},
		{1, consumerProtocol, `"offset":4,`},
		{3, consumerProtocol, `"epoch":\d`},
		{5, consumerProtocol, `"clientId":"inspected",.*"subscribedTopicNames":\["dumped-consumer"\]`},
		{6, consumerProtocol, `"assignmentEpoch":\d`},
		{7, consumerProtocol, `"partitions":\[(0,1|1,0)\]`},
		{8, consumerProtocol, `"assignedPartitions":.*"partitions":\[(0,1|1,0)\]`},
	} {
		key := fmt.Sprintf(`^\{"type":"%d","data":\{"group(Id)?":"dumped-%s".*\} payload: `, want.recordType, want.protocol)
		requireMatches(t, ours.String(), key+".*"+want.value, key+"<DELETE>$")
	}
}

func TestLogCompactionTesterVerifies(t *testing.T) {
	t.Parallel()
	// Some 6 MB, and so several segments, in each topic. The tool sleeps for seconds, whatever its help says.
	cmd := kafka.Tool(bounded(t), "LogCompactionTester", "--bootstrap-server", shared.seed(),
		"--topics", "2", "--messages", "300000", "--duplicates", "10", "--percent-deletes", "10", "--sleep", "5")
	cmd.Env = append(os.Environ(), "JDK_JAVA_OPTIONS=-Djava.io.tmpdir="+strconv.Quote(t.TempDir()))
	// It also passes a log that was never compacted, so it must have read fewer records than it wrote.
	requireMatches(t, output(t, cmd), `\([1-9]\d\.\d% reduction\)`, `^Validated \d+ values, 0 mismatches`, `^Data verification is completed`)
}
