//go:build ecosystem

package ecosystem

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A position is the place of a record in the output topic.
type position struct {
	partition int32
	offset    int64
}

// A reader follows the output topic from its start, with read_committed.
type reader struct {
	mu      sync.Mutex
	records []*kgo.Record
	next    map[int32]int64 // by partition, past the last record or marker
	failure error
}

func (r *rig) read() *reader {
	r.t.Helper()
	// Markers are kept because only they tell how far the reader has come.
	consumer := r.client(kgo.ConsumeTopics(outputTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), kgo.FetchMaxWait(5*pollInterval))
	output := &reader{next: map[int32]int64{}}
	var running sync.WaitGroup
	running.Go(func() { output.run(r.t.Context(), consumer) })
	r.t.Cleanup(running.Wait)
	return output
}

func (o *reader) run(ctx context.Context, consumer *kgo.Client) {
	for {
		fetches := consumer.PollFetches(ctx)
		if ctx.Err() != nil {
			return
		}
		o.note(fetches)
	}
}

func (o *reader) note(fetches kgo.Fetches) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := fetches.Err(); err != nil && o.failure == nil {
		o.failure = fmt.Errorf("read the output: %w", err)
	}
	for record := range fetches.RecordsAll() {
		o.next[record.Partition] = record.Offset + 1
		if !record.Attrs.IsControl() {
			o.records = append(o.records, record)
		}
	}
}

func (o *reader) err() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.failure
}

// committed returns the records so far, which are in order within each partition.
func (o *reader) committed() []*kgo.Record {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clip(o.records)
}

// has returns nil once at least n records have been read.
func (o *reader) has(n int) error {
	if got := len(o.committed()); got < n {
		return fmt.Errorf("the output has %d records of %d", got, n)
	}
	return nil
}

// passed returns nil once the reader has either read or skipped the record at a position.
func (o *reader) passed(at position) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if next := o.next[at.partition]; next <= at.offset {
		return fmt.Errorf("partition %d has been read up to offset %d, and not past %d", at.partition, next, at.offset)
	}
	return nil
}

// reached returns nil once the reader is at the ends, which it cannot be while a transaction is open before them.
func (o *reader) reached(ends map[int32]kadm.ListedOffset) error {
	for partition, end := range ends {
		if err := o.passed(position{partition, end.Offset - 1}); err != nil {
			return err
		}
	}
	return nil
}

func (o *reader) saw(at position) bool {
	return slices.ContainsFunc(o.committed(), func(record *kgo.Record) bool {
		return position{record.Partition, record.Offset} == at
	})
}

// compare requires that each key has had exactly the values that want gives it, in that order.
func (o *reader) compare(want []result) error {
	wanted, got := map[string][]string{}, map[string][]string{}
	for _, result := range want {
		wanted[result.key] = append(wanted[result.key], result.value)
	}
	for _, record := range o.committed() {
		got[string(record.Key)] = append(got[string(record.Key)], string(record.Value))
	}
	if diff := cmp.Diff(wanted, got); diff != "" {
		return fmt.Errorf("the output is not what the input implies (-want +got):\n%.4000s", diff)
	}
	return nil
}
