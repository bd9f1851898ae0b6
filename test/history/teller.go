package history

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// An account serves for a few times accountLife orders and never again, so that whatever
// compaction does to it is still there to be seen at the end.
const accountLife = 4

// vanishedTimeout is that of a transaction which no successor will end. It is short, since
// consumers and the teller's next start wait for it even in a healthy cluster.
const vanishedTimeout = time.Second

// order returns a teller's n-th input. It is computed and not read from a topic: only its
// offset matters here.
func order(n int64) (from, to int64, amount int) {
	from = n/accountLife + n%3
	return from, from + 1, 1 + int(n)
}

// balance returns what an account holds once the orders up to n are carried out.
func balance(account, n int64) (held int) {
	for i := range n + 1 {
		switch from, to, amount := order(i); account {
		case from:
			held -= amount
		case to:
			held += amount
		}
	}
	return held
}

// teller is a consume-transform-produce application that carries out one order in each
// transaction, on accounts of its own. After any error it starts afresh, from its
// committed offset. Its transactional id and its group have its name.
//
// A transaction that is not meant to commit repeats an old order. If any of it takes
// effect, money is made, a final balance is displaced or the offset goes back.
type teller struct {
	*bank
	id   int
	rand *rand.Rand

	session *session // nil before a start
	next    int64    // order
	others  sync.WaitGroup
}

func (t *teller) work(ctx context.Context) {
	// Each teller begins with one of each, so that the shortest run has them all.
	turns := []func(context.Context) error{t.abort, t.fence, t.vanish}
	const commitsPerTurn = 4
	for i := 0; pause(ctx, t.opts.Interval+time.Duration(t.rand.Int64N(int64(2*t.opts.Interval)))); {
		turn := t.commit
		if t.session == nil {
			turn = t.restart
		} else if i++; i <= len(turns) {
			turn = turns[i-1]
		} else if j := t.rand.IntN(commitsPerTurn * (len(turns) + 1)); j <= len(turns) {
			turn = turns[j%len(turns)]
		}
		err := turn(ctx)
		if err != nil {
			t.record(func(*History) { t.setbacks[t.id] = err })
		}
		if t.session != nil && (err != nil || t.session.isUnsafe()) {
			t.session.Close()
			t.session = nil
		}
	}
	if t.session != nil {
		t.session.Close()
	}
	t.others.Wait()
}

// pickV2 keeps a teller to each protocol. The others change from one start to the next.
func (t *teller) pickV2() bool { return t.id == 0 || (t.id > 1 && t.rand.IntN(2) == 0) }

func (t *teller) restart(ctx context.Context) (err error) {
	if t.session, err = t.openSession(ctx, tellerName(t.id), t.pickV2(), t.Timeout); err != nil {
		return err
	}
	return persist(ctx, func(ctx context.Context) (err error) {
		t.next, err = t.nextOrder(ctx, tellerName(t.id))
		return err
	})
}

func (t *teller) commit(ctx context.Context) error {
	a := t.begin(t.session, t.next)
	if err := a.write(ctx); err != nil {
		return err
	}
	t.next++
	return a.commit(ctx)
}

func (t *teller) abort(ctx context.Context) error {
	a := t.begin(t.session, t.next/2)
	if err := a.write(ctx); err != nil {
		return err
	}
	return a.abort(ctx)
}

// fence starts a successor in mid-transaction. The zombie goes on beside it.
func (t *teller) fence(ctx context.Context) error {
	zombie := t.session
	a := t.begin(zombie, t.next/2)
	// Either only its commit comes too late, or a write to partitions that are new to it as well.
	early, late := a.write, func(context.Context) error { return nil }
	if t.rand.IntN(2) == 0 {
		early, late = a.writeTransfer, a.writeRest
	}
	if err := early(ctx); err != nil {
		return err
	}
	if err := t.restart(ctx); err != nil {
		zombie.Close()
		return err
	}
	a.update(func(t *Transaction) { t.Fenced = true })
	delay := time.Duration(t.rand.Int64N(int64(3 * t.opts.Interval)))
	t.others.Go(func() {
		defer zombie.Close()
		if pause(ctx, delay) && late(ctx) == nil {
			_ = a.commit(ctx) // The checker has the outcome.
		}
	})
	return nil
}

// vanish leaves a transaction open under an id that nobody will use again.
func (t *teller) vanish(ctx context.Context) error {
	id, v2, input := fmt.Sprintf("%s-%x", tellerName(t.id), t.rand.Uint32()), t.pickV2(), t.next/2
	t.others.Go(func() {
		if s, err := t.openSession(ctx, id, v2, vanishedTimeout); err == nil {
			defer s.Close()
			_ = t.begin(s, input).write(ctx) // However far it gets, the cluster has to clean up.
		}
	})
	return nil
}

// attempt is a transaction under way.
type attempt struct {
	*teller
	in     *session
	number int // its place in the history
	input  int64
	// A debit and a credit, and then the two balances.
	records []*kgo.Record
}

func (t *teller) begin(in *session, input int64) *attempt {
	a := &attempt{teller: t, in: in, input: input}
	from, to, amount := order(input)
	t.record(func(h *History) {
		begun := Transaction{Owner: tellerName(t.id), Input: input, V2: in.v2, Outcome: Abandoned}
		post := func(book string, account int64, amount int) {
			partition := int32((account + int64(t.id)) % int64(t.opts.Partitions))
			p := &h.Partitions[t.index(book, partition)]
			r := Record{Producer: t.id, Serial: len(p.Sent) + 1, Key: fmt.Sprint(t.id, "/", account), Value: strconv.Itoa(amount)}
			p.Sent, begun.Writes = append(p.Sent, r), append(begun.Writes, Write{p.Name, r})
			a.records = append(a.records, encode(r, book, partition))
		}
		post(Transfers, from, -amount)
		post(Transfers, to, amount)
		post(Balances, from, balance(from, input))
		post(Balances, to, balance(to, input))
		a.number, h.Transactions = len(h.Transactions), append(h.Transactions, begun)
	})
	return a
}

func (a *attempt) update(change func(*Transaction)) {
	a.record(func(h *History) { change(&h.Transactions[a.number]) })
}

func (a *attempt) write(ctx context.Context) error {
	if err := a.writeTransfer(ctx); err != nil {
		return err
	}
	return a.writeRest(ctx)
}

func (a *attempt) writeTransfer(ctx context.Context) error {
	if err := a.in.BeginTransaction(); err != nil {
		return err
	}
	return a.in.produce(ctx, a.records[:2])
}

func (a *attempt) writeRest(ctx context.Context) error {
	if err := a.in.produce(ctx, a.records[2:]); err != nil {
		return err
	}
	return a.in.stageOffset(ctx, tellerName(a.id), a.topics[0], a.input+1)
}

func (a *attempt) abort(ctx context.Context) error {
	err := a.in.EndTransaction(ctx, kgo.TryAbort)
	if err == nil {
		a.update(func(t *Transaction) { t.Outcome = Aborted })
	}
	return err
}

func (a *attempt) commit(ctx context.Context) error {
	a.update(func(t *Transaction) { t.Outcome = InDoubt })
	if err := a.in.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return err
	}
	a.update(func(t *Transaction) {
		t.Outcome = Committed
		for _, r := range a.records {
			a.acknowledge(a.index(r.Topic, r.Partition), decode(r))
		}
	})
	return nil
}
