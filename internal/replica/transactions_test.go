package replica

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// transact runs steps on a node, and lets them take effect. Each takes one offset:
// "1a" is the key a in a transaction of producer 1, "1+" commits that, "1-" aborts
// it, and "a" is a key outside any.
func (c *cluster) transact(id ids.NodeID, steps string) {
	c.t.Helper()
	for step := range strings.FieldsSeq(steps) {
		c.must(c.on(id).step(step))
	}
	c.settle()
}

func (p *Partition) step(step string) (err error) {
	by, rest := ids.Producer{ID: ids.ProducerID(step[0] - '0')}, step[1:]
	switch rest {
	case "":
		_, err = p.put(allReplicas, step)
	case "+", "-":
		_, err = p.AppendMarker(ids.NoLeaderEpoch, producer.Ending{Producer: by, Marker: batch.Marker{Commit: rest == "+"}})
	default:
		header := batch.Header{ProducerID: by.ID, Transactional: true}
		for _, info := range p.log.Producers() {
			if info.ID == by.ID {
				header.BaseSequence = info.LastSequence + 1
			}
		}
		var guard producer.Guard
		if guard, _, err = p.Guard(by, header.BaseSequence, false); err == nil {
			_, err = p.Append(keyed(header, rest), allReplicas, new(batch.Allowance), guard)
		}
	}
	return err
}

// committedKeys reads a replica as a read_committed consumer does, a batch at a time.
func (p *Partition) committedKeys() (keys []string, stable ids.Offset, err error) {
	for next := p.log.Start(); ; {
		r, err := p.Read(ReadRequest{Offset: next, AtLeastOne: true, CurrentEpoch: -1, LastFetchedEpoch: -1, AnyReplica: true, ReadCommitted: true})
		b := make(batch.Batch, r.Records.Len())
		if len(b) > 0 {
			_, err = r.Records.ReadAt(b, 0)
		}
		r.Records.Release()
		if err != nil || len(b) == 0 {
			return keys, r.LastStable, err
		}
		next = b.NextOffset()
		if b.Control() || slices.ContainsFunc(r.Aborts, func(a producer.Abort) bool { return a.Producer == b.ProducerID() }) {
			continue
		}
		if err := b.Each(func(r batch.Record) error { keys = append(keys, string(r.Key)); return nil }); err != nil {
			return nil, 0, err
		}
	}
}

// wantCommitted checks the keys and the last stable offset that some nodes show.
func (c *cluster) wantCommitted(want string, wantStable ids.Offset, nodes ...ids.NodeID) {
	c.t.Helper()
	for _, id := range nodes {
		keys, stable, err := c.on(id).committedKeys()
		c.must(err)
		if got := strings.Join(keys, " "); got != want || stable != wantStable {
			c.t.Fatalf("node %d shows %q below %d, want %q below %d: %v", id, got, stable, want, wantStable, c)
		}
	}
}

func TestEveryReplicaShowsTheCommitsAndStopsAtAnOpenTransaction(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		c.transact(1, "1a 2x b 2- 2c 1+ 2+ 3d e")
		c.wantCommitted("a b c", 7, 1, 2, 3)
		c.transact(1, "3+")
		c.wantCommitted("a b c d e", 10, 1, 2, 3)
	})
}

func TestAMarkerCountsOnlyOnceItIsReplicated(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		c.transact(1, "a 1b c")
		c.checkpoint()
		unmute := c.mute(3)
		c.transact(1, "1+")
		c.wantCommitted("a", 1, 1, 2, 3)
		c.kill(2)
		c.start(2)
		c.wantCommitted("a", 1, 2)
		unmute()
		c.wantCommitted("a b c", 4, 1, 2, 3)
	})
}

func TestANewLeaderMayEndATransactionOtherwiseThanAMarkerThatWasCutOff(t *testing.T) {
	for _, tc := range []struct{ lost, final, want string }{{"1+", "1-", "b"}, {"1-", "1+", "a b"}} {
		withCluster(t, nil, func(_ *testing.T, c *cluster) {
			c.create(1, "", 1, 2, 3)
			c.transact(1, "2x 2- 1a")
			unmute := c.mute(1)
			c.transact(1, tc.lost)
			c.fence(1)
			c.transact(2, "b")
			c.unfence(1)
			unmute()
			c.wantCommitted("", 2, 1, 2, 3)
			c.transact(2, tc.final)
			c.wantCommitted(tc.want, 5, 1, 2, 3)
		})
	}
}

func TestAnUncleanLeaderReopensATransactionOnItsFollowers(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "min.insync.replicas=1", 1, 2, 3)
		c.transact(1, "a 1x")
		unmute := c.mute(3)
		c.transact(1, "1-")
		c.pass(lagTime)
		c.wantCommitted("a", 3, 1, 2)
		c.appoint(3)
		unmute()
		c.wantCommitted("a", 1, 1, 2, 3)
	})
}

