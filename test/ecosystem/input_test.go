//go:build ecosystem

package ecosystem

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// feedInterval puts records in every transaction, and leaves the machine to the application.
	feedInterval = 10 * time.Millisecond

	depositPartitions = 3
	// An account's deposits all go to one partition, so that its balances have one right order.
	accounts = 8 * depositPartitions
)

// A result is the key and value of a record of the output.
type result struct{ key, value string }

// A feedFunc gives the application its nth record, and returns the one result that must come of it.
type feedFunc func(ctx context.Context, n int) (result, error)

// A feeder keeps input coming, so that the application has work whenever a fault strikes.
type feeder struct {
	stopping atomic.Bool

	mu      sync.Mutex
	results []result
	stopped bool
	failure error
}

// feed starts the input.
func (r *rig) feed(next feedFunc) {
	f := new(feeder)
	r.input = f
	var running sync.WaitGroup
	running.Go(func() { f.run(r.t.Context(), next) })
	r.t.Cleanup(running.Wait)
}

// feedDeposits starts an input of deposits, as "account amount". Each implies the account's new balance.
func (r *rig) feedDeposits() {
	r.t.Helper()
	r.createTopic(inputTopic, depositPartitions)
	producer := r.client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1))
	// A record in flight outlasts its context, but not its client.
	context.AfterFunc(r.t.Context(), producer.Close)
	balances := map[string]int{}
	r.feed(func(ctx context.Context, n int) (result, error) {
		account, amount := fmt.Sprint("account-", n%accounts), n+1
		balances[account] += amount
		deposit := &kgo.Record{Topic: inputTopic, Partition: int32(n % depositPartitions), Value: fmt.Appendf(nil, "%s %d", account, amount)}
		return result{account, fmt.Sprint(balances[account])}, producer.ProduceSync(ctx, deposit).FirstErr()
	})
}

func (f *feeder) run(ctx context.Context, next feedFunc) {
	var err error
	for n := 0; ctx.Err() == nil && !f.stopping.Load(); n++ {
		var implied result
		if implied, err = next(ctx, n); err != nil {
			err = fmt.Errorf("feed record %d: %w", n, err)
			break
		}
		f.mu.Lock()
		f.results = append(f.results, implied)
		f.mu.Unlock()
		time.Sleep(feedInterval)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopped, f.failure = true, err
}

// stop asks for the end of the input, and returns nil once its last record is in.
func (f *feeder) stop() error {
	f.stopping.Store(true)
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.stopped {
		return errors.New("a record is still on its way in")
	}
	return nil
}

func (f *feeder) count() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.results)
}

// implied returns the output that must come of the input so far.
func (f *feeder) implied() []result {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.results)
}

func (f *feeder) err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.failure
}
