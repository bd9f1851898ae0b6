package metrics

import (
	"iter"
	"strings"
	"sync"
	"sync/atomic"
)

// Topics counts what clients write to each topic and read from it. A nil one counts nothing.
type Topics struct{ byName sync.Map }

type topicCounters struct{ bytesIn, recordsIn, bytesOut atomic.Int64 }

// Traffic is one topic's counts. Bytes are those of batches, as they are sent.
type Traffic struct{ BytesIn, RecordsIn, BytesOut int64 }

func (t *Topics) of(name string) *topicCounters {
	counters, ok := t.byName.Load(name)
	if !ok {
		counters, _ = t.byName.LoadOrStore(strings.Clone(name), new(topicCounters))
	}
	return counters.(*topicCounters)
}

// Written counts a batch that a topic has taken.
func (t *Topics) Written(topic string, bytes int, records int32) {
	if t != nil {
		counters := t.of(topic)
		counters.bytesIn.Add(int64(bytes))
		counters.recordsIn.Add(int64(records))
	}
}

// Read counts batches that are sent from a topic.
func (t *Topics) Read(topic string, bytes int) {
	if t != nil {
		t.of(topic).bytesOut.Add(int64(bytes))
	}
}

// Forget is for a topic that is deleted.
func (t *Topics) Forget(topic string) {
	if t != nil {
		t.byName.Delete(topic)
	}
}

// All yields the topics that have had any traffic, in no order.
func (t *Topics) All() iter.Seq2[string, Traffic] {
	return func(yield func(string, Traffic) bool) {
		if t == nil {
			return
		}
		t.byName.Range(func(name, value any) bool {
			c := value.(*topicCounters)
			return yield(name.(string), Traffic{c.bytesIn.Load(), c.recordsIn.Load(), c.bytesOut.Load()})
		})
	}
}
