//go:build interop

package interop

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/odradek-mq/odradek/test/process"
)

const reassignPartitionsCommand = "org.apache.kafka.tools.reassign.ReassignPartitionsCommand"

func TestReassignPartitionsCommandMovesAPartition(t *testing.T) {
	// However low a throttle is, Kafka lets a fetch through every ten seconds or so.
	// With one batch in each, the move outlasts the tools that look at it.
	c := ownCluster(t, process.WithNodeSettings(2, map[string]string{"replica.fetch.max.bytes": "1024"}))
	c.createPartition(t, "moved", 1)
	one, whole := partition{topic: "moved", records: samples()}, partition{topic: "moved"}
	for range 30 {
		c.franzWrite(t, one, codecs[0])
		whole.records = append(whole.records, one.records...)
	}
	run := func(args string, patterns ...string) string {
		t.Helper()
		out := c.tool(t, reassignPartitionsCommand, args)
		requireMatches(t, out, patterns...)
		return out
	}

	topics := planFile(t, `{"version":1,"topics":[{"topic":"moved"}]}`)
	generated := run("--generate --broker-list 2 --topics-to-move-json-file "+topics,
		`^Current partition replica assignment\n.*"replicas":\[1\]`, `^Proposed partition reassignment configuration\n.*"replicas":\[2\]`)
	_, proposal, _ := strings.Cut(generated, "Proposed partition reassignment configuration\n")
	plan := " --reassignment-json-file " + planFile(t, proposal)

	run("--execute --throttle 1"+plan, `^The inter-broker throttle limit was set to 1 B/s`, `^Successfully started partition reassignment for moved-0`)
	run("--list", `^moved-0: replicas: 2,1\. adding: 2\. removing: 1\.$`)
	run("--cancel"+plan, `^Successfully cancelled partition reassignment for: moved-0`, `Clearing broker-level throttles`)
	c.awaitPartition(t, "moved", "its old replica", func(s state) bool { return slices.Equal(s.Replicas, []int32{1}) })

	run("--execute --throttle 1000000000"+plan, `^Successfully started partition reassignment for moved-0`)
	c.awaitPartition(t, "moved", "moved", ledBy(2, 2))
	run("--verify"+plan, `^Reassignment of partition moved-0 is completed`, `^Clearing topic-level throttles on topic moved`)
	requireSame(t, output(t, command(bin+"/go-clients", "sarama")(bounded(t), "consume", c.seed(), string(readUncommitted), whole.String())), lines([]partition{whole}))
}

func TestLeaderElectionCommandElectsUncleanAndPreferredLeaders(t *testing.T) {
	c := ownCluster(t)
	const topic = "elected"
	elect := func(kind string) {
		t.Helper()
		requireMatches(t, c.tool(t, "LeaderElectionCommand", "--topic "+topic+" --partition 0 --election-type "+kind),
			`^Successfully completed leader election \(`+kind+`\) for partitions elected-0$`)
	}
	c.createPartition(t, topic, 2, 3)
	c.Node(3).Kill()
	c.awaitPartition(t, topic, "only its leader in sync", ledBy(2, 2))
	c.franzWrite(t, partition{topic: topic, records: samples()}, codecs[0])
	c.Node(2).Kill()
	if err := c.Node(3).Start(bounded(t)); err != nil {
		t.Fatal(err)
	}
	c.awaitPartition(t, topic, "no leader", func(s state) bool { return !hasLeader(s) })

	elect("UNCLEAN")
	c.awaitPartition(t, topic, "the replica that was behind as its leader", ledBy(3, 3))
	c.start(t)
	c.awaitPartition(t, topic, "both replicas in sync", ledBy(3, 2, 3))
	elect("PREFERRED")
	c.awaitPartition(t, topic, "its first replica as its leader", ledBy(2, 2, 3))
}

