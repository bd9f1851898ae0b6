package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// Phoenix is the topic that Options.Recreate keeps deleting and creating.
	Phoenix = "phoenix"

	// recordsPerLife is how many writes are tried before the topic is deleted.
	recordsPerLife = 12
	// writeEvery is how many of the producers' intervals pass between them.
	writeEvery = 3
)

// phoenix is the part of a workload that does so. It names the topic by its id in every
// request, and sends each once, so that it knows which life a record belongs to.
type phoenix struct {
	*Workload
	through asker
	// Under the Workload's lock.
	sent, acknowledged int // the highest serial numbers, over all lives
	setback            error
}

func openPhoenix(w *Workload) (part, error) {
	client, err := w.newClient()
	if err != nil {
		return nil, err
	}
	p := &phoenix{Workload: w, through: asker{client}}
	w.senders.start(func(ctx context.Context) {
		for pause(ctx, writeEvery*w.opts.Interval) {
			if err := p.step(ctx); err != nil {
				w.record(func(*History) { p.setback = err })
			}
		}
	})
	return p, nil
}

func (p *phoenix) watch() (stuck func() []string) {
	since := p.sent
	return func() []string {
		if p.acknowledged > since {
			return nil
		}
		return []string{fmt.Sprintf("the producer of %s (last error: %v)", Phoenix, p.setback)}
	}
}

func (p *phoenix) step(ctx context.Context) error {
	cluster, err := p.through.describe(ctx, Phoenix)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		_, err = p.through.create(ctx, kmsg.CreateTopicsRequestTopic{Topic: Phoenix, NumPartitions: 1, ReplicationFactor: cmp.Or(p.opts.Replicas, -1)}, requestPatience)
		return err
	}
	if err != nil {
		return err
	}
	id, state := cluster.Topics[0].TopicID, cluster.Topics[0].Partitions[0]
	var written int
	p.update(id, func(l *Life) { written = len(l.Sent) })
	if written < recordsPerLife {
		return p.write(ctx, id, state.Leader)
	}
	// What a replica has is committed, even if that replica is behind.
	for _, node := range state.Replicas {
		if replica, err := p.through.source(node).Read(ctx, Phoenix, id, 0, 0); err == nil {
			p.update(id, func(l *Life) { l.Shown = append(l.Shown, replica.Entries) })
		}
	}
	return p.delete(ctx, id)
}

// update changes what is known of a life, which may be news.
func (p *phoenix) update(id [16]byte, change func(*Life)) {
	name := fmt.Sprintf("%s with id %x", Phoenix, id)
	p.record(func(h *History) {
		i := slices.IndexFunc(h.Lives, func(l Life) bool { return l.Name == name })
		if i < 0 {
			i, h.Lives = len(h.Lives), append(h.Lives, Life{Partition: Partition{Name: name}})
		}
		change(&h.Lives[i])
	})
}

func (p *phoenix) write(ctx context.Context, id [16]byte, leader int32) error {
	var record Record
	p.update(id, func(l *Life) {
		// Nothing orders a record with one that was given up, so each has a producer of its own.
		p.sent++
		record = Record{Producer: p.sent, Serial: p.sent, Value: "of " + l.Name}
		l.Sent = append(l.Sent, record)
	})
	req := kmsg.NewPtrProduceRequest()
	req.TimeoutMillis = int32(requestPatience.Milliseconds())
	req.Topics = []kmsg.ProduceRequestTopic{{Topic: Phoenix, TopicID: id, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batchOf(record)}}}}
	resp, err := req.RequestWith(ctx, p.through.source(leader))
	if err != nil {
		return err
	}
	answer := resp.Topics[0].Partitions[0]
	if answer.ErrorCode == 0 {
		p.update(id, func(l *Life) {
			l.Acknowledged, p.acknowledged = append(l.Acknowledged, Entry{answer.BaseOffset, record}), record.Serial
		})
	}
	return kerr.ErrorForCode(answer.ErrorCode)
}

func batchOf(record Record) []byte {
	encoded := encode(record, Phoenix, 0)
	r := kmsg.Record{Key: encoded.Key, Value: encoded.Value, Headers: []kmsg.Header{kmsg.Header(encoded.Headers[0])}}
	r.Length = int32(len(r.AppendTo(nil)) - 1) // A length of 0 takes a byte.
	now := time.Now().UnixMilli()
	b := kmsg.RecordBatch{
		Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1, Records: r.AppendTo(nil),
	}
	const lengthEnd, checksumEnd = 12, 21
	draft := b.AppendTo(nil)
	b.Length, b.CRC = int32(len(draft)-lengthEnd), int32(crc32.Checksum(draft[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return b.AppendTo(nil)
}

func (p *phoenix) delete(ctx context.Context, id [16]byte) error {
	p.update(id, func(l *Life) { l.Deletion = cmp.Or(l.Deletion, InDoubt) })
	req := kmsg.NewPtrDeleteTopicsRequest()
	req.Topics, req.TimeoutMillis = []kmsg.DeleteTopicsRequestTopic{{TopicID: id}}, int32(requestPatience.Milliseconds())
	resp, err := req.RequestWith(ctx, p.through)
	if err == nil {
		err = kerr.ErrorForCode(resp.Topics[0].ErrorCode)
	}
	if err == nil {
		p.update(id, func(l *Life) { l.Deletion = Committed })
	}
	return err
}

// audit reads the life that is left, if one is. A broker may be a moment behind the controller.
func (p *phoenix) audit(ctx context.Context) error {
	return persist(ctx, func(ctx context.Context) error {
		p.record(func(h *History) {
			for i := range h.Lives {
				h.Lives[i].Replicas = nil
			}
		})
		cluster, err := p.through.describe(ctx, Phoenix)
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			err = nil
		} else if err == nil {
			t := topic{name: Phoenix, id: cluster.Topics[0].TopicID}
			var replicas []Replica
			replicas, err = p.through.fetchReplicas(ctx, cluster.Brokers, t, cluster.Topics[0].Partitions[0], 0, 0)
			p.update(t.id, func(l *Life) { l.Replicas = replicas })
		}
		p.record(func(h *History) { err = cmp.Or(err, Check(History{Lives: h.Lives})) })
		return err
	})
}
