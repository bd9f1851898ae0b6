package replica

import (
	"errors"
	"strings"
	"time"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/producer"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// on returns a node's replica of the first partition.
func (c *cluster) on(id ids.NodeID) *Partition {
	c.t.Helper()
	p, err := c.node(id).Partition("t", 0)
	c.must(err)
	return p
}

// keyed returns a batch with a record for each key. One that ends in "!" is a
// tombstone for the key before it.
func keyed(header batch.Header, keys ...string) batch.Batch {
	var records []batch.Record
	for _, key := range keys {
		r := batch.Record{Timestamp: time.Now().UnixMilli(), Value: []byte{}}
		if name, deleted := strings.CutSuffix(key, "!"); deleted {
			key, r.Value = name, nil
		}
		r.Key = []byte(key)
		records = append(records, r)
	}
	return batch.Build(header, records...)
}

func (p *Partition) put(acks int16, keys ...string) (Commit, error) {
	a, err := p.Append(keyed(batch.Header{ProducerID: ids.NoProducerID, ProducerEpoch: -1, BaseSequence: -1}, keys...), acks, new(batch.Allowance), producer.Guard{})
	return a.Commit, err
}

// put appends a batch for each of some keys on a node, and lets that take effect.
// It returns what the last one's producer waits for.
func (c *cluster) put(id ids.NodeID, acks int16, keys string) (last Commit) {
	c.t.Helper()
	for key := range strings.FieldsSeq(keys) {
		var err error
		last, err = c.on(id).put(acks, key)
		c.must(err)
	}
	c.settle()
	return last
}

// commit is put for records that have to be committed by then.
func (c *cluster) commit(id ids.NodeID, keys string) {
	c.t.Helper()
	if !c.put(id, allReplicas, keys).Done() {
		c.t.Fatalf("%q is not committed on node %d: %v", keys, id, c)
	}
}

// keys returns the keys in a replica, spelled as keyed takes them.
func (p *Partition) keys(uncommitted bool) (keys []string, err error) {
	for next := p.log.Start(); ; {
		r, err := p.Read(ReadRequest{Offset: next, MaxBytes: 1 << 20, AtLeastOne: true, CurrentEpoch: -1, LastFetchedEpoch: -1, AnyReplica: true, Uncommitted: uncommitted})
		buf := make([]byte, r.Records.Len())
		if len(buf) > 0 {
			_, err = r.Records.ReadAt(buf, 0)
		}
		r.Records.Release()
		if err != nil || len(buf) == 0 {
			return keys, err
		}
		for b := range log.Run(buf).Batches() {
			next, err = b.NextOffset(), errors.Join(err, b.Verify(), b.Each(func(r batch.Record) error {
				if key := string(r.Key); r.Offset >= p.log.Start() {
					if r.Value == nil {
						key += "!"
					}
					keys = append(keys, key)
				}
				return nil
			}))
		}
		if err != nil {
			return keys, err
		}
	}
}

// wantLog checks all that some nodes hold, with a "|" before what they do not show.
func (c *cluster) wantLog(want string, nodes ...ids.NodeID) {
	c.t.Helper()
	for _, id := range nodes {
		all, err := c.on(id).keys(true)
		c.must(err)
		shown, err := c.on(id).keys(false)
		c.must(err)
		if len(shown) < len(all) {
			shown = append(append(shown, "|"), all[len(shown):]...)
		}
		if got := strings.Join(shown, " "); got != want {
			c.t.Fatalf("node %d has %q, want %q: %v", id, got, want, c)
		}
	}
}

func (c *cluster) wantErr(got, want error) {
	c.t.Helper()
	if !errors.Is(got, want) {
		c.t.Fatalf("got the error %v, want %v", got, want)
	}
}

// outcome is what a producer is told, if it does not wait for followers.
func (c *cluster) outcome(commit Commit) error { return commit.WaitUntil(c.t.Context(), time.Now()) }

// holdSyncs stalls a node's syncs until the function that it returns is called.
func (c *cluster) holdSyncs(id ids.NodeID) (release func()) {
	n, released := c.node(id), make(chan struct{})
	n.disk.Intercept(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync {
			select {
			case <-released:
			case <-n.ctx.Done():
			}
		}
		return nil
	})
	return func() {
		close(released)
		c.settle()
	}
}

// mute cuts a node off from the other replicas, or ends that. A stream that lost
// anything is replaced once it has been silent for long enough.
func (c *cluster) mute(id ids.NodeID) (restore func()) {
	n := c.node(id)
	n.muted.Store(true)
	return func() {
		n.muted.Store(false)
		c.pass(12 * time.Second)
	}
}
