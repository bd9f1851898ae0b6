package sim

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/odradek-mq/odradek/internal/vfs"
)

// stopTime bounds a clean stop, with a quorum or without.
const stopTime = time.Minute

func (c *cluster) kill(ids ...int32) {
	for _, id := range ids {
		c.note("kill %d", id)
		c.machine(id).crash((*Process).Kill, (*vfs.Mem).Kill)
	}
}

// cutPower strikes a machine whether its node runs or not: the page cache outlives a kill.
func (c *cluster) cutPower(ids ...int32) {
	for _, id := range ids {
		c.note("cut the power of %d", id)
		c.machine(id).crash((*Process).PowerCut, (*vfs.Mem).PowerCut)
	}
}

// wipe kills a node and gives it empty disks.
func (c *cluster) wipe(id int32) {
	c.note("wipe %d", id)
	m := c.machine(id)
	m.crash((*Process).Kill, (*vfs.Mem).Kill)
	m.disks, m.settings = c.newDisks(id), c.loadSettings(id, true)
}

// crash takes the network first, so that nothing is heard of a process that has no disk.
func (m *machine) crash(unplug func(*Process), die func(*vfs.Mem) *vfs.Mem) {
	unplug(m.process)
	if m.life != nil {
		m.life.end()
		m.life = nil
	}
	for _, d := range m.disks {
		d.detach(die)
	}
}

// stop stops a node cleanly.
func (c *cluster) stop(id int32) {
	c.t.Helper()
	c.note("stop %d", id)
	m := c.machine(id)
	m.life.clean.Store(true)
	m.life.end()
	select {
	case <-m.life.done:
	case <-time.After(stopTime):
		c.fatalf("node %d has not stopped after %v", id, stopTime)
	}
	c.note("%d has stopped", id)
	m.crash((*Process).Kill, (*vfs.Mem).Kill)
}

func (c *cluster) slowDisk(id int32, perSync time.Duration) {
	c.note("each sync of %d takes %v", id, perSync)
	c.machine(id).slowness.Store(int64(perSync))
}

// setClock has a machine's wall clock jump. Its timers go on as before, as they do in Go.
func (c *cluster) setClock(id int32, skew time.Duration) {
	c.note("the clock of %d is %v ahead", id, skew)
	c.machine(id).skew.Store(int64(skew))
}

// freeze is as near as a bubble gets to SIGSTOP: for a time, nothing that the node does
// reaches the network or a disk, and nothing reaches it. Its timers do fire.
func (c *cluster) freeze(id int32, lasts time.Duration) {
	c.note("freeze %d for %v", id, lasts)
	m := c.machine(id)
	m.process.Freeze(lasts)
	for _, d := range m.disks {
		c.hangDisk(id, d.dir, trouble{symptom: everything, lasts: lasts})
	}
}

// tripwire holds a process at one of its disk operations.
type tripwire struct {
	left             atomic.Int64
	reached, release chan struct{}
}

func (m *machine) beforeDiskOp(op vfs.Op) {
	if wire := m.tripwire.Load(); wire != nil && op.Mutates() && wire.left.Add(-1) == 0 {
		close(wire.reached)
		<-wire.release
	}
	if op.Kind == vfs.OpSync || op.Kind == vfs.OpSyncDir {
		time.Sleep(1 + rand.N(syncTime) + time.Duration(m.slowness.Load()))
	}
}

// atDiskOp strikes a node just before the k-th change to its disks from now, or
// after a second if it makes fewer. No time passes between most such changes, so
// a fault at a random time would never come between them.
func (c *cluster) atDiskOp(id int32, k int64, strike func(...int32)) {
	m, wire := c.machine(id), &tripwire{reached: make(chan struct{}), release: make(chan struct{})}
	wire.left.Store(k)
	m.tripwire.Store(wire)
	select {
	case <-wire.reached:
	case <-time.After(time.Second):
	}
	strike(id)
	m.tripwire.Store(nil)
	close(wire.release)
}

// cut holds up all that one host sends to others.
func (c *cluster) cut(from int32, to ...int32) {
	c.note("cut %d -> %v", from, to)
	for _, id := range to {
		c.network.Cut(host(from), host(id))
	}
}

// stall holds up what one host sends to others on the connections that exist.
func (c *cluster) stall(from int32, to ...int32) {
	c.note("stall the connections %d -> %v", from, to)
	for _, id := range to {
		c.network.Stall(host(from), host(id))
	}
}

func (c *cluster) resetBetween(a, b int32) {
	c.note("reset the connections %d <-> %d", a, b)
	c.network.Reset(host(a), host(b))
}

// split cuts both ways between two sides.
func (c *cluster) split(side, other []int32) {
	c.note("cut %v <-> %v", side, other)
	for _, a := range side {
		for _, b := range other {
			c.network.Cut(host(a), host(b))
			c.network.Cut(host(b), host(a))
		}
	}
}

// isolate cuts a node off from the other nodes. Clients still reach it.
func (c *cluster) isolate(id int32) { c.split([]int32{id}, c.others(id)) }

// others returns the ids of all nodes but the given ones.
func (c *cluster) others(ids ...int32) []int32 {
	var rest []int32
	for _, m := range c.machines {
		if !slices.Contains(ids, m.id) {
			rest = append(rest, m.id)
		}
	}
	return rest
}

func (c *cluster) healNetwork() {
	c.note("heal the network")
	c.network.Heal()
}

// heal ends every fault.
func (c *cluster) heal() {
	c.healNetwork()
	for _, m := range c.machines {
		m.slowness.Store(0)
		c.healDisks(m.id)
		if m.life == nil {
			c.start(m.id)
		}
	}
}
