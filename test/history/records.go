package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxInFlight bounds one producer's unanswered records for one partition, so
	// that a partition with no leader holds up no other.
	maxInFlight = 256

	// A key serves keyLife records in a row and never again, so that whatever
	// compaction does to it is still there to be seen at the end.
	keyLife = 23
	// Every largeEvery-th value has largeBytes, which is too much for one sector or packet.
	largeEvery = 61
	largeBytes = 5 << 10
)

// Outsider is the Producer of a record that the workload did not send. A test that
// writes such records adds them to the history itself.
const Outsider = -1

// createTopic adds a topic to the cluster, and its partitions, modelled on like, to the history.
func (w *Workload) createTopic(ctx context.Context, name string, configs map[string]string, like Partition, consumers int) (topic, error) {
	asked := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: w.opts.Partitions, ReplicationFactor: cmp.Or(w.opts.Replicas, -1)}
	for i, replicas := range w.opts.Assignment {
		asked.NumPartitions, asked.ReplicationFactor = -1, -1
		asked.ReplicaAssignment = append(asked.ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: replicas})
	}
	for key, value := range configs {
		asked.Configs = append(asked.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	id, err := asker{w.admin}.create(ctx, asked, settlePatience)
	if err != nil {
		return topic{}, err
	}

	t := topic{name: name, id: id, first: len(w.progress)}
	w.topics = append(w.topics, t)
	like.Compacted = strings.Contains(configs["cleanup.policy"], "compact")
	for i := range w.opts.Partitions {
		like.Name, like.Shown = fmt.Sprintf("%s[%d]", name, i), make([][]Entry, consumers)
		w.history.Partitions = append(w.history.Partitions, like)
		w.progress = append(w.progress, progress{shown: make([]int, consumers)})
	}
	return t, nil
}

// index returns a partition's place in the history.
func (w *Workload) index(name string, partition int32) int {
	return w.topics[slices.IndexFunc(w.topics, func(t topic) bool { return t.name == name })].first + int(partition)
}

func producerOptions() []kgo.Opt {
	return []kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(4 * largeBytes), // so that a test may have small segments
		kgo.ProduceRequestTimeout(requestPatience),
		kgo.MaxBufferedRecords(1 << 30), // maxInFlight is the bound
		kgo.UnknownTopicRetries(-1),
		// Or else the client would take a new epoch, and hide the loss.
		kgo.StopProducerOnDataLossDetected(),
	}
}

func (w *Workload) produce(ctx context.Context, producer int, client *kgo.Client) {
	for pause(ctx, w.opts.Interval) {
		for partition := range w.opts.Partitions {
			record, ok := w.nextRecord(producer, partition)
			if !ok {
				continue
			}
			// What was sent is left to finish when ctx ends.
			client.Produce(context.WithoutCancel(ctx), encode(record, w.opts.Topic, partition), func(r *kgo.Record, err error) {
				w.answered(partition, Entry{r.Offset, record}, err)
			})
		}
	}
}

func (w *Workload) nextRecord(producer int, partition int32) (Record, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	p, inFlight := &w.history.Partitions[partition], &w.progress[partition].inFlight[producer]
	if *inFlight == maxInFlight {
		return Record{}, false
	}
	*inFlight++

	serial := len(p.Sent) + 1
	key, value := serial/keyLife, fmt.Sprintf("<%d>", serial)
	switch {
	case p.Compacted && serial%keyLife == 0:
		// Half of the keys are deleted, well after their last value.
		key, value = key/2, ""
	case serial%largeEvery == 0:
		value = strings.Repeat(value, largeBytes/len(value))
	}
	record := Record{Producer: producer, Serial: serial, Key: strconv.Itoa(key), Value: value}
	p.Sent = append(p.Sent, record)
	return record, true
}

func (w *Workload) answered(partition int32, e Entry, err error) {
	w.record(func(h *History) {
		p, progress := &h.Partitions[partition], &w.progress[partition]
		progress.inFlight[e.Record.Producer]--
		if err != nil {
			h.ClientErrors = append(h.ClientErrors, fmt.Errorf("produce %v to %s: %w", e.Record, p.Name, err))
			return
		}
		progress.lastOffset[e.Record.Producer] = e.Offset
		w.acknowledge(int(partition), e)
	})
}

// acknowledge needs the lock.
func (w *Workload) acknowledge(index int, e Entry) {
	p, progress := &w.history.Partitions[index], &w.progress[index]
	p.Acknowledged = append(p.Acknowledged, e)
	progress.acknowledged = max(progress.acknowledged, e.Record.Serial)
	progress.end = max(progress.end, e.Offset+1)
}

func (w *Workload) consumerOptions(topics ...string) []kgo.Opt {
	from := map[string]map[int32]kgo.Offset{}
	for _, name := range topics {
		from[name] = map[int32]kgo.Offset{}
		for partition := range w.opts.Partitions {
			from[name][partition] = kgo.NewOffset().At(0)
		}
	}
	return []kgo.Opt{
		kgo.ConsumePartitions(from),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchMaxWait(requestPatience / 4),
	}
}

func (w *Workload) consume(ctx context.Context, consumer int, client *kgo.Client) {
	for {
		fetches := client.PollFetches(ctx)
		if ctx.Err() != nil {
			return
		}
		fetches.EachError(func(topic string, partition int32, err error) {
			w.recordError(fmt.Errorf("consume %s[%d]: %w", topic, partition, err))
		})
		w.record(func(h *History) {
			fetches.EachRecord(func(r *kgo.Record) {
				i := w.index(r.Topic, r.Partition)
				e, shown, progress := decode(r), &h.Partitions[i].Shown[consumer], &w.progress[i]
				*shown = append(*shown, e)
				progress.shown[consumer] = max(progress.shown[consumer], e.Record.Serial)
				progress.end = max(progress.end, e.Offset+1)
			})
		})
	}
}

// encode names the record in a header, because a tombstone has no value to do it in.
func encode(r Record, topic string, partition int32) *kgo.Record {
	out := &kgo.Record{
		Topic: topic, Partition: partition, Key: []byte(r.Key),
		Headers: []kgo.RecordHeader{{Key: strconv.Itoa(r.Producer), Value: []byte(strconv.Itoa(r.Serial))}},
	}
	if !r.isTombstone() {
		out.Value = []byte(r.Value)
	}
	return out
}

func decode(r *kgo.Record) Entry {
	record := Record{Producer: Outsider, Key: string(r.Key), Value: string(r.Value)}
	if len(r.Headers) == 1 {
		record.Producer, _ = strconv.Atoi(r.Headers[0].Key)
		record.Serial, _ = strconv.Atoi(string(r.Headers[0].Value))
	}
	return Entry{r.Offset, record}
}
