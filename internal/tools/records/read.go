package records

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

const (
	// lull is how long a reader that is to stop at the end waits, before it asks why nothing comes.
	lull = 300 * time.Millisecond
	// fetchWait is how long a broker may hold a fetch back.
	fetchWait = 500 * time.Millisecond
)

// Query says which records to read.
type Query struct {
	Partitions []admin.Partition
	// From is where to begin in a partition for which the Group has no offset.
	From admin.Position
	// Spans, unless it is nil, says where to begin and end in each, in place of From.
	Spans map[admin.PartitionID]admin.Span
	// Group, unless it is empty, shares the topics of the Partitions with its other members,
	// and commits what has been emitted.
	Group string
	// Follow goes on past where the partitions ended when the reading began.
	Follow bool
	// Uncommitted takes in the records of open and aborted transactions.
	Uncommitted bool
	// Count, unless it is 0, is the most to read.
	Count int64
	// Each, unless it is 0, is the most to read of each partition. It is not for use with Follow or a Group.
	Each int
	// Keep, unless it is nil, says which records are emitted and counted.
	Keep func(*kgo.Record) bool
	// Budget, unless it is 0, is about the most bytes to decompress for one call of emit.
	Budget int64
}

// Read gives records to emit, each partition's in order, until there are no more or ctx is done.
func Read(ctx context.Context, c *admin.Client, q Query, emit func([]*kgo.Record) error) (err error) {
	spans := maps.Clone(q.Spans)
	if spans == nil {
		if spans, err = c.Spans(ctx, q.Partitions, q.From, !q.Uncommitted); err != nil {
			return err
		}
	}
	r := &reader{
		Query: q, admin: c, spans: spans, isolation: kgo.ReadCommitted(), budget: &budget{Decompressor: c.Decompressor(), limit: q.Budget},
		next: map[admin.PartitionID]int64{}, kept: map[admin.PartitionID]int{},
	}
	if q.Uncommitted {
		r.isolation = kgo.ReadUncommitted()
	}
	opts := []kgo.Opt{
		kgo.FetchIsolationLevel(r.isolation), kgo.KeepControlRecords(), kgo.FetchMaxWait(fetchWait), kgo.WithDecompressor(r.budget),
		kgo.BrokerMaxReadBytes(2 * MaxBytes), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
	}
	if q.Group == "" {
		opts = append(opts, r.alone())
	} else {
		opts = append(opts, r.inGroup()...)
	}
	client, err := c.NewKgo(opts...)
	if err != nil {
		return err
	}
	defer client.CloseAllowingRebalance()
	if err = r.run(ctx, client, emit); q.Group != "" {
		if failure := client.CommitMarkedOffsets(context.WithoutCancel(ctx)); failure != nil {
			return fmt.Errorf("commit the offsets of group %q, which will read some records again: %w", q.Group, failure)
		}
	}
	return err
}

type reader struct {
	Query
	admin     *admin.Client
	isolation kgo.IsolationLevel
	spans     map[admin.PartitionID]admin.Span
	budget    *budget
	emitted   int64
	kept      map[admin.PartitionID]int

	mu sync.Mutex
	// next has the offset to come in each of the reader's partitions, or unknown.
	next     map[admin.PartitionID]int64
	assigned bool
}

const unknown = -1

func (r *reader) alone() kgo.Opt {
	offsets := map[string]map[int32]kgo.Offset{}
	for id, span := range r.spans {
		if !r.Follow && span.Within() == span.End {
			continue
		}
		if offsets[id.Topic] == nil {
			offsets[id.Topic] = map[int32]kgo.Offset{}
		}
		offsets[id.Topic][id.Index], r.next[id] = kgo.NewOffset().At(span.Within()), span.Within()
	}
	r.assigned = true
	return kgo.ConsumePartitions(offsets)
}

func (r *reader) run(ctx context.Context, client *kgo.Client, emit func([]*kgo.Record) error) error {
	heard := time.Now()
	for ctx.Err() == nil && (r.Count == 0 || r.emitted < r.Count) && (r.Follow || !r.atEnd()) {
		poll, cancel := context.WithTimeout(ctx, lull)
		fetches := client.PollFetches(poll)
		cancel()
		r.budget.renew()
		wanted, taken := r.take(fetches.Records())
		if r.Group == "" && !r.Follow {
			client.PauseFetchPartitions(r.finished(fetches))
		}
		if err := emit(wanted); err != nil {
			return err
		}
		client.MarkCommitRecords(taken...)
		client.AllowRebalance()
		if err := failureIn(fetches); err != nil {
			return err
		}
		var err error
		if fetches.NumRecords() == 0 && !r.Follow && !errors.Is(fetches.Err(), errOverBudget) {
			err = r.skipHidden(ctx, client)
		}
		if err == nil {
			heard = time.Now()
		} else if time.Since(heard) > r.admin.Timeout() {
			return err
		}
	}
	return context.Cause(ctx)
}

func failureIn(fetches kgo.Fetches) error {
	for _, f := range fetches.Errors() {
		switch {
		case errors.Is(f.Err, context.DeadlineExceeded), errors.Is(f.Err, context.Canceled), errors.Is(f.Err, errOverBudget):
		case f.Topic == "":
			return f.Err
		default:
			return fmt.Errorf("partition %s-%d: %w", f.Topic, f.Partition, f.Err)
		}
	}
	return nil
}

// take returns the records to emit, and those with the markers among them.
func (r *reader) take(records []*kgo.Record) (wanted, taken []*kgo.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, record := range records {
		if r.Count > 0 && r.emitted == r.Count {
			break
		}
		id := admin.PartitionID{Topic: record.Topic, Index: record.Partition}
		if r.next[id] = record.Offset + 1; !r.Follow && record.Offset >= r.spans[id].End {
			continue
		}
		if taken = append(taken, record); record.Attrs.IsControl() || r.Keep != nil && !r.Keep(record) {
			continue
		}
		wanted, r.emitted = append(wanted, record), r.emitted+1
		if r.kept[id]++; r.kept[id] == r.Each {
			r.spans[id] = admin.Span{End: r.next[id]}
		}
	}
	return wanted, taken
}

// finished returns those of the fetched partitions that have reached their end.
func (r *reader) finished(fetches kgo.Fetches) map[string][]int32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	done := map[string][]int32{}
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if id := (admin.PartitionID{Topic: p.Topic, Index: p.Partition}); len(p.Records) > 0 && r.next[id] >= r.spans[id].End {
			done[p.Topic] = append(done[p.Topic], p.Partition)
		}
	})
	return done
}

// unfinished returns the offset to come in each partition that has not reached its end.
func (r *reader) unfinished() map[admin.PartitionID]int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	left := maps.Clone(r.next)
	maps.DeleteFunc(left, func(id admin.PartitionID, next int64) bool { return next >= r.spans[id].End })
	return left
}

func (r *reader) atEnd() bool {
	r.mu.Lock()
	assigned := r.assigned
	r.mu.Unlock()
	return assigned && len(r.unfinished()) == 0
}

func (r *reader) topics() []string {
	var names []string
	for _, p := range r.Partitions {
		names = append(names, p.Topic)
	}
	return slices.Compact(names)
}
