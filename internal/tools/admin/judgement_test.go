package admin

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/internal/tools/plan"
)

// threeVoters has a partition on nodes 1 to 3 with a minimum ISR of 2.
func threeVoters(isr ...int32) *Cluster {
	c := &Cluster{Controller: 1, minISR: map[string]int{"t": 2}}
	for id := range int32(3) {
		c.Nodes = append(c.Nodes, Node{Broker: Broker{ID: id + 1}, IsBroker: true, Voter: true, Up: true})
	}
	c.Partitions = []Partition{{PartitionID: PartitionID{"t", 0}, Leader: 1, Replicas: []int32{1, 2, 3}, ISR: isr}}
	return c
}

func TestANodeIsSafeToRestartOnlyIfNothingWouldStop(t *testing.T) {
	for want, change := range map[string]func(*Cluster){
		"[]":                                     func(*Cluster) {},
		"[writes at acks=all would stop on t-0]": func(c *Cluster) { c.Partitions[0].ISR = []int32{1, 2} },
		"[it has the only copy in sync of t-0]":  func(c *Cluster) { c.Partitions[0].ISR = []int32{1} },
		"[the voters would have no majority]":    func(c *Cluster) { c.Partitions, c.Nodes[2].Up = nil, false },
		// The ISR has yet to show that node 3 is down.
		"[writes at acks=all would stop on t-0 it could not start again without a controller]": func(c *Cluster) { c.Controller, c.Nodes[2].Up = NoLeader, false },
	} {
		c := threeVoters(1, 2, 3)
		change(c)
		if got := c.Health().Nodes[0]; fmt.Sprint(got.Risks) != want || got.SafeToRestart != (want == "[]") {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}

func TestAReplicaThatIsBeingAddedIsNoProblem(t *testing.T) {
	c := threeVoters(1)
	if h := c.Health(); h.Healthy || len(h.UnderMinISR) != 1 {
		t.Errorf("with one of three in sync: %+v", h)
	}
	c.Partitions[0].Adding = []int32{2, 3}
	if h := c.Health(); !h.Healthy || len(h.SingleCopy) != 1 || !h.Nodes[1].InSync {
		t.Errorf("with two being added: %+v", h)
	}
}

func TestMovesThatGainNothingAreToldOfAfterAWhile(t *testing.T) {
	var m meter
	now := time.Now()
	for i, step := range []struct {
		copied, bytes int64
		stalled       bool
	}{{0, 100, false}, {50, 150, true}, {140, 200, false}, {150, 300, true}} {
		now = now.Add(stallTime + 1)
		p := m.measure([]MoveState{{Move: plan.Move{Bytes: step.bytes}, Copied: step.copied}}, now)
		if (len(p.Blockers) > 0) != step.stalled {
			t.Errorf("step %d: %+v", i, p)
		}
	}
}

func TestADiagnosisNamesTheMistake(t *testing.T) {
	d, now := Diagnosis{Server: "kafka.example:9092", Cluster: "ours"}, time.Now()
	refusedAt := &ConnectError{Err: errors.Join(syscall.ECONNREFUSED)}
	for want, answer := range map[string]Answer[sighting]{
		"a loopback address is its own machine": {Broker: Broker{Address: "localhost:9092"}, Err: refusedAt},
		"nothing listens there":                 {Broker: Broker{Address: "other:9092"}, Err: refusedAt},
		"another cluster, theirs":               {Value: sighting{cluster: "theirs"}},
		"Its certificate expires":               {Value: sighting{cluster: "ours", expires: now.Add(time.Hour)}},
	} {
		if got := d.judge(answer, AnyNode, now); !strings.Contains(got.Problem+got.Note, want) {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}
