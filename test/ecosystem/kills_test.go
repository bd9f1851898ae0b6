//go:build ecosystem

package ecosystem

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
)

// maxKills bounds the kills that it may take to leave a transaction unfinished.
const maxKills = 5

// A transaction is one that has written to a partition of the output, and has not begun to end.
type transaction struct {
	id                  string
	first               position
	leader, coordinator int32
}

// openTransactions returns the transactions that both a leader and a coordinator call open, or an error if there is none.
func (r *rig) openTransactions(ctx context.Context) ([]transaction, error) {
	// In the other order, a leader could tell of one transaction and the coordinator of the next.
	ongoing, err := r.admin.ListTransactions(ctx, nil, []string{"Ongoing"})
	if err != nil {
		return nil, err
	}
	producers, err := r.admin.DescribeProducers(ctx, kadm.TopicsSet{outputTopic: nil})
	if err != nil {
		return nil, err
	}
	var open []transaction
	for _, producer := range producers.SortedProducers() {
		for _, txn := range ongoing {
			if txn.ProducerID == producer.ProducerID && producer.CurrentTxnStartOffset >= 0 {
				first := position{producer.Partition, producer.CurrentTxnStartOffset}
				open = append(open, transaction{txn.TxnID, first, producer.Leader, txn.Coordinator})
			}
		}
	}
	if len(open) == 0 {
		return nil, errors.New("no transaction is open on the output")
	}
	return open, nil
}

// freezeInTransaction pauses the application at a moment when it has transactions open, so
// that they still are when a fault strikes, however slow the test is.
func (r *rig) freezeInTransaction() (open []transaction) {
	r.t.Helper()
	r.awaitWhole()
	r.await("an open transaction", func(ctx context.Context) (err error) {
		r.must(r.app.Pause())
		if open, err = r.openTransactions(ctx); err != nil {
			r.must(r.app.Resume())
		}
		return err
	})
	return open
}

// committed waits for a transaction to end, and reports whether its records can be read.
func (r *rig) committed(txn transaction) bool {
	r.t.Helper()
	r.await("the end of transaction "+txn.id, func(context.Context) error { return r.output.passed(txn.first) })
	return r.output.saw(txn.first)
}

func (r *rig) aborted(txn transaction) bool {
	r.t.Helper()
	return !r.committed(txn)
}

// killApplication kills the application in a transaction, deletes the directories that are
// to be lost with it, and starts it again. The proof of a hit is a record in the log that
// read_committed skips. A commit that was already on its way makes the kill a miss, and
// then there is another.
func (r *rig) killApplication(lost ...string) {
	r.t.Helper()
	event := "killing the application"
	if len(lost) > 0 {
		event += " and losing its state"
	}
	for range maxKills {
		open := r.freezeInTransaction()
		r.app.Kill()
		for _, dir := range lost {
			_, err := os.Stat(dir)
			r.must(errors.Join(err, os.RemoveAll(dir)))
		}
		r.startApplication()
		r.awaitProgress(event)
		if slices.ContainsFunc(open, r.aborted) {
			return
		}
	}
	r.t.Fatalf("after each of %d kills, read_committed returned the records of every transaction that was open", maxKills)
}

// killBrokers kills each broker that a transaction needs, and then all at once.
func (r *rig) killBrokers() {
	r.t.Helper()
	r.killBroker("the transaction's coordinator", func(txn transaction) int32 { return txn.coordinator })
	r.killBroker("the leader of its partition", func(txn transaction) int32 { return txn.leader })
	r.killBroker("the group's coordinator", func(transaction) int32 { return r.groupCoordinator() })

	r.freezeInTransaction()
	r.cluster.Kill()
	r.must(r.app.Resume())
	r.must(r.cluster.Start(r.ctx()))
	r.awaitProgress("killing all brokers and starting them")
}

// killBroker kills a node in the middle of a transaction. The application must go on without it.
func (r *rig) killBroker(role string, choose func(transaction) int32) {
	r.t.Helper()
	node := r.cluster.Node(choose(r.freezeInTransaction()[0]))
	node.Kill()
	r.must(r.app.Resume())
	r.awaitProgress(fmt.Sprintf("killing node %d, %s", node.ID, role))
	r.must(node.Start(r.ctx()))
}

func (r *rig) groupCoordinator() int32 {
	r.t.Helper()
	var found kadm.FindCoordinatorResponse
	r.await("the group's coordinator", func(ctx context.Context) error {
		found = r.admin.FindGroupCoordinators(ctx, group)[group]
		return found.Err
	})
	return found.NodeID
}
