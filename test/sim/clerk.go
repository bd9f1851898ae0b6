package sim

import (
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/test/history"
)

// Part is one of the three things that a transfer writes. The first two are also the
// numbers of their partitions.
type Part int32

// Offset is that of the transfer's input, in the clerk's group.
const (
	Debit Part = iota
	Credit
	Offset
)

// Parts makes a whole transfer.
var Parts = []Part{Debit, Credit, Offset}

// Clerk is a consume-transform-produce application that does only as it is told.
type Clerk struct {
	ID string // its transactional id and its group
	V2 bool

	books *Books
	state clerkState
}

// clerkState is what a clerk's next transfer begins with.
type clerkState struct {
	producer  ids.Producer
	sequences [2]int32
	input     int64
}

// NewClerk returns a clerk that has yet to Init.
func (b *Books) NewClerk(id string, v2 bool) *Clerk {
	c := &Clerk{ID: id, V2: v2, books: b}
	b.update(func() { b.clerks = append(b.clerks, c) })
	return c
}

// Init starts afresh from the committed offset, and fences the transfer that is under way.
func (c *Clerk) Init(timeout time.Duration) error {
	const group, transaction = 0, 1
	for _, kind := range []int8{group, transaction} { // The first request for each creates its topic.
		find := &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: c.ID, CoordinatorType: kind}
		if _, err := request(c.books, find, func(r *kmsg.FindCoordinatorResponse) int16 { return r.ErrorCode }); err != nil {
			return err
		}
	}
	req := kmsg.NewPtrInitProducerIDRequest()
	req.Version, req.TransactionalID, req.TransactionTimeoutMillis = 4, &c.ID, int32(timeout.Milliseconds())
	resp, err := request(c.books, req, func(r *kmsg.InitProducerIDResponse) int16 { return r.ErrorCode })
	if err != nil {
		return err
	}
	input, err := c.consumed()
	c.books.update(func() { c.state = clerkState{producer: producer(resp.ProducerID, resp.ProducerEpoch), input: input} })
	return err
}

func producer(id int64, epoch int16) ids.Producer {
	return ids.Producer{ID: ids.ProducerID(id), Epoch: ids.ProducerEpoch(epoch)}
}

// Transfer is a transaction that moves money from one partition to the other. Its
// requests are fixed when it begins, so one that is made again is a late copy.
type Transfer struct {
	*Clerk
	began   clerkState
	number  int // its place in the history
	sent    [2]bool
	written [2]history.Entry
}

// Begin makes no request.
func (c *Clerk) Begin() (t *Transfer) {
	b := c.books
	b.update(func() {
		t = &Transfer{Clerk: c, began: c.state, number: len(b.begun)}
		b.begun = append(b.begun, history.Transaction{Owner: c.ID, Input: c.state.input, V2: c.V2, Outcome: history.Abandoned})
	})
	return t
}

func (t *Transfer) producer() (id int64, epoch int16) {
	return int64(t.began.producer.ID), int16(t.began.producer.Epoch)
}

// version picks a request's version, which is what chooses the protocol.
func (t *Transfer) version(firstOfV2 int16) int16 {
	if t.V2 {
		return firstOfV2
	}
	return firstOfV2 - 1
}

// Do adds and writes parts.
func (t *Transfer) Do(parts ...Part) error {
	for _, part := range parts {
		if err := t.Add(part); err != nil {
			return err
		}
		if err := t.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// Add tells the coordinator of a part, if the protocol leaves that to the producer.
func (t *Transfer) Add(part Part) (err error) {
	id, epoch := t.producer()
	switch {
	case t.V2:
	case part == Offset:
		_, err = request(t.books, &kmsg.AddOffsetsToTxnRequest{
			Version: 3, TransactionalID: t.ID, ProducerID: id, ProducerEpoch: epoch, Group: t.ID,
		}, func(r *kmsg.AddOffsetsToTxnResponse) int16 { return r.ErrorCode })
	default:
		_, err = request(t.books, &kmsg.AddPartitionsToTxnRequest{
			Version: 3, TransactionalID: t.ID, ProducerID: id, ProducerEpoch: epoch,
			Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: t.books.Topic, Partitions: []int32{int32(part)}}},
		}, func(r *kmsg.AddPartitionsToTxnResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode })
	}
	return err
}

