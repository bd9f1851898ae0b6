package txn

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// env is what a machine needs of the world. The functions that take a context
// block, and so are called only in effects.
type env struct {
	settings *config.Transactions
	logger   *slog.Logger

	// v2 reports whether the cluster's transaction.version is 2.
	v2 func() bool
	// inTouch is false while the node has reason to think that it was fenced without knowing.
	inTouch       func() bool
	newProducerID func(context.Context) (ids.ProducerID, error)
	// writeMarkers returns the partitions that have to be tried again, and a reason.
	writeMarkers func(context.Context, producer.Ending, []Partition) ([]Partition, error)
}

// machine is the state of one shard.
type machine struct {
	*env
	identities coordinator.Map[string, *identity]
	// transactions has exactly the ids whose state is unfinished.
	transactions coordinator.Map[string, *transaction]
}

// transaction is what an identity has besides while its state is unfinished.
type transaction struct {
	// partitions are all that were added, less those known to have their marker.
	partitions partitionSet
	// waiting are requests that came after the decision, to be judged when it is complete.
	waiting []func(*coordinator.Op)
	warned  bool // that it is slow to complete
}

// timer names one of an id's timers. They share an owner, which spares each a map.
func timer(kind, id string) coordinator.TimerKey { return coordinator.TimerKey{Kind: kind, Name: id} }

// Replay implements coordinator.Machine.
func (m *machine) Replay(r coordinator.Record) error {
	id, err := decodeKey(r.Key)
	if err != nil {
		return err
	}
	if r.Value == nil {
		m.identities.Delete(id)
		m.transactions.Delete(id)
		return nil
	}
	i, partitions, err := decodeValue(r.Value)
	if err != nil {
		return fmt.Errorf("transactional id %.200q: %w", id, err)
	}
	m.put(id, i, partitions)
	return nil
}

// Resume implements coordinator.Machine.
func (m *machine) Resume(op *coordinator.Op) {
	for id := range m.transactions.All() {
		if m.identity(id).state == Ongoing {
			m.scheduleTimeout(op, id)
		} else {
			m.takeOver(op, id, 0)
		}
	}
	// At once, or a shard that moves often would never get to it.
	m.scheduleExpiry(op, 0)
}

// identity returns nil for an unknown id.
func (m *machine) identity(id string) *identity {
	i, _ := m.identities.Get(id)
	return i
}

func (m *machine) partitions(id string) partitionSet {
	if t, ok := m.transactions.Get(id); ok {
		return t.partitions
	}
	return nil
}

// save writes an id's next state, and puts it in force.
func (m *machine) save(op *coordinator.Op, id string, next identity, partitions partitionSet) error {
	r := coordinator.Record{Key: encodeKey(id), Value: encodeValue(next, partitions)}
	// A transaction that could begin but not end would hang.
	if size := len(r.Key) + len(r.Value) + maxGrowth; next.state == Ongoing && size > op.MaxBatchBytes() {
		return reject.With(kerr.UnknownServerError, "a transaction of %d partitions takes %d bytes in %s, whose max.message.bytes is %d",
			len(partitions), size, Topic, op.MaxBatchBytes())
	}
	if err := op.Write(r); err != nil {
		return err
	}
	m.put(id, next, partitions)
	return nil
}

// put is the one way in for a state, live or replayed.
func (m *machine) put(id string, next identity, partitions partitionSet) {
	if i := m.identity(id); i != nil {
		*i = next
	} else {
		m.identities.Set(id, new(next))
	}
	switch t, ok := m.transactions.Get(id); {
	case !next.state.unfinished():
		m.transactions.Delete(id)
	case ok:
		t.partitions = partitions
	default:
		m.transactions.Set(id, &transaction{partitions: partitions})
	}
}
