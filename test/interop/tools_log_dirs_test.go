//go:build interop

package interop

import (
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/odradek-mq/odradek/test/process"
)

func TestReassignPartitionsCommandMovesReplicasIntoDirectories(t *testing.T) {
	home := t.TempDir()
	dir := func(node int32, name string) string { return filepath.Join(home, fmt.Sprint(name, node)) }
	var layout []process.Option
	for node := int32(1); node <= 3; node++ {
		layout = append(layout, process.WithNodeSettings(node, map[string]string{
			"log.dirs": dir(node, "first") + "," + dir(node, "second"),
			// A throttle lets a fetch through, so that must be less than the log.
			"replica.fetch.max.bytes": "1024",
		}))
	}
	c := ownCluster(t, layout...)
	var written []partition
	for _, topic := range []string{"within", "across"} {
		c.createPartition(t, topic, 1)
		one, whole := partition{topic: topic, records: samples()}, partition{topic: topic}
		for range 30 {
			c.franzWrite(t, one, codecs[0])
			whole.records = append(whole.records, one.records...)
		}
		written = append(written, whole)
	}
	from, to := dir(1, "first"), dir(1, "second")
	if slices.Contains(c.dirsOf(t, "within"), to) {
		from, to = to, from
	}
	plan := " --reassignment-json-file " + planFile(t, fmt.Sprintf(`{"version":1,"partitions":[
		{"topic":"within","partition":0,"replicas":[1],"log_dirs":[%q]},
		{"topic":"across","partition":0,"replicas":[2],"log_dirs":[%q]}]}`, to, dir(2, "second")))

	requireMatches(t, c.tool(t, reassignPartitionsCommand, "--execute --replica-alter-log-dirs-throttle 1"+plan),
		`^The replica-alter-dir throttle limit was set to 1 B/s`,
		`^Successfully started moving log directory to `+regexp.QuoteMeta(to)+` for replica within-0 with broker 1`,
		`^Successfully started moving log directory to `+regexp.QuoteMeta(dir(2, "second"))+` for replica across-0 with broker 2`)
	holds := func(dir string, future bool) string {
		return fmt.Sprintf(`"partition":"within-0","size":\d+,"offsetLag":\d+,"isFuture":%v\}\][^\[]*"logDir":"%s"`, future, regexp.QuoteMeta(dir))
	}
	requireMatches(t, c.tool(t, "LogDirsCommand", "--describe --broker-list 1 --topic-list within"), holds(from, false), holds(to, true))

	unthrottle := []kadm.AlterConfig{{Name: "replica.alter.log.dirs.io.max.bytes.per.second", Value: new(fmt.Sprint(math.MaxInt64))}}
	if _, err := kadm.NewClient(c.connect(t)).AlterBrokerConfigs(bounded(t), unthrottle, 1, 2); err != nil {
		t.Fatal(err)
	}
	c.awaitPartition(t, "across", "moved", ledBy(2, 2))
	for topic, want := range map[string]string{"within": to, "across": dir(2, "second")} {
		eventually(t, func() error {
			if got := c.dirsOf(t, topic); !slices.Equal(got, []string{want}) {
				return fmt.Errorf("%s-0 is in %q, want it only in %q", topic, got, want)
			}
			return nil
		})
	}
	requireMatches(t, c.tool(t, reassignPartitionsCommand, "--verify"+plan),
		`^Reassignment of replica within-0-1 completed successfully`, `^Reassignment of replica across-0-2 completed successfully`,
		`^Reassignment of partition across-0 is completed`, `^Clearing broker-level throttles`)
	for _, p := range written {
		requireSame(t, output(t, command(bin+"/go-clients", "sarama")(bounded(t), "consume", c.seed(), string(readUncommitted), p.String())), lines([]partition{p}))
	}
}

// dirsOf returns the directories, on any node, that have a log of a topic or the beginning of one.
func (c cluster) dirsOf(t *testing.T, topic string) (paths []string) {
	t.Helper()
	client := c.connect(t)
	defer client.Close()
	described, err := kadm.NewClient(client).DescribeAllLogDirs(bounded(t), nil)
	if err != nil {
		t.Fatal(err)
	}
	described.Each(func(dir kadm.DescribedLogDir) {
		if len(dir.Topics[topic]) > 0 {
			paths = append(paths, dir.Dir)
		}
	})
	return paths
}
