package controller

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// MaxNamedPartitions bounds the partitions that one request may elect leaders
// for or move, and with them the size of an entry.
const MaxNamedPartitions = 50_000

// PartitionID is a partition as nodes name it to each other.
type PartitionID struct {
	Topic ids.TopicID
	Index int32
}

// NamedPartition is a partition as a client names it.
type NamedPartition struct {
	Topic string
	Index int32
}

// decision collects the records of a decision that revises partitions.
type decision struct {
	image    *metadata.Image // with the brokers and settings as the decision leaves them
	settings *config.Live
	minISR   minISR
	drained  []ids.NodeID
	// Parsing a topic's settings costs more than settling a partition, so the last
	// topic's are kept.
	rules topicRules

	records []metadata.Record
	written map[PartitionID]int // index in records
	scratch draft               // reused by reviseTopic
}

// newDecision begins a decision with records about brokers, if it has any.
func newDecision(image *metadata.Image, settings *config.Live, brokers ...metadata.Record) *decision {
	image = mustApply(image, brokers...).After
	return &decision{
		image: image, settings: settings, minISR: clusterMinISR(image, settings), drained: drainedBrokers(image),
		records: brokers, written: make(map[PartitionID]int),
	}
}

func mustApply(image *metadata.Image, records ...metadata.Record) metadata.Change {
	change, err := image.Apply(records...)
	if err != nil {
		panic(fmt.Sprintf("the controller made records that do not fit its image: %v", err))
	}
	return change
}

// topicRules is what a topic's settings say about its partitions.
type topicRules struct {
	topic  *metadata.Topic
	minISR minISR
	all    *config.Topic // nil until a partition needs more than that
}

func (d *decision) rulesOf(topic *metadata.Topic) *topicRules {
	if d.rules.topic != topic {
		d.rules = topicRules{topic: topic, minISR: d.minISR.overriddenBy(topic.Configs)}
	}
	return &d.rules
}

// isCurrent reports whether s is its node's latest registration.
func isCurrent(image *metadata.Image, s Sender) bool {
	broker := image.Broker(s.Node)
	return broker != nil && broker.Epoch == s.Epoch
}

// reviseAll settles every partition, after edit if there is one. It allocates
// nothing for a partition that stays as it is.
func (d *decision) reviseAll(edit func(*draft)) {
	for topic := range d.image.Topics() {
		d.reviseTopic(topic, edit)
	}
}

func (d *decision) reviseTopic(topic *metadata.Topic, edit func(*draft)) {
	p := &d.scratch
	for index, partition := range topic.Partitions() {
		*p = d.draft(topic, index, partition)
		if edit != nil {
			edit(p)
		}
		p.commit()
	}
}

// named returns a draft of a partition as the image has it. If a request names
// one twice, each mention is judged alone, as in Kafka, and the last change stands.
func (d *decision) named(name NamedPartition) (draft, error) {
	topic := d.image.Topic(name.Topic)
	if topic == nil {
		return draft{}, reject.With(kerr.UnknownTopicOrPartition, "topic %.249q does not exist", name.Topic)
	}
	partition, ok := topic.Partition(name.Index)
	if !ok {
		return draft{}, reject.With(kerr.UnknownTopicOrPartition, "topic %q has no partition %d", name.Topic, name.Index)
	}
	return d.draft(topic, name.Index, partition), nil
}

// latest returns a draft of a partition as the decision has left it so far.
func (d *decision) latest(id PartitionID) (draft, bool) {
	topic := d.image.TopicByID(id.Topic)
	if topic == nil {
		return draft{}, false
	}
	partition, ok := topic.Partition(id.Index)
	if at, written := d.written[id]; written {
		partition = d.records[at].(metadata.PartitionRecord).Partition
	}
	return d.draft(topic, id.Index, partition), ok
}

// write keeps to one record for each partition.
func (d *decision) write(id PartitionID, partition metadata.Partition) {
	record := metadata.PartitionRecord{Topic: id.Topic, Index: id.Index, Partition: partition}
	if at, written := d.written[id]; written {
		d.records[at] = record
		return
	}
	d.written[id] = len(d.records)
	d.records = append(d.records, record)
}

func checkNamedPartitions(count int) error {
	if count > MaxNamedPartitions {
		return reject.With(kerr.PolicyViolation, "one request may name at most %d partitions; split it", MaxNamedPartitions)
	}
	return nil
}
