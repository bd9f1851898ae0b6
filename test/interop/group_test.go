//go:build interop

package interop

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/test/process"
)

const (
	// groupPartitions divides evenly among one, two or three members.
	groupPartitions = 6
	// writeInterval paces the records that flow while a group changes.
	writeInterval = 200 * time.Millisecond
	// stepTimeout bounds the wait for one change in a group.
	stepTimeout = 90 * time.Second
)

// A group is the members of one client and the topic that they read, which has
// the group's name. Each write adds a record to every partition, so one offset
// stands for all of them.
type group struct {
	name     string
	client   client
	protocol string
	// owner is the test that the members' processes must not outlive.
	owner *testing.T
	franz *kgo.Client

	written   int64
	committed [groupPartitions]int64
	members   []*member // those that run, oldest first
	everyone  []*member // those too that have gone
	failed    bool
}

// newGroup returns a group with a name that makes the given node its coordinator.
func newGroup(t *testing.T, c client, protocol string, coordinator *process.Broker) *group {
	name := c.name + "-" + protocol
	for i := 2; shared.coordinator(t, name) != coordinator; i++ {
		name = fmt.Sprint(c.name, "-", protocol, "-", i)
	}
	return &group{
		name: name, client: c, protocol: protocol,
		owner: t, franz: shared.connect(t, kgo.RecordPartitioner(kgo.ManualPartitioner())),
	}
}

func (g *group) write(t *testing.T) {
	t.Helper()
	var records []*kgo.Record
	for p := range int32(groupPartitions) {
		records = append(records, &kgo.Record{Topic: g.name, Partition: p, Value: []byte(position{p, g.written}.value())})
	}
	if err := g.franz.ProduceSync(bounded(t), records...).FirstErr(); err != nil {
		t.Fatalf("produce: %v", err)
	}
	g.written++
}

func (g *group) join(t *testing.T) {
	t.Helper()
	m, err := startMember(g.client.member(g.owner.Context(), g.name, g.name, g.protocol))
	if err != nil {
		t.Fatal(err)
	}
	g.owner.Cleanup(m.kill)
	g.members, g.everyone = append(g.members, m), append(g.everyone, m)
}

// leave has the oldest member leave.
func (g *group) leave(t *testing.T, writing bool) {
	t.Helper()
	m := g.members[0]
	g.members = g.members[1:]
	m.terminate()
	g.await(t, "a member to exit", writing, m.exited)
	if m.status != nil {
		t.Fatalf("the member that left ended with %v", m.status)
	}
	// Its session cannot have timed out yet.
	if got := g.size(t); got > len(g.members) {
		t.Fatalf("the broker counts %d members when %d remain", got, len(g.members))
	}
}

// kill ends the oldest member as kill -9 does.
func (g *group) kill() {
	g.members[0].kill()
	g.members = g.members[1:]
}

// settle writes until the members share the records of one write evenly, and
// then waits until every record so far has been read. The last write must be shared
// too, since a rebalance may have begun after an earlier one was.
func (g *group) settle(t *testing.T) {
	t.Helper()
	for settled := false; !settled; settled = g.sharedEvenly(g.written - 1) {
		from := g.written
		g.await(t, fmt.Sprintf("%d members to share the partitions", len(g.members)), true, func() bool {
			for offset := from; offset < g.written; offset++ {
				if g.sharedEvenly(offset) {
					return true
				}
			}
			return false
		})
		g.await(t, "every record to be read", false, func() bool { return len(g.unread()) == 0 })
	}
	if got := g.size(t); got != len(g.members) {
		t.Fatalf("the broker counts %d members of %d", got, len(g.members))
	}
}

// await returns once done does, and if writing is set keeps records coming until then.
func (g *group) await(t *testing.T, what string, writing bool, done func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), stepTimeout)
	defer cancel()
	for tick := time.Tick(writeInterval); !done(); <-tick {
		if ctx.Err() != nil {
			unread := g.unread()
			t.Fatalf("waited %v for %s; unread partitions and offsets begin %v", stepTimeout, what, unread[:min(len(unread), 12)])
		}
		if i := slices.IndexFunc(g.members, (*member).exited); i >= 0 {
			t.Fatalf("a member ended with %v during the wait for %s", g.members[i].status, what)
		}
		if writing {
			g.write(t)
		}
	}
}

// sharedEvenly reports whether each record at an offset went to exactly one of
// the members, and the same number to each.
func (g *group) sharedEvenly(offset int64) bool {
	shares := map[*member]int{}
	for p := range int32(groupPartitions) {
		readers := readersOf(position{p, offset}, g.members)
		if len(readers) != 1 {
			return false
		}
		shares[readers[0]]++
	}
	return !slices.ContainsFunc(g.members, func(m *member) bool { return shares[m] != groupPartitions/len(g.members) })
}

func (g *group) unread() (unread []position) {
	for offset := range g.written {
		for p := range int32(groupPartitions) {
			if at := (position{p, offset}); len(readersOf(at, g.everyone)) == 0 {
				unread = append(unread, at)
			}
		}
	}
	return unread
}

// size counts the members in the group's own protocol, so that a client that
// quietly falls back to the other one is caught.
func (g *group) size(t *testing.T) (size int) {
	t.Helper()
	client := shared.connect(t)
	defer client.Close()
	if g.protocol == classicProtocol {
		described, err := kadm.NewClient(client).DescribeGroups(bounded(t), g.name)
		if err != nil || described.Error() != nil {
			t.Fatalf("describe the group: %v, %v", err, described.Error())
		}
		return len(described[g.name].Members)
	}
	req := kmsg.ConsumerGroupDescribeRequest{Groups: []string{g.name}}
	resp, err := req.RequestWith(bounded(t), client)
	if err != nil || resp.Groups[0].ErrorCode != 0 {
		t.Fatalf("describe the group: %v, %+v", err, resp)
	}
	return len(resp.Groups[0].Members)
}

// noteCommits fails if a committed offset is lower than at the last call.
func (g *group) noteCommits(t *testing.T) {
	t.Helper()
	// franz-go goes on sending this request to a coordinator that has died, so each attempt has a new client.
	var offsets kadm.OffsetResponses
	eventually(t, func() (err error) {
		client := shared.connect(t)
		defer client.Close()
		offsets, err = kadm.NewClient(client).FetchOffsets(bounded(t), g.name)
		return err
	})
	for p, before := range g.committed {
		now, _ := offsets.Lookup(g.name, int32(p))
		if g.committed[p] = now.At; now.At < before {
			t.Errorf("the commit for partition %d went back from %d to %d", p, before, now.At)
		}
	}
}

// explainFailure ends a stage. It also fails one in which a member printed nonsense.
func (g *group) explainFailure(t *testing.T) {
	for _, m := range g.everyone {
		if line := m.wrongLine(); line != "" {
			t.Errorf("a member printed %.200q", line)
		}
	}
	if g.failed = t.Failed(); !g.failed {
		return
	}
	for i, m := range g.everyone {
		m.kill()
		log := m.stderr.Bytes()
		t.Logf("member %d read %d records; its log ends:\n%s", i+1, len(m.read), log[max(0, len(log)-2000):])
	}
}