// Write sends a part, whether it was added or not.
func (t *Transfer) Write(part Part) error {
	if part == Offset {
		return t.stageOffset()
	}
	b, amount := t.books, 1+t.number
	if part == Debit {
		amount = -amount
	}
	record := history.Record{Producer: history.Outsider, Key: fmt.Sprint(t.ID, "/", t.number), Value: strconv.Itoa(amount)}
	b.update(func() {
		if p, begun := &b.entries[part], &b.begun[t.number]; !t.sent[part] {
			t.sent[part] = true
			p.Sent, begun.Writes = append(p.Sent, record), append(begun.Writes, history.Write{Partition: b.name(part), Record: record})
		}
	})

	by, sequence := t.began.producer, t.began.sequences[part]
	records := batch.Build(
		batch.Header{ProducerID: by.ID, ProducerEpoch: by.Epoch, BaseSequence: sequence, Transactional: true},
		batch.Record{Timestamp: time.Now().UnixMilli(), Key: []byte(record.Key), Value: []byte(record.Value)},
	)
	resp, err := request(b, &kmsg.ProduceRequest{
		Version: t.version(12), TransactionID: &t.ID, Acks: -1, TimeoutMillis: int32(b.Patience.Milliseconds()),
		Topics: []kmsg.ProduceRequestTopic{{Topic: b.Topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: int32(part), Records: records}}}},
	}, func(r *kmsg.ProduceResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode })
	if err != nil {
		return err
	}
	b.update(func() {
		t.written[part] = history.Entry{Offset: resp.Topics[0].Partitions[0].BaseOffset, Record: record}
		if t.state.producer == by {
			t.state.sequences[part] = max(t.state.sequences[part], sequence+1)
		}
	})
	return nil
}

func (t *Transfer) stageOffset() error {
	partition := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	partition.Offset = t.began.input + 1
	req := kmsg.NewPtrTxnOffsetCommitRequest()
	req.Version, req.TransactionalID, req.Group = t.version(5), t.ID, t.ID
	req.ProducerID, req.ProducerEpoch = t.producer()
	req.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: t.books.Topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{partition}}}
	_, err := request(t.books, req, func(r *kmsg.TxnOffsetCommitResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode })
	return err
}

// End returns once the outcome is decided, which may be before any marker is written.
func (t *Transfer) End(commit bool) error {
	b := t.books
	var repeated bool
	b.update(func() {
		begun := &b.begun[t.number]
		if repeated = begun.Outcome == history.Committed || begun.Outcome == history.Aborted; commit && !repeated {
			begun.Outcome, begun.Fenced = history.InDoubt, t.state.producer != t.began.producer
		}
	})
	req := &kmsg.EndTxnRequest{Version: t.version(5), TransactionalID: t.ID, Commit: commit}
	req.ProducerID, req.ProducerEpoch = t.producer()
	resp, err := request(b, req, func(r *kmsg.EndTxnResponse) int16 { return r.ErrorCode })
	if err != nil || repeated {
		return err
	}
	b.update(func() {
		if t.V2 {
			t.state.producer, t.state.sequences = producer(resp.ProducerID, resp.ProducerEpoch), [2]int32{}
		}
		if b.begun[t.number].Outcome = history.Aborted; commit {
			b.begun[t.number].Outcome = history.Committed
			t.state.input++
			for part, e := range t.written {
				b.entries[part].Acknowledged = append(b.entries[part].Acknowledged, e)
			}
		}
	})
	return nil
}