func TestTransactionsSurviveAPowerCutOfEveryReplica(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "durability=sync", 1, 2, 3)
		c.transact(1, "1x 1- 1a")
		c.checkpoint()
		c.transact(1, "2y 1+ 2- 2b") // only the journals have these synced
		for _, id := range []ids.NodeID{3, 2, 1} {
			c.cutPower(id)
			c.fence(id)
		}
		c.start(1, 2, 3)
		c.wantCommitted("a", 6, 1, 2, 3)
		c.transact(c.state().Leader, "2+")
		c.wantCommitted("a b", 8, 1, 2, 3)
	})
}

func TestDeletingTheHeadsOfTransactionsLeavesTheRestAbortedOrOpen(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		c.fail(3)
		c.transact(1, "1x 2a 2b 1y 1- c")
		_, err := c.on(1).DeleteRecords(2)
		c.must(err)
		c.start(3) // it never sees the heads
		c.wantCommitted("", 2, 1, 2, 3)
		c.fail(1)
		c.start(1)
		c.wantCommitted("", 2, 1)
		c.transact(c.state().Leader, "2+")
		c.wantCommitted("b c", 7, 1, 2, 3)
	})
}

func TestAReplicaThatLostAMarkerShowsNoCommitsUntilItIsMendedOrLeads(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		c.transact(1, "1x 1- 1a 1+")
		c.checkpoint()
		c.fail(2)
		c.damage(2, 4)
		unmute := c.mute(1)
		c.start(2)
		c.wantCommitted("", 0, 2)
		unmute()
		c.wantCommitted("a", 4, 2)
	})
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		c.transact(1, "1x 1- 1a 1+")
		c.checkpoint()
		c.fail(2)
		c.damage(2, 4)
		c.disks[2].Intercept(func(op vfs.Op) error {
			if op.Kind == vfs.OpCreate && strings.Contains(op.Path, ".cut") {
				return syscall.ENOSPC
			}
			return nil
		})
		c.start(2)
		c.wantCommitted("", 0, 2)
		c.disks[2].Intercept(nil)
		c.pass(2 * time.Second)
		c.wantCommitted("a", 4, 2)
	})
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "", 1, 2)
		c.transact(1, "a b c")
		c.checkpoint()
		c.fail(2, 1)
		c.damage(1, 3)
		c.start(1)
		c.appoint(1)
		c.wantCommitted("a c", 3, 1)
	})
}

func TestAGuardDoesNotOutliveItsLeadership(t *testing.T) {
	withCluster(t, nil, func(_ *testing.T, c *cluster) {
		c.create(1, "min.insync.replicas=1", 1, 2)
		guard, _, err := c.on(1).Guard(ids.Producer{ID: 1}, 0, false)
		c.must(err)
		c.appoint(2)
		c.transact(2, "1-")
		c.appoint(1)
		_, err = c.on(1).Append(keyed(batch.Header{ProducerID: 1, Transactional: true}, "x"), allReplicas, new(batch.Allowance), guard)
		c.wantErr(err, kerr.NotLeaderForPartition)
	})
}

func TestOffsetsAreListedBelowTheStableOffsetForReadCommitted(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.create(1, "", 1, 2, 3)
		c.transact(1, "a")
		first, err := c.on(1).ListOffset(OffsetQuery{CurrentEpoch: -1})
		c.must(err)
		c.transact(1, "1b")
		for timestamp, want := range map[int64][2]ids.Offset{ // committed, and not
			Latest: {1, 2}, Earliest: {0, 0}, first.Timestamp: {0, 0}, first.Timestamp + 1: {-1, 1}, MaxTimestamp: {-1, 1},
		} {
			for i, readCommitted := range []bool{true, false} {
				got, err := c.on(1).ListOffset(OffsetQuery{Timestamp: timestamp, CurrentEpoch: -1, ReadCommitted: readCommitted})
				if err != nil || got.Offset != want[i] {
					t.Errorf("at time %d with ReadCommitted %v: offset %d, %v; want %d", timestamp, readCommitted, got.Offset, err, want[i])
				}
			}
		}
	})
}

func TestReadingTheNewestBatchAllocatesNothingAtEitherIsolation(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.create(1, "", 1)
		c.transact(1, "1x 1- a")
		p := c.on(1)
		for _, readCommitted := range []bool{false, true} {
			req := ReadRequest{Offset: 2, MaxBytes: 1000, CurrentEpoch: -1, LastFetchedEpoch: -1, ReadCommitted: readCommitted}
			allocations := testing.AllocsPerRun(1000, func() {
				got, err := p.Read(req)
				if err != nil || got.Records.Len() == 0 {
					t.Fatalf("read %d bytes, %v", got.Records.Len(), err)
				}
				got.Records.Release()
			})
			if allocations > 0 {
				t.Errorf("%v allocations with ReadCommitted %v", allocations, readCommitted)
			}
		}
	})
}
