package api

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/replica"
	"github.com/odradek-mq/odradek/internal/wire"
	"github.com/odradek-mq/odradek/internal/storage/producer"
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
// allocates nothing unless a partition fails.
func (s *Service) produce(r *Request, body []byte) (Reply, error) {
	p := s.newProduceReply(r)
	if err := p.req.Decode(r.Version, body); err != nil {
		p.recycle()
		return nil, err
	}
	p.appendAll(r)

	// These point into the frame.
	clear(p.req.Partitions)
	p.req.TransactionalID = ""

	if p.req.Acks == 0 {
		// Closing the connection is the only way to tell such a producer.
		defer p.recycle()
		return nil, p.firstFailure()
	}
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
	)
	for start, end := 0, 0; start < len(entries); start = end {
		first := entries[start]
		for end++; end < len(entries) && compareEntries(first, entries[end]) == 0; {
			end++
		}
		if start == 0 || first.Topic != echo {
			topic, echo, topicErr = findProduceTopic(r, image, first.Topic)
		}
		appended, err := notAppended(), cmp.Or(verdict, topicErr)
		if err == nil {
			appended, err = p.appendPartition(topic, entries[start:end])
		}
		p.add(echo, first.Index, appended, err)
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

// checkTransaction looks for transactional batches, before anything else. What
// it finds wrong on the way fails every partition of the request, as in Kafka.
func checkTransaction(r *Request, req *wire.ProduceRequest) error {
	var owner batch.Batch
	for _, entry := range req.Partitions {
		b, err := batch.First(entry.Records)
		switch {
		case err != nil && owner == nil:
			return err
		case b == nil || !b.Transactional():
		case owner == nil:
			if !req.HasTransactionalID || !r.Allowed(auth.Write, auth.TransactionalID.Named(req.TransactionalID)) {
				return kerr.TransactionalIDAuthorizationFailed
			}
			owner = b
		case b.ProducerID() != owner.ProducerID() || b.ProducerEpoch() != owner.ProducerEpoch():
			return reject.With(kerr.InvalidProducerIDMapping, "one request holds transactional batches of several producers")
		}
	}
	return nil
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

// appendPartition takes all of a request's entries for one partition. As in
// Kafka, the last well-framed one is appended, and an ill-framed one decides
// the answer even so.
func (p *produceReply) appendPartition(topic *metadata.Topic, entries []wire.ProducePartition) (replica.Appended, error) {
	index := entries[0].Index
	if index < 0 || index >= topic.NumPartitions() {
		return notAppended(), kerr.UnknownTopicOrPartition
	}
	var (
		records   []byte
		illFramed error
	)
	for _, entry := range entries {
		if err := batch.CheckFraming(entry.Records, p.version); err != nil {
			illFramed = err
		} else {
			records = entry.Records
		}
	}
	if records == nil {
		return notAppended(), illFramed
	}
	appended, err := p.appendBatch(topic, index, records)
	if illFramed != nil {
		return notAppended(), illFramed
	}
	return appended, err
}

func (p *produceReply) appendBatch(topic *metadata.Topic, index int32, records []byte) (replica.Appended, error) {
	b := batch.Batch(records)
	switch acks := p.req.Acks; {
	case len(b) >= batch.HeaderSize && b.Transactional() && b.ProducerID() > ids.NoProducerID:
		return notAppended(), noSuchTransaction(p.req.TransactionalID)
	case acks < -1 || acks > 1:
		return notAppended(), kerr.InvalidRequiredAcks
	case metadata.IsInternal(topic.Name):
		return notAppended(), reject.With(kerr.InvalidTopicException, "topic %q is written only by the broker", topic.Name)
	}
	partition, err := p.service.Replicas.PartitionByID(topic.ID, index)
	if errors.Is(err, kerr.UnknownTopicID) && !wire.UsesTopicIDs(p.version) {
		err = kerr.UnknownTopicOrPartition // it was deleted just now
	}
	if err != nil {
		return notAppended(), err
	}
	return partition.Append(records, p.req.Acks, &p.allowance, producer.Guard{})
}

// noSuchTransaction is what a coordinator says, at every version of Produce,
// about a transactional id that it has never given a producer id.
func noSuchTransaction(transactionalID string) error {
	if transactionalID == "" {
		return reject.With(kerr.InvalidRequest, "a transactional id cannot be empty")
	}
	return reject.With(kerr.InvalidProducerIDMapping,
		"transactional id %.200q has no producer: this broker does not support transactions", transactionalID)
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
