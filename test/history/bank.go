package history

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The bank's topics are its two books. Each has the layout of Options.Topic.
const (
	// Transfers has a debit and a credit for each order.
	Transfers = "transfers"
	// Balances is compacted, and has what each account holds after an order.
	Balances = "balances"
)

const (
	tellers = 3

	// lookEvery is how many of the producers' intervals pass between looks at the last stable offsets.
	lookEvery = 3
	// endPatience is how long past its time-out a healthy cluster may take to end a transaction.
	// It is far less than a leader waits before it ends one that no coordinator knows of.
	endPatience = 15 * time.Second
)

// BankOptions describe the transactions of a workload, which needs two partitions or more.
type BankOptions struct {
	Seed    uint64        // fixes how each teller means to end its transactions
	Timeout time.Duration // of a teller's transaction
	// Racks has the rack of each read_committed consumer, or "" for one that stays with the leaders.
	Racks []string
	// The settings of each topic. Balances is compacted in any case.
	TransfersConfigs, BalancesConfigs map[string]string
}

// bank is the part of a workload that moves money between accounts in transactions.
type bank struct {
	*Workload
	BankOptions
	transfers, balances topic
	setbacks            [tellers]error // each teller's latest, under the Workload's lock
}

func tellerName(id int) string { return fmt.Sprint("teller-", id) }

// openBank creates the books, and sets the tellers and consumers to work.
func openBank(ctx context.Context, w *Workload) (_ part, err error) {
	b := &bank{Workload: w, BankOptions: *w.opts.Bank}
	createBook := func(name string, configs map[string]string) (topic, error) {
		return w.createTopic(ctx, name, configs, Partition{Transactional: true, Book: name}, len(b.Racks))
	}
	if b.transfers, err = createBook(Transfers, b.TransfersConfigs); err != nil {
		return nil, err
	}
	compacted := map[string]string{"cleanup.policy": "compact"}
	maps.Copy(compacted, b.BalancesConfigs)
	if b.balances, err = createBook(Balances, compacted); err != nil {
		return nil, err
	}

	for i, rack := range b.Racks {
		client, err := w.newClient(append(w.consumerOptions(Transfers, Balances), kgo.Rack(rack), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)
		if err != nil {
			return nil, err
		}
		w.consumers.start(func(ctx context.Context) { w.consume(ctx, i, client) })
	}
	watcher, err := w.newClient(kgo.RequestRetries(0))
	if err != nil {
		return nil, err
	}
	w.senders.start(func(ctx context.Context) {
		for pause(ctx, lookEvery*w.opts.Interval) {
			_ = b.readStableOffsets(ctx, watcher) // Faults may well fail it.
		}
	})
	for id := range tellers {
		t := &teller{bank: b, id: id, rand: rand.New(rand.NewPCG(b.Seed, uint64(id)))}
		w.senders.start(t.work)
	}
	return b, nil
}

func (b *bank) watch() (stuck func() []string) {
	begun := len(b.history.Transactions)
	return func() (idle []string) {
		for id := range tellers {
			name := tellerName(id)
			if !slices.ContainsFunc(b.history.Transactions[begun:], func(t Transaction) bool { return t.Owner == name && t.Outcome == Committed }) {
				idle = append(idle, fmt.Sprintf("%s (last error: %v)", name, b.setbacks[id]))
			}
		}
		return idle
	}
}

// readStableOffsets records what each leader that answers has to say.
func (b *bank) readStableOffsets(ctx context.Context, client *kgo.Client) error {
	listed, err := kadm.NewClient(client).ListCommittedOffsets(ctx, Transfers, Balances)
	b.record(func(h *History) {
		listed.Each(func(o kadm.ListedOffset) {
			if o.Err == nil {
				i := b.index(o.Topic, o.Partition)
				h.Partitions[i].Stable = append(h.Partitions[i].Stable, Stable{o.LeaderEpoch, o.Offset})
				b.progress[i].end = max(b.progress[i].end, o.Offset)
			}
		})
	})
	return errors.Join(err, listed.Error())
}

// audit records the final state, once what the tellers left open has ended or should have.
func (b *bank) audit(ctx context.Context) error {
	return persistUntil(ctx, time.Now().Add(b.Timeout+endPatience), func(ctx context.Context) error {
		// In this order, each finds all that the one before it has found to be over.
		err := errors.Join(
			b.readStates(ctx), b.readConsumed(ctx), b.readStableOffsets(ctx, b.admin),
			b.readReplicas(ctx, b.transfers), b.readReplicas(ctx, b.balances),
		)
		b.record(func(h *History) {
			for _, p := range h.Partitions {
				err = errors.Join(err, nothingLeftOpen(p, nil))
			}
		})
		return err
	})
}

func (b *bank) readStates(ctx context.Context) error {
	listed, err := kadm.NewClient(b.admin).ListTransactions(ctx, nil, nil)
	if err != nil {
		return fmt.Errorf("list the transactions: %w", err)
	}
	states := map[string]string{}
	for id, t := range listed {
		states[id] = t.State
	}
	b.record(func(h *History) { h.States = states })
	return allEnded(states)
}

func (b *bank) readConsumed(ctx context.Context) error {
	consumed := map[string]int64{}
	for id := range tellers {
		next, err := b.nextOrder(ctx, tellerName(id))
		if err != nil {
			return err
		}
		consumed[tellerName(id)] = next
	}
	b.record(func(h *History) { h.Consumed = consumed })
	return nil
}

// nextOrder returns a teller's committed offset. A coordinator that was replaced may
// answer with an old one, so it has to commit something first, as for a member that joins.
func (b *bank) nextOrder(ctx context.Context, group string) (int64, error) {
	coordinator, err := findCoordinator(ctx, b.admin, group)
	if err != nil {
		return 0, err
	}
	const sparePartition = 1
	resp, err := b.offsetCommit(group, 0, sparePartition).RequestWith(ctx, coordinator)
	if err == nil {
		err = kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
	}
	if err != nil {
		return 0, fmt.Errorf("commit an offset of group %q: %w", group, err)
	}
	fetched, err := b.fetchOffset(ctx, coordinator, group)
	return max(fetched.Offset, 0), err
}
