//go:build interop

package interop

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/test/kafka"
)

// tool runs one of Kafka's tools against the cluster. Its arguments are apart by spaces.
func (c cluster) tool(t *testing.T, name, args string) string {
	t.Helper()
	return runTool(t, name, args+" --bootstrap-server "+c.seed())
}

// runTool is tool for arguments that say themselves where to connect.
func runTool(t *testing.T, name, args string) string {
	t.Helper()
	return output(t, kafka.Tool(bounded(t), name, strings.Fields(args)...))
}

// planFile writes a tool's input, and returns its path.
func planFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "plan.json")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func requireMatches(t *testing.T, out string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(out) {
			t.Fatalf("nothing matches %q in:\n%.4000s", pattern, out)
		}
	}
}

// topicWithSamples makes a topic of two partitions, with the samples in the first.
func topicWithSamples(t *testing.T, name string) partition {
	t.Helper()
	shared.createTopic(t, name, 2, nil)
	p := partition{topic: name, records: samples()}
	shared.franzWrite(t, p, codecs[0])
	return p
}

func TestTopicCommandManagesATopic(t *testing.T) {
	t.Parallel()
	nodes := len(shared.Nodes)
	shared.tool(t, "TopicCommand", fmt.Sprint("--create --topic managed --partitions 2 --config retention.bytes=123456789 --replication-factor ", nodes))
	shared.tool(t, "TopicCommand", "--alter --topic managed --partitions 3")
	requireMatches(t, shared.tool(t, "TopicCommand", "--describe --topic managed"),
		fmt.Sprintf(`^Topic: managed\tTopicId: [\w-]{22}\tPartitionCount: 3\tReplicationFactor: %d\tConfigs: .*retention.bytes=123456789`, nodes),
		fmt.Sprintf(`^\tTopic: managed\tPartition: 2\tLeader: [1-%d]\tReplicas: ([1-%[1]d],?){%[1]d}\tIsr: ([1-%[1]d],?){%[1]d}\t`, nodes))

	shared.tool(t, "TopicCommand", "--delete --topic managed")
	if _, err := kadm.NewClient(shared.connect(t)).DeleteTopic(bounded(t), "managed"); !errors.Is(err, kerr.UnknownTopicOrPartition) {
		t.Errorf("deleting the topic again gave %v, want it to be unknown", err)
	}
}

func TestConfigCommandChangesTopicSettings(t *testing.T) {
	t.Parallel()
	shared.createTopic(t, "configured", 1, map[string]*string{"segment.ms": new("7200000")})
	shared.tool(t, "ConfigCommand", "--topic configured --alter --add-config max.message.bytes=2000000 --delete-config segment.ms")
	requireMatches(t, shared.tool(t, "ConfigCommand", "--topic configured --describe --all"),
		`^  max.message.bytes=2000000 sensitive=false synonyms=\{DYNAMIC_TOPIC_CONFIG:max.message.bytes=2000000, DEFAULT_CONFIG:message.max.bytes=1048588\}`,
		`^  segment.ms=604800000 `)
}

func TestConfigCommandChangesBrokerSettings(t *testing.T) {
	t.Parallel()
	shared.tool(t, "ConfigCommand", "--broker 1 --alter --add-config log.index.interval.bytes=8192")
	requireMatches(t, shared.tool(t, "ConfigCommand", "--broker 1 --describe --all"),
		`^  log.index.interval.bytes=8192 sensitive=false synonyms=\{DYNAMIC_BROKER_CONFIG:`,
		`^  node.id=1 sensitive=false synonyms=\{STATIC_BROKER_CONFIG:`)
}

func TestGetOffsetShellFindsOffsets(t *testing.T) {
	t.Parallel()
	p := topicWithSamples(t, "searched")
	requireSame(t, shared.tool(t, "GetOffsetShell", "--topic searched"), fmt.Sprintf("searched:0:%d\nsearched:1:0\n", len(p.records)))
	requireSame(t, shared.tool(t, "GetOffsetShell", fmt.Sprint("--topic searched --time ", epoch+25)), "searched:0:3\n")
}

