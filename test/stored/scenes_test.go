package stored

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// A scene brings new nodes into a state, notes what clients see of it, and ends them.
type scene struct {
	name  string
	nodes int
	play  func(*cluster, *fixture)
}

var scenes = []scene{
	{"stopped", 1, stopCleanly},
	{"killed", 1, killAtWork},
	{"compacting", 1, killInASwap},
	{"repairing", 1, killInARepair},
	{"cluster", 4, killACluster},
}

// slowScenes are played only for new fixtures.
var slowScenes = []scene{{"shrunk", 4, forgetAMember}}

// sources gives a node two log directories. A lone one has a listener for controllers too.
func (s scene) sources(id int) config.Sources {
	listeners := fmt.Sprintf("listeners=PLAINTEXT://%s,SASL_PLAINTEXT://%s", address(id, clientPort), address(id, loginPort))
	sources := config.Sources{Set: []string{
		fmt.Sprint("node.id=", id), fmt.Sprint("broker.rack=rack-", id), fmt.Sprintf("log.dirs=/%d/a,/%[1]d/b", id),
		"offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1", "sasl.enabled.mechanisms=SCRAM-SHA-256",
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
	}}
	if s.nodes > 1 {
		sources.Set, sources.Join = append(sources.Set, listeners), []string{address(1, clientPort), address(2, clientPort), address(3, clientPort)}
		return sources
	}
	controller := address(id, controllerPort)
	sources.Set = append(sources.Set, listeners+",CONTROLLER://"+controller, "process.roles=broker,controller",
		"controller.listener.names=CONTROLLER", "controller.quorum.voters=1@"+controller,
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT")
	return sources
}

// take returns the fixture that this release makes of the scene.
func (s scene) take(t *testing.T) *fixture {
	f := &fixture{name: s.name}
	var nodes []config.Sources
	for i := range s.nodes {
		nodes = append(nodes, s.sources(i+1))
	}
	simulate(t, nil, nodes, func(c *cluster) {
		must(c.t, c.start(c.machines[:min(s.nodes, 3)]...))
		s.play(c, f)
		f.Taken, f.files = time.Now().UTC(), readTree(c.t, c.disk)
		for _, m := range c.machines {
			f.Nodes = append(f.Nodes, settings{Set: m.sources.Set, Join: m.sources.Join})
		}
	})
	if failures := f.Seen[failure]; failures != nil {
		t.Fatalf("the scene ends with %q", failures)
	}
	return f
}

// fill makes all the records that clients can see.
func (c *cluster) fill(f *fixture) {
	c.fillOrders(f)
	c.fillProfiles()
	c.fillLedger(f)
	c.fillGroups(f)
	time.Sleep(5 * time.Second) // for a checkpoint
}

// only returns the one file that matches a pattern.
func (c *cluster) only(pattern string) string {
	c.t.Helper()
	names := readTree(c.t, c.disk).matching(pattern)
	if len(names) != 1 {
		c.t.Fatalf("%s matches %q, want one file", pattern, names)
	}
	return names[0]
}

// rot flips a bit of a file.
func (c *cluster) rot(name string, position int64) {
	f, err := c.disk.Open(name)
	must(c.t, err)
	defer f.Close()
	var b [1]byte
	_, err = f.ReadAt(b[:], position)
	must(c.t, err)
	_, err = f.WriteAt([]byte{b[0] ^ 1}, position)
	must(c.t, err)
}

const (
	firstSegment = "/00000000000000000000.log"
	// inSecondBatch is a position in a segment that writer.write has filled.
	inSecondBatch = 130
)

// scar leaves what a node makes of damage: a quarantine, and files that were set aside.
func (c *cluster) scar() {
	rotten, patched, stray := partition{"rotten", 0}, partition{"patched", 0}, partition{"stray", 0}
	for _, p := range []partition{rotten, patched, stray} {
		c.createTopic(p.topic, 1, "internal.segment.bytes=400")
		c.anonymous().write(p, 6)
	}
	c.stop(c.machines...)
	c.rot(c.only("/1/*/patched-0"+firstSegment), inSecondBatch)
	for _, dir := range []string{"/1/a", "/1/b"} {
		c.rot(dir+"/odradek.manifest", 0)
	}
	unknown := path.Dir(c.only("/1/*/stray-0" + firstSegment))
	must(c.t, c.disk.Rename(unknown, strings.Replace(unknown, "-0", "-1", 1)))
	must(c.t, c.start(c.machines...))

	c.anonymous().write(rotten, 1) // under another leader epoch
	c.rot(c.only("/1/*/rotten-0"+firstSegment), inSecondBatch)
	c.await("the scrub", func() bool { return len(readTree(c.t, c.disk).matching("/1/*/*/*.quarantine")) > 0 })
}

// beginMove has a replica set out for the other directory, too slowly to arrive.
func (c *cluster) beginMove(f *fixture) {
	to := "/1/a"
	if strings.HasPrefix(c.only("/1/*/"+moreOrders.String()+firstSegment), to) {
		to = "/1/b"
	}
	const throttle = "replica.alter.log.dirs.io.max.bytes.per.second"
	c.set(kmsg.ConfigResourceTypeBroker, "1", throttle, "1")
	c.do(&kmsg.AlterReplicaLogDirsRequest{Version: 2, Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
		Dir: to, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: moreOrders.topic, Partitions: []int32{moreOrders.index}}},
	}}})
	f.then(setting(kmsg.ConfigResourceTypeBroker, "1", throttle, ""), 0)
	f.Gained["directories"] = []string{fmt.Sprintf("%v is in %s, future: false", moreOrders, to)}
	synctest.Wait()
}

