package faults

import (
	"fmt"
	"strings"
	"time"

	"github.com/odradek-mq/odradek/internal/vfs"
)

// A step is something that clients or operators do. If a fault fails it, it is
// tried again after a restart, as a real client would.
type step struct {
	name string
	do   func(*world) error
}

// Sizes of a record. A medium one spans sectors. A large one is too large for the
// journal, and two of them for a segment.
const (
	small  = 40
	medium = 3 << 10
	large  = 70 << 10

	segmentBytes = 100 << 10
)

// workload returns the steps of one run. Its own crashes put recovery, too, among
// the operations that a fault can strike.
func workload() []step {
	return []step{
		crash("first start", (*vfs.Mem).Kill),
		newProducer(),
		create("a", 3, nil),
		produce("a", small, 0, 1, 2),
		produce("a", medium, 1, 2),
		produce("a", large, 0),
		produce("a", small, 0, 1),
		produce("a", large, 0), // rolls
		produce("a", small, 0),
		create("b", 1, map[string]string{"segment.ms": "1000"}),
		produce("b", medium, 0),
		race("a", medium, 2),
		crash("power cut", (*vfs.Mem).PowerCut),

		newProducer(),
		produce("b", small, 0),
		deleteRecords("a", 0, 7), // all of the first segment, and part of a batch
		deleteTopic("b"),
		create("b", 2, map[string]string{"segment.ms": "1000"}),
		produce("b", small, 0, 1),
		race("b", large, 1),
		produce("b", small, 1), // behind a sync in progress
		race("b", medium, 1),
		crash("kill", (*vfs.Mem).Kill),

		produce("a", small, 0, 2),
		crash("power cut after a kill", (*vfs.Mem).PowerCut),

		idle(time.Minute),
		produce("b", medium, 0), // rolls
		configure("a", "max.message.bytes", "500000"),
		deleteRecords("a", 1, 6),
		produce("a", medium, 0, 1),
		deleteRecords("b", 0, 4), // all of the log
		{"clean restart", (*world).restart},

		newProducer(),
		produce("a", small, 1),
		produce("b", small, 0),
	}
}

// produce sends a batch of two records to each partition, in one request.
func produce(topic string, size int, partitions ...int32) step {
	var batches []pending // made once, so that a retry is a duplicate
	return step{fmt.Sprintf("produce %d bytes to %s%v", size, topic, partitions), func(w *world) error {
		if batches == nil {
			for _, partition := range partitions {
				batches = append(batches, w.prepare(topic, partition, w.value(size), w.value(small)))
			}
		}
		return w.produce(topic, batches)
	}}
}

// race reads a partition while a record that nobody waits for is being synced.
// If the consumer is shown that record, it has to survive.
func race(topic string, size int, partition int32) step {
	return step{fmt.Sprintf("consume during a write to %s[%d]", topic, partition), func(w *world) error {
		if err := w.fireAndForget(topic, partition, w.value(size)); err != nil {
			return err
		}
		time.Sleep(syncTime / 2)
		return w.consume(topic, partition)
	}}
}

func crash(name string, die func(*vfs.Mem) *vfs.Mem) step {
	return step{name, func(w *world) error {
		w.crash(die)
		return w.start()
	}}
}

// idle lets the node's background work run.
func idle(d time.Duration) step {
	return step{"idle", func(w *world) error {
		time.Sleep(d)
		return w.node.Err()
	}}
}

func newProducer() step { return step{"new producer", (*world).newProducer} }

func create(topic string, partitions int32, configs map[string]string) step {
	return step{"create " + topic, func(w *world) error { return w.createTopic(topic, partitions, configs) }}
}

func deleteTopic(topic string) step {
	return step{"delete " + topic, func(w *world) error { return w.deleteTopic(topic) }}
}

func configure(topic, key, value string) step {
	return step{"configure " + topic, func(w *world) error { return w.configure(topic, key, value) }}
}

func deleteRecords(topic string, partition int32, before int64) step {
	return step{fmt.Sprintf("delete records of %s[%d]", topic, partition), func(w *world) error {
		return w.deleteRecords(topic, partition, before)
	}}
}

// value returns a value of about size bytes that no other record has.
func (w *world) value(size int) string {
	w.records++
	word := fmt.Sprintf("<%d>", w.records)
	return strings.Repeat(word, size/len(word))
}