func TestDeleteRecordsCommandMovesTheLogStart(t *testing.T) {
	t.Parallel()
	topicWithSamples(t, "trimmed")
	plan := planFile(t, `{"version":1,"partitions":[{"topic":"trimmed","partition":0,"offset":4}]}`)
	requireMatches(t, shared.tool(t, "DeleteRecordsCommand", "--offset-json-file "+plan), `^partition: trimmed-0\tlow_watermark: 4$`)
	requireSame(t, shared.tool(t, "GetOffsetShell", "--topic trimmed --time earliest"), "trimmed:0:4\ntrimmed:1:0\n")
}

func TestLogDirsCommandReportsSizes(t *testing.T) {
	t.Parallel()
	stored := topicWithSamples(t, "weighed").stored(t)
	requireMatches(t, shared.tool(t, "LogDirsCommand", "--describe --topic-list weighed"),
		regexp.QuoteMeta(fmt.Sprintf(`"logDir":%q`, shared.Nodes[0].DataDir)),
		fmt.Sprintf(`"partition":"weighed-0","size":%d,`, stored[0].Size()),
		`"partition":"weighed-1","size":0,`)
}

func TestBrokerApiVersionsCommandListsVersions(t *testing.T) {
	t.Parallel()
	requireMatches(t, shared.tool(t, "BrokerApiVersionsCommand", ""),
		"^"+regexp.QuoteMeta(shared.seed())+` \(id: 1 `,
		`^\tProduce\(0\): 0 to 13 \[usable: 13\]`,
		`^\tFetch\(1\): 4 to 18 \[usable: 18\]`)
}

func TestClusterToolPrintsTheClusterID(t *testing.T) {
	t.Parallel()
	metadata, err := kadm.NewClient(shared.connect(t)).BrokerMetadata(bounded(t))
	if err != nil {
		t.Fatal(err)
	}
	requireSame(t, shared.tool(t, "ClusterTool", "cluster-id"), "Cluster ID: "+metadata.Cluster+"\n")
}

// checkDump has Kafka's own reader check and unpack every batch of every replica.
func checkDump(t *testing.T, partitions []partition) {
	var files []string
	var want strings.Builder
	for _, p := range partitions {
		for _, node := range shared.Nodes {
			files = append(files, p.segments(t, node)...)
			for offset, r := range p.records {
				fmt.Fprintf(&want, "| offset: %d CreateTime: %d keySize: %d valueSize: %d\n", offset, r.timestamp, size(r.key), size(r.value))
			}
		}
	}
	requireSame(t, regexp.MustCompile(` sequence: .*`).ReplaceAllString(dumpRecords(t, files), ""), want.String())
}

// dumpRecords returns a line for each record in the files. The tool exits with 0
// whatever it finds, so its complaints are among those lines.
func dumpRecords(t *testing.T, files []string) string {
	t.Helper()
	out, err := kafka.Tool(bounded(t), "DumpLogSegments", "--deep-iteration", "--files", strings.Join(files, ",")).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	// Lines that start with WARNING are the JVM's.
	harmless := regexp.MustCompile(`^(Dumping |Log starting offset: |baseOffset: .* isvalid: true$|WARNING: )`)
	var got strings.Builder
	for line := range strings.SplitSeq(strings.TrimSpace(string(out)), "\n") {
		if !harmless.MatchString(line) {
			fmt.Fprintln(&got, line)
		}
	}
	return got.String()
}

// decodeTopic returns the dump of the first node's copy of a coordinator's topic.
// The tool exits with 0 whatever it finds, so every line must be a good one.
func decodeTopic(t *testing.T, topic, decoder string) string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(shared.Nodes[0].DataDir, topic+"-*", "*.log"))
	if err != nil {
		t.Fatal(err)
	}
	dump := strings.TrimSpace(output(t, kafka.Tool(bounded(t), "DumpLogSegments", decoder, "--files", strings.Join(files, ","))))
	good := regexp.MustCompile(`^(Dumping |Log starting offset: |baseOffset: .* isvalid: true$|\| offset: .* (` +
		`key: \{"type":"\d+",.* payload: (<DELETE>|\{"version":.*\})|endTxnMarker: (COMMIT|ABORT) coordinatorEpoch: \d+)$)`)
	for line := range strings.SplitSeq(dump, "\n") {
		if !good.MatchString(line) {
			t.Fatalf("the dump has the line %.1000q", line)
		}
	}
	return dump
}
