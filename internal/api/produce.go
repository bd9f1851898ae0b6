package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/replica"
	"github.com/odradek-mq/odradek/internal/storage/producer"
	"github.com/odradek-mq/odradek/internal/wire"
)

func produceHandler() handler {
	const minEntry = 6 // bytes of a frame for one partition
	return handler{
		serve:     (*Service).produce,
		overhead:  func(size int) int { return min(size/minEntry, wire.MaxProducePartitions) * produceEntrySize },
		runsAhead: true,
	}
}

// produce appends, and leaves the wait for the commit to the Reply. It
// allocates nothing unless a partition fails or a transaction opens.
func (s *Service) produce(r *Request, body []byte) (Reply, error) {
	p := s.newProduceReply(r)
	if err := p.req.Decode(r.Version, body); err != nil {
		p.recycle()
		return nil, err
	}
	p.appendAll(r)

	// These point into the frame.
	clear(p.req.Partitions)
	p.writes = emptied(p.writes)
	p.req.TransactionalID = ""

	r.holdBack(r.meter.Produced(r.size))
	if p.req.Acks == 0 {
		r.waiveTime() // as in Kafka
		// Closing the connection is the only way to tell such a producer.
		defer p.recycle()
		p.answered(p.firstError)
		return nil, p.firstFailure()
	}
	r.chargeTime()
	p.resp.ThrottleMillis = r.throttleMillis()
	if !p.Ready() {
		timeout := time.Duration(p.req.TimeoutMillis) * time.Millisecond
		p.deadline = time.Now().Add(min(timeout, s.longestWait()))
	}
	return p, nil
}

// appendAll gives each distinct partition of the request a result.
func (p *produceReply) appendAll(r *Request) {
	entries := p.req.Partitions
	verdict := checkTransaction(r, &p.req)
	slices.SortStableFunc(entries, compareEntries)

	image := p.service.Member.Image()
	var (
		topic    *metadata.Topic
		echo     wire.Topic // a copy that does not point into the frame
		topicErr error
		openings []write
	)
	for start, end := 0, 0; start < len(entries); start = end {
		first := entries[start]
		for end++; end < len(entries) && compareEntries(first, entries[end]) == 0; {
			end++
		}
		if start == 0 || first.Topic != echo {
			topic, echo, topicErr = findProduceTopic(r, image, first.Topic)
		}
		w, opens, err := write{topic: topic, index: first.Index, at: p.add(echo, first.Index)}, false, cmp.Or(verdict, topicErr)
		if err == nil {
			err = w.choose(entries[start:end], p.version)
		}
		if err == nil {
			opens, err = p.opensTransaction(&w)
		}
		switch {
		case err != nil:
			p.settle(&w, notAppended(), err)
		case opens:
			openings = append(openings, w)
		default:
			p.writes = append(p.writes, w)
		}
	}
	p.appendWrites(r)
	if len(openings) > 0 {
		p.appendOpenings(r, openings)
	}
}

func compareEntries(a, b wire.ProducePartition) int {
	if a.Topic == b.Topic {
		return cmp.Compare(a.Index, b.Index)
	}
	return cmp.Or(strings.Compare(a.Topic.Name, b.Topic.Name), bytes.Compare(a.Topic.ID[:], b.Topic.ID[:]))
}

func notAppended() replica.Appended {
	return replica.Appended{BaseOffset: ids.NoOffset, LogStart: ids.NoOffset, LogAppendTime: ids.NoTimestamp}
}

// findProduceTopic returns the topic, and how to refer to it in the response.
func findProduceTopic(r *Request, image *metadata.Image, asked wire.Topic) (*metadata.Topic, wire.Topic, error) {
	if wire.UsesTopicIDs(r.Version) {
		topic := image.TopicByID(asked.ID)
		if topic == nil {
			return nil, asked, kerr.UnknownTopicID
		}
		return topic, asked, r.Authorize(topic.Name)
	}
	topic := image.Topic(asked.Name)
	if topic == nil {
		name := strings.Clone(asked.Name)
		return nil, wire.Topic{Name: name}, cmp.Or[error](r.Authorize(name), kerr.UnknownTopicOrPartition)
	}
	return topic, wire.Topic{Name: topic.Name}, r.Authorize(topic.Name)
}

// write is what a request holds for one partition.
type write struct {
	topic     *metadata.Topic
	index     int32
	at        int // in resp.Partitions
	records   []byte
	illFramed error // of an entry that was passed over
	guard     producer.Guard
}

// choose takes all of a request's entries for w's partition. As in Kafka, the last
// well-framed one is appended, and an ill-framed one decides the answer even so.
func (w *write) choose(entries []wire.ProducePartition, version int16) error {
	if w.index < 0 || w.index >= w.topic.NumPartitions() {
		return kerr.UnknownTopicOrPartition
	}
	for _, entry := range entries {
		if err := batch.CheckFraming(entry.Records, version); err != nil {
			w.illFramed = err
		} else {
			w.records = entry.Records
		}
	}
	if w.records == nil {
		return w.illFramed
	}
	return nil
}

// append may be called for several writes at once.
func (p *produceReply) append(w *write) {
	appended, err := p.appendBatch(w)
	p.settle(w, appended, err)
}

func (p *produceReply) appendBatch(w *write) (replica.Appended, error) {
	switch acks := p.req.Acks; {
	case acks < -1 || acks > 1:
		return notAppended(), kerr.InvalidRequiredAcks
	case metadata.IsInternal(w.topic.Name):
		return notAppended(), reject.With(kerr.InvalidTopicException, "topic %q is written only by the broker", w.topic.Name)
	}
	partition, err := p.partition(w)
	if err != nil {
		return notAppended(), err
	}
	appended, err := partition.Append(w.records, p.req.Acks, &p.allowance, w.guard)
	switch {
	case err == nil:
		p.service.Traffic.Written(w.topic.Name, len(w.records), batch.Batch(w.records).Count())
	case errors.Is(err, kerr.OutOfOrderSequenceNumber) && partition.MayBeDeposed() && !p.stillLeads(partition):
		return notAppended(), kerr.NotLeaderForPartition
	}
	return appended, err
}

func (p *produceReply) stillLeads(partition *replica.Partition) bool {
	if !p.catchUp.succeeds(context.Background(), p.service.Member) {
		return false
	}
	leader, _ := partition.Leader()
	return leader == p.service.Settings.NodeID
}

func (p *produceReply) partition(w *write) (*replica.Partition, error) {
	partition, err := p.service.Replicas.PartitionByID(w.topic.ID, w.index)
	if errors.Is(err, kerr.UnknownTopicID) && !wire.UsesTopicIDs(p.version) {
		err = kerr.UnknownTopicOrPartition // it was deleted just now
	}
	return partition, err
}

// firstFailure describes the first partition that has an error, if any has.
func (p *produceReply) firstFailure() error {
	for _, result := range p.resp.Partitions {
		if result.ErrorCode != 0 {
			topic := result.Topic.Name
			if wire.UsesTopicIDs(p.version) {
				topic = result.Topic.ID.String()
			}
			return fmt.Errorf("a write with acks=0 to partition %d of topic %.249q failed with %s",
				result.Index, topic, kerr.TypedErrorForCode(result.ErrorCode).Message)
		}
	}
	return nil
}
