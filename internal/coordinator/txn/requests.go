package txn

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/ids"
)

// maxPatience bounds the setting. With commitWait it is within rpc.Patience.
const maxPatience = 3 * time.Second

// serve does a request's work, and sends its outcome. One that is patient first waits
// for a transaction that is being completed.
func serve[R any](m *machine, op *coordinator.Op, id string, patient bool, reply *coordinator.Reply[R], work func(*coordinator.Op) (R, error)) {
	answer := func(op *coordinator.Op) {
		if err := m.confirm(op); err != nil {
			reply.Fail(op, err)
		} else if value, err := work(op); err != nil {
			reply.Fail(op, err)
		} else {
			reply.Send(op, value)
		}
	}
	if patient {
		m.whenSettled(op, id, answer)
	} else {
		answer(op)
	}
}

// confirm has the replies of a node that may have been replaced wait for a write, which
// only the present coordinator can commit. From an old state it would take a commit for
// a repeated one, fence the rightful producer, or allow a write whose transaction is over.
func (m *machine) confirm(op *coordinator.Op) error {
	if m.inTouch() {
		return nil
	}
	defer op.Seal()
	return op.Write(coordinator.Record{Key: encodeKey("")}) // no id is empty
}

// whenSettled runs a request once the id has no transaction that is being completed,
// or else when patience runs out. That takes far less time than a client backs off
// for after CONCURRENT_TRANSACTIONS, which it would meet after every commit.
func (m *machine) whenSettled(op *coordinator.Op, id string, request func(*coordinator.Op)) {
	t, ok := m.transactions.Get(id)
	if !ok || !m.identity(id).state.decided() {
		request(op)
		return
	}
	if t.waiting = append(t.waiting, request); len(t.waiting) == 1 {
		op.After(timer("patience", id), min(m.settings.Patience, maxPatience), func(op *coordinator.Op) { t.release(op, id) })
	}
}

// release runs the requests that are waiting. Their records need not fit one batch.
func (t *transaction) release(op *coordinator.Op, id string) {
	op.Cancel(timer("patience", id))
	waiting := t.waiting
	t.waiting = nil
	for _, request := range waiting {
		op.Seal()
		request(op)
	}
}

func (m *machine) init(op *coordinator.Op, id string, timeoutMs int32, held ids.Producer, fresh ids.ProducerID) (ids.Producer, error) {
	next, err := m.initialized(op, id, timeoutMs, held, fresh)
	if err == nil {
		err = m.save(op, id, next, nil)
	}
	if err != nil {
		return ids.NoProducer, err
	}
	m.scheduleExpiry(op, m.settings.ExpiryInterval)
	return next.producer(), nil
}

// initialized returns the identity that an InitProducerId leads to. An ongoing
// transaction is aborted instead, and the client has to ask again.
func (m *machine) initialized(op *coordinator.Op, id string, timeoutMs int32, held ids.Producer, fresh ids.ProducerID) (identity, error) {
	i, nowMs := m.identity(id), op.Now().UnixMilli()
	if i == nil {
		return newIdentity(fresh, timeoutMs, nowMs)
	}
	if err := i.mayInit(held); err != nil {
		return identity{}, err
	}
	if i.state == Ongoing {
		return identity{}, cmp.Or[error](m.fence(op, id, fresh), kerr.ConcurrentTransactions)
	}
	return i.init(held, fresh, timeoutMs, nowMs)
}

// verify returns those of the partitions that the producer has not added.
func (m *machine) verify(id string, by ids.Producer, partitions []Partition) (missing []Partition, err error) {
	i := m.identity(id)
	if i == nil {
		return nil, kerr.InvalidProducerIDMapping
	}
	if err := i.mayAct(by); err != nil {
		return nil, err
	}
	return m.partitions(id).lacking(partitions), nil
}

func (m *machine) add(op *coordinator.Op, id string, by ids.Producer, partitions []Partition, v2 bool) error {
	i := m.identity(id)
	if i == nil {
		return kerr.InvalidProducerIDMapping
	}
	if err := i.mayAdd(by); err != nil {
		return err
	}
	missing := m.partitions(id).lacking(partitions)
	begins := i.state != Ongoing
	if !begins && len(missing) == 0 {
		return nil
	}
	if err := m.save(op, id, i.extended(v2, op.Now().UnixMilli()), m.partitions(id).with(missing)); err != nil {
		return err
	}
	if begins {
		m.scheduleTimeout(op, id)
	}
	return nil
}

// end returns the producer that may begin the next transaction.
func (m *machine) end(op *coordinator.Op, id string, by ids.Producer, commit, v2 bool, fresh ids.ProducerID) (ids.Producer, error) {
	i := m.identity(id)
	if i == nil {
		return ids.NoProducer, kerr.InvalidProducerIDMapping
	}
	mayEnd := i.mayEndV1
	if v2 {
		mayEnd = i.mayEndV2
	}
	repeated, err := mayEnd(by, commit)
	if err != nil || repeated {
		return i.producer(), err
	}
	next, err := i.decide(commit, v2, fresh, op.Now().UnixMilli())
	if err != nil {
		return ids.NoProducer, err
	}
	return next.successor(), m.prepare(op, id, next)
}