func TestMetadataQuorumCommandRemovesAndAddsAVoter(t *testing.T) {
	c := ownCluster(t, process.WithDynamicQuorum())
	viaBroker, viaController := "--bootstrap-server "+c.seed(), "--bootstrap-controller "+c.Node(1).ControllerAddr
	run := func(args string, patterns ...string) string {
		t.Helper()
		out := runTool(t, "MetadataQuorumCommand", args)
		requireMatches(t, out, patterns...)
		return out
	}
	const uuid = `[\w-]{22}`
	voter := func(id int32) string {
		return fmt.Sprintf(`^CurrentVoters: .*\{"id": %d, "directoryId": "(%s)", "endpoints": \["CONTROLLER://%s"\]\}`,
			id, uuid, regexp.QuoteMeta(c.Node(id).ControllerAddr))
	}

	status := run(viaBroker+" describe --status", `^ClusterId: +`+uuid+`$`, `^LeaderId: +[123]$`, `^HighWatermark: +[1-9]`,
		voter(1), voter(2), voter(3), `^CurrentObservers: +\[\]$`)
	dir := regexp.MustCompile("(?m)" + voter(3)).FindStringSubmatch(status)[1]

	run(viaBroker+" remove-controller --controller-id 3 --controller-directory-id="+dir, `^Removed KRaft controller 3 `)
	progress := `\s+\d+\s+\d+\s+\d+ ms ago\s+\d+ ms ago\s+`
	run(viaController+" describe --replication --human-readable",
		`^[12]\s+`+uuid+progress+`Leader`, `^[12]\s+`+uuid+progress+`Follower`, `^3\s+`+dir+progress+`Observer`)

	run(viaController+" --command-config "+c.Node(3).Config+" add-controller", `^Added controller 3 with directory id `+dir)
	run(viaController+" describe --status", voter(1), voter(2), voter(3))
}

func TestFeatureCommandDescribesAndUpgradesFeatures(t *testing.T) {
	t.Parallel()
	groupVersion := `^Feature: group.version +SupportedMinVersion: \d +SupportedMaxVersion: 1 +FinalizedVersionLevel: 1 +Epoch: \d+$`
	for _, via := range []string{"--bootstrap-server " + shared.seed(), "--bootstrap-controller " + shared.Nodes[0].ControllerAddr} {
		requireMatches(t, runTool(t, "FeatureCommand", via+" describe"), groupVersion, `^Feature: metadata.version .*FinalizedVersionLevel: 4\.\d-IV\d`)
	}
	requireSame(t, runTool(t, "FeatureCommand", "--bootstrap-server "+shared.seed()+" upgrade --feature group.version=1"), "group.version was upgraded to 1.\n")
}

func TestClusterToolUnregistersADeadBroker(t *testing.T) {
	c := ownCluster(t)
	c.createPartition(t, "watched", 1, 3)
	c.Node(3).Kill()
	c.awaitPartition(t, "watched", "lost the dead replica", ledBy(1, 1))

	const list = "list-endpoints --include-fenced-brokers"
	requireMatches(t, c.tool(t, "ClusterTool", list), `^1 .* unfenced +broker`, `^2 .* unfenced +broker`, `^3 .* fenced +broker`)
	requireSame(t, c.tool(t, "ClusterTool", "unregister --id 3"), "Broker 3 is no longer registered.\n")
	if out := c.tool(t, "ClusterTool", list); strings.Contains(out, "\n3 ") {
		t.Errorf("the broker is still listed:\n%s", out)
	}
}

func TestJavaConsumerReadsFromTheFollowerInItsRack(t *testing.T) {
	var racks []process.Option
	for id := int32(1); id <= 3; id++ {
		racks = append(racks, process.WithNodeSettings(id, map[string]string{
			"broker.rack":            fmt.Sprint("rack-", id),
			"replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector",
		}))
	}
	c := ownCluster(t, racks...)
	p := partition{topic: "nearby", records: samples()}
	c.createPartition(t, p.topic, 1, 2, 3)
	c.franzWrite(t, p, codecs[0])
	requireSame(t, output(t, java(bounded(t), "nearby", c.seed(), p.String(), "rack-3")), lines([]partition{p})+"replica 3\n")
}
