package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// Stored is a replica in one of a broker's directories.
type Stored struct {
	PartitionID
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
	// Incoming says that it is a copy on its way there.
	Incoming bool `json:"-"`
}

// Stored returns a broker's replicas, in order.
func (c *Client) Stored(ctx context.Context, node int32) ([]Stored, error) {
	dirs, err := c.kadm.DescribeBrokerLogDirs(ctx, node, nil)
	all := []Stored{}
	dirs.EachPartition(func(p kadm.DescribedLogDirPartition) {
		all = append(all, Stored{PartitionID{p.Topic, p.Partition}, p.Dir, p.Size, p.IsFuture})
	})
	slices.SortFunc(all, func(a, b Stored) int { return cmp.Or(a.Compare(b.PartitionID), cmp.Compare(a.Path, b.Path)) })
	return all, about(err, "node %d", node)
}

// Relocate moves replicas to another directory of their broker, and waits for that. If ctx ends, it
// calls off those that have not arrived.
func (c *Client) Relocate(ctx context.Context, node int32, replicas []Stored, to string, report func(Progress)) error {
	left := slices.Clone(replicas)
	err := c.alterDirs(context.WithoutCancel(ctx), node, left, func(Stored) string { return to })
	for active := time.Now(); err == nil; {
		var now []Stored
		if now, err = c.Stored(ctx, node); err != nil {
			break
		}
		p, copying := relocation(replicas, now, to)
		left = slices.DeleteFunc(left, func(r Stored) bool { return hasArrived(r, now, to) })
		if report(p); len(left) == 0 {
			return nil
		}
		switch {
		case copying:
			active = time.Now()
		case time.Since(active) > stallTime:
			err = fmt.Errorf("node %d has given up moving %v; its log says why", node, left[0].PartitionID)
		}
		if !pause(ctx) {
			err = context.Cause(ctx)
		}
	}
	return errors.Join(err, c.alterDirs(context.WithoutCancel(ctx), node, left, func(r Stored) string { return r.Path }))
}

// hasArrived also holds for a replica that the broker no longer has.
func hasArrived(r Stored, now []Stored, to string) bool {
	at, _ := slices.BinarySearchFunc(now, r.PartitionID, func(s Stored, id PartitionID) int { return s.Compare(id) })
	for ; at < len(now) && now[at].PartitionID == r.PartitionID; at++ {
		if now[at].Path != to || now[at].Incoming {
			return false
		}
	}
	return true
}

func relocation(replicas, now []Stored, to string) (p Progress, copying bool) {
	for _, r := range replicas {
		if p.Total, p.Bytes = p.Total+1, p.Bytes+r.Bytes; hasArrived(r, now, to) {
			p.Done, p.Copied = p.Done+1, p.Copied+r.Bytes
		}
	}
	for _, r := range now {
		if r.Incoming {
			p.Copied, copying = p.Copied+r.Bytes, true
		}
	}
	return p, copying
}

func (c *Client) alterDirs(ctx context.Context, node int32, replicas []Stored, path func(Stored) string) error {
	var req kadm.AlterReplicaLogDirsReq
	for _, r := range replicas {
		req.Add(path(r), kadm.TopicsSet{r.Topic: {r.Index: {}}})
	}
	results, err := c.kadm.AlterBrokerReplicaLogDirs(ctx, node, req)
	for _, r := range results.Sorted() {
		err = cmp.Or(err, about(r.Err, "move %v to %s", PartitionID{r.Topic, r.Partition}, r.Dir))
	}
	return err
}