func stopCleanly(c *cluster, f *fixture) {
	c.scar()
	c.fillMetadata()
	c.fill(f)
	f.Seen = c.look()
	c.stop(c.machines...)
}

// killAtWork ends a node while it moves one replica and deletes two, and then takes away
// what a power cut could: records that only the journal has on disk.
func killAtWork(c *cluster, f *fixture) {
	fresh, disk := partition{"fresh", 0}, c.machines[0].disk
	for _, name := range []string{fresh.topic, "trashed", "buried"} {
		c.createTopic(name, 1)
		c.anonymous().write(partition{name, 0}, 1)
	}
	c.fillMetadata()
	c.fill(f)
	c.beginMove(f)

	segment := c.only("/1/*/" + fresh.String() + firstSegment)
	synced := readTree(c.t, c.disk)[segment]
	c.anonymous().write(fresh, 3)

	var full atomic.Bool
	killed := make(chan struct{})
	disk.Intercept(func(op vfs.Op) error {
		if op.Kind == vfs.OpRemove && strings.Contains(op.Path, ".odradek-trash") {
			<-killed
		} else if full.Load() && op.Kind == vfs.OpWrite && path.Base(op.Path) == "odradek.manifest" {
			return syscall.ENOSPC
		}
		return nil
	})
	c.deleteTopic("trashed")
	full.Store(true)
	c.deleteTopic("buried")
	f.Seen = c.look()
	disk.Kill()
	close(killed)
	c.kill()
	writeFile(c.t, c.disk, segment, synced)

	// A kill leaves these at moments that are over at once. Their bytes mean nothing.
	for _, name := range []string{"/1/b/odradek.probe", "/1/a/odradek.id.tmp", path.Dir(segment) + "/00000000000000000000.cut.tmp"} {
		writeFile(c.t, c.disk, name, nil)
	}
}

// killer returns an interceptor that kills the node as it is about to do something.
func (m *machine) killer(kind vfs.OpKind, suffix string) func(vfs.Op) error {
	return func(op vfs.Op) error {
		if op.Kind == kind && strings.HasSuffix(op.Path, suffix) {
			m.disk.Kill()
		}
		return nil
	}
}

func (m *machine) dead() bool { return m.node.Err() != nil }

// expectAllBut has clients see the records of one partition, without those that are about to go.
func (f *fixture) expectAllBut(c *cluster, p partition, offsets ...int) {
	subject, lines := recordsOf+p.String(), c.recordLines(p)
	f.Seen, f.Gone = view{}, view{}
	for offset, line := range lines {
		if slices.Contains(offsets, offset) {
			f.Gone[subject] = append(f.Gone[subject], line)
		} else {
			f.Seen[subject] = append(f.Seen[subject], line)
		}
	}
}

func (c *cluster) recordLines(p partition) []string {
	v := viewer{c, view{}}
	v.partition(p)
	return v.view[recordsOf+p.String()]
}

// killInASwap ends a node when compaction has decided to replace a segment.
func killInASwap(c *cluster, f *fixture) {
	m := c.machines[0]
	c.createTopic(profiles.topic, 1, "cleanup.policy=compact", "internal.segment.bytes=350", "min.compaction.lag.ms=1000")
	for _, n := range []int{2, 2, 1} {
		c.anonymous().write(profiles, n)
	}
	f.expectAllBut(c, profiles, 0, 1)
	m.disk.Intercept(m.killer(vfs.OpRemove, firstSegment))
	c.await("a swap", m.dead)
	c.kill()
}

// killInARepair ends a start that has set damage aside, and has yet to act on the loss.
func killInARepair(c *cluster, f *fixture) {
	m := c.machines[0]
	c.createTopic(orders.topic, 1)
	c.anonymous().write(orders, 4)
	f.expectAllBut(c, orders, 1)
	c.stop(m)
	c.rot(c.only("/1/*/orders-0"+firstSegment), inSecondBatch)
	m.before = m.killer(vfs.OpRemove, ".lost")
	if c.start(m) == nil {
		c.await("the loss to be acted on", m.dead)
	}
	c.kill()
	writeFile(c.t, c.disk, "/1/b/odradek.replaced", nil) // an operator's, with nothing to replace
}

// forgetAMember takes an hour of the bubble's time, and seconds of real time.
func forgetAMember(c *cluster, f *fixture) {
	c.do(&kmsg.UnregisterBrokerRequest{BrokerID: int32(c.comeAndGo().id)})
	time.Sleep(time.Hour)
	c.await("the member to be forgotten", func() bool { return c.machines[0].node.Image().Member(4) == nil })
	f.Seen = c.look().restricted(view{"cluster": {}, "brokers": {}})
	c.stop(c.machines...)
}

// comeAndGo has a fourth node join, and leave for good.
func (c *cluster) comeAndGo() *machine {
	m := c.machines[3]
	must(c.t, c.start(m))
	c.stop(m)
	must(c.t, c.disk.RemoveAll("/4"))
	c.machines = c.machines[:3]
	return m
}

// killACluster ends three nodes while a partition waits to move to a fourth.
func killACluster(c *cluster, f *fixture) {
	c.fillMetadata()
	c.fill(f)
	c.comeAndGo()
	c.do(&kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: timeoutMs, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: moreOrders.topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: moreOrders.index, Replicas: []int32{1, 2, 4}}},
	}}})
	synctest.Wait()
	f.Seen = c.look()
	c.kill()
}
