package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/test/history"
)

// retryPause is the time between two attempts at a request.
const retryPause = 50 * time.Millisecond

// Sender makes a request once, in the version that it has.
type Sender func(kmsg.Request) (kmsg.Response, error)

// Request implements kmsg.Requestor.
func (s Sender) Request(_ context.Context, req kmsg.Request) (kmsg.Response, error) { return s(req) }

// Books is the history of transactions that a test takes a request at a time, on a topic
// of two partitions. A request may be left to another goroutine; Audit may not overlap any.
type Books struct {
	Topic   string
	TopicID [16]byte
	// Send has to find the leader or coordinator that a request is for.
	Send Sender
	// Patience is how long a request is repeated after errors that a client would retry.
	Patience time.Duration

	mu      sync.Mutex // guards what follows, and the clerks and their transfers
	entries [2]history.Partition
	begun   []history.Transaction
	clerks  []*Clerk
}

func (b *Books) name(partition Part) string { return fmt.Sprintf("%s[%d]", b.Topic, partition) }

func (b *Books) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

// persist repeats try as a client would. Any error but a broker's is the network's.
func (b *Books) persist(try func() error) error {
	for deadline := time.Now().Add(b.Patience); ; time.Sleep(retryPause) {
		err := try()
		refusal, refused := errors.AsType[*kerr.Error](err)
		if err == nil || refused && !refusal.Retriable && refusal != kerr.ConcurrentTransactions || time.Now().After(deadline) {
			return err
		}
	}
}

// request persists with req. code finds the error in its response.
func request[Response kmsg.Response](b *Books, req kmsg.Request, code func(Response) int16) (resp Response, err error) {
	err = b.persist(func() error {
		answer, err := b.Send(req)
		if err != nil {
			return err
		}
		resp = answer.(Response)
		return kerr.ErrorForCode(code(resp))
	})
	if err != nil {
		err = fmt.Errorf("%s: %w", kmsg.NameForKey(req.Key()), err)
	}
	return resp, err
}

// Consume has the books' one consumer read on, and reports which partitions have a
// transaction open.
func (b *Books) Consume() (open [2]bool, err error) {
	for _, partition := range []Part{Debit, Credit} {
		var next int64
		p := &b.entries[partition]
		b.update(func() {
			if p.Shown == nil {
				p.Shown = make([][]history.Entry, 1)
			} else if shown := p.Shown[0]; len(shown) > 0 {
				next = shown[len(shown)-1].Offset + 1
			}
		})
		var read history.Replica
		if err := b.persist(func() (err error) {
			read, err = history.Source{Requestor: b.Send}.Read(context.Background(), b.Topic, b.TopicID, int32(partition), next)
			return err
		}); err != nil {
			return open, fmt.Errorf("consume %s: %w", b.name(partition), err)
		}
		b.update(func() { p.Shown[0] = append(p.Shown[0], read.Entries...) })
		open[partition] = read.Unstable > 0
	}
	return open, nil
}

// States returns the state of each transactional id.
func (b *Books) States() (map[string]string, error) {
	resp, err := request(b, kmsg.NewPtrListTransactionsRequest(), func(r *kmsg.ListTransactionsResponse) int16 { return r.ErrorCode })
	if err != nil {
		return nil, err
	}
	states := map[string]string{}
	for _, t := range resp.TransactionStates {
		states[t.TransactionalID] = t.TransactionState
	}
	return states, nil
}

// Audit waits for every transaction to end and every replica to catch up, and returns
// what there is to judge.
func (b *Books) Audit(replicas ...history.Source) (h history.History, err error) {
	if err := b.persist(func() (err error) {
		if h.States, err = b.States(); err != nil {
			return err
		}
		return history.Check(history.History{States: h.States})
	}); err != nil {
		return h, err
	}
	h.Consumed = map[string]int64{}
	for _, c := range b.clerks {
		if h.Consumed[c.ID], err = c.consumed(); err != nil {
			return h, err
		}
	}
	if _, err := b.Consume(); err != nil {
		return h, err
	}
	for _, partition := range []Part{Debit, Credit} {
		p := b.entries[partition]
		p.Name, p.Transactional, p.Book = b.name(partition), true, b.Topic
		if err := b.persist(func() (err error) {
			p.Replicas, err = b.readReplicas(partition, replicas)
			return err
		}); err != nil {
			return h, err
		}
		h.Partitions = append(h.Partitions, p)
	}
	h.Transactions = slices.Clone(b.begun)
	return h, nil
}

func (b *Books) readReplicas(partition Part, sources []history.Source) (replicas []history.Replica, err error) {
	for _, source := range sources {
		replica, err := source.Read(context.Background(), b.Topic, b.TopicID, int32(partition), 0)
		if err != nil {
			return nil, fmt.Errorf("read %s from node %d: %w", b.name(partition), source.Node, err)
		}
		if replicas = append(replicas, replica); replica.Watermark != replicas[0].Watermark {
			return nil, fmt.Errorf("the watermarks of %s differ: %+v", b.name(partition), replicas)
		}
	}
	return replicas, nil
}

// consumed returns how many inputs the clerk's committed offset covers.
func (c *Clerk) consumed() (int64, error) {
	resp, err := request(c.books, &kmsg.OffsetFetchRequest{
		Version: 7, Group: c.ID, RequireStable: true,
		Topics: []kmsg.OffsetFetchRequestTopic{{Topic: c.books.Topic, Partitions: []int32{0}}},
	}, func(r *kmsg.OffsetFetchResponse) int16 {
		if r.ErrorCode != 0 {
			return r.ErrorCode
		}
		return r.Topics[0].Partitions[0].ErrorCode
	})
	if err != nil {
		return 0, fmt.Errorf("the offset of %s: %w", c.ID, err)
	}
	return max(resp.Topics[0].Partitions[0].Offset, 0), nil
}
