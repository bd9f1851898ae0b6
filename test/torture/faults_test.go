//go:build torture && linux

package torture

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (n *nemesis) killOne() func() {
	victim := n.victim()
	victim.kill()
	return victim.start
}

func (n *nemesis) killSome() func() { return n.killTogether(n.some()) }
func (n *nemesis) killAll() func()  { return n.killTogether(n.others()) }

// killTogether freezes the nodes first, so that none sees another go.
func (n *nemesis) killTogether(ids []int32) func() {
	n.each(ids, (*node).freeze)
	n.each(ids, (*node).kill)
	return func() { n.each(ids, (*node).start) }
}

// bounce restarts a node faster than its session runs out.
func (n *nemesis) bounce() func() {
	n.killOne()()
	return nil
}

// stopOne leaves a node down for the round if its time is up before it has stopped.
func (n *nemesis) stopOne() func() {
	victim := n.victim()
	victim.stop()
	return victim.start
}

func (n *nemesis) freezeOne() func() {
	victim := n.victim()
	victim.freeze()
	return victim.thaw
}

func (n *nemesis) freezeSome() func() {
	ids := n.some()
	n.each(ids, (*node).freeze)
	return func() { n.each(ids, (*node).thaw) }
}

// wipeOne may come amid other faults only if every committed record is on two nodes.
func (n *nemesis) wipeOne() func() {
	if n.wiped || n.minISR == 1 {
		return n.killOne()
	}
	n.wiped = true
	victim := n.victim()
	victim.wipe()
	return victim.start
}

// wipeFirst is the wipe that a minimum ISR of 1 allows: on a whole cluster, and with no
// other fault for as long as the controller may count on the wiped node.
func (n *nemesis) wipeFirst() {
	victim := n.victim()
	victim.wipe()
	n.awaitFenced(victim)
	victim.start()
}

// isolateOne may leave the clients in touch with the node, which then serves them what it believes.
func (n *nemesis) isolateOne() func() {
	victim := n.victim().ID
	return n.separate([]int32{victim}, n.maybeClients(n.others(victim)))
}

func (n *nemesis) split() func() {
	side := n.some()
	return n.separate(side, n.maybeClients(n.others(side...)))
}

// bridge splits the cluster but for one node, which reaches both halves.
func (n *nemesis) bridge() func() {
	rest := n.others(n.victim().ID)
	return n.separate(rest[:len(rest)/2], rest[len(rest)/2:])
}

func (n *nemesis) cutPair() func() {
	victim := n.victim().ID
	return n.separate([]int32{victim}, n.others(victim)[:1])
}

func (n *nemesis) cutClients() func() { return n.separate([]int32{clients}, []int32{n.victim().ID}) }

// cutOneWay leaves a node deaf or dumb, to some hosts or all.
func (n *nemesis) cutOneWay() func() {
	from, to := n.oneAndSome()
	return n.sever(&cut{from, to, false, everything, n.anyManner()})
}

// closePort parts replication from the quorum, or lets only one of two nodes dial the other.
func (n *nemesis) closePort() func() {
	from, to := n.oneAndSome()
	port := toBroker
	if !n.joined {
		port = pick(n.rand, toBroker, toController)
	}
	return n.sever(&cut{from, to, false, port, n.anyManner()})
}

func (n *nemesis) separate(a, b []int32) func() {
	return n.sever(&cut{a, b, true, everything, n.anyManner()})
}

func (n *nemesis) anyManner() manner {
	return pick(n.rand, drop, drop, drop, reset, reset, unreachable, lossy)
}

// oneAndSome returns a node and some other hosts, in either order.
func (n *nemesis) oneAndSome() (a, b []int32) {
	a = []int32{n.victim().ID}
	b = n.maybeClients(n.others(a...)[:1+n.rand.IntN(n.size-1)])
	if n.rand.IntN(2) == 0 {
		return b, a
	}
	return a, b
}

// some returns at least one node, and not all.
func (n *nemesis) some() []int32 { return n.others()[:1+n.rand.IntN(n.size-1)] }

func (n *nemesis) maybeClients(ids []int32) []int32 {
	return append(ids, pick(n.rand, nil, []int32{clients})...)
}

func (n *nemesis) each(ids []int32, do func(*node)) {
	for _, id := range ids {
		do(n.node(id))
	}
}

// move reassigns a partition to two or more nodes, or cancels its move.
func (n *nemesis) move() func() {
	var target []int32
	if n.rand.IntN(5) > 0 {
		target = n.others()[:min(2+n.rand.IntN(3), n.size)]
	}
	topic, partition := n.anyPartition()
	req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	req.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: partition, Replicas: target}},
	}}
	n.meanwhile(fmt.Sprintf("move %s[%d] to %v", topic, partition, target), req, func(resp kmsg.Response) int16 {
		moved := resp.(*kmsg.AlterPartitionAssignmentsResponse)
		if moved.ErrorCode != 0 {
			return moved.ErrorCode
		}
		return moved.Topics[0].Partitions[0].ErrorCode
	})
	return nil
}

func (n *nemesis) elect() func() {
	n.meanwhile("elect preferred leaders", kmsg.NewPtrElectLeadersRequest(), func(resp kmsg.Response) int16 {
		return resp.(*kmsg.ElectLeadersResponse).ErrorCode
	})
	return nil
}

// meanwhile makes a request of any node, which the faults may well fail.
func (n *nemesis) meanwhile(what string, req kmsg.Request, errorCode func(kmsg.Response) int16) {
	asked := pick(n.rand, n.nodes...)
	n.note("ask %v to %s", asked, what)
	n.requests.Go(func() {
		ctx, cancel := context.WithTimeout(n.t.Context(), session)
		defer cancel()
		resp, err := asked.Ask(ctx, req)
		if err == nil {
			err = kerr.ErrorForCode(errorCode(resp))
		}
		n.note("answer to %q: %v", what, cmp.Or[any](err, "done"))
	})
}
