package queue

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// work is the lane's goroutine.
func (l *lane) work() {
	defer close(l.exited)
	config := &l.consumer.config
	if config.KeysAtOnce > 1 {
		l.workByKey()
		return
	}
	limit, handle := config.Fetch.MaxRecords, l.handleEach
	if config.BatchHandler != nil {
		limit, handle = config.BatchSize, l.handleBatch
	}
	for ok := true; ok && !l.halting.Load(); {
		switch c, found := l.take(limit); {
		case !found:
			<-l.wake
		case c.gap != nil:
			ok = l.cross(c.gap)
		default:
			ok = l.claim(c.records) && handle(l.newTask(c.records), c.records)
			l.free(c.size)
		}
	}
}

// mayBegin reports whether a handler is to be called. What is committed already has to
// be handled for as long as there is time.
func (l *lane) mayBegin() bool {
	return !l.halting.Load() || l.consumer.config.Delivery == AtMostOnce && l.ctx.Err() == nil
}

// handleEach reports whether it has resolved all of some records.
func (l *lane) handleEach(t task, records []*kgo.Record) bool {
	handled := 0
	defer func() { l.topic.consumed(handled) }()
	for i, r := range records {
		var outputs []*kgo.Record
		if !r.Attrs.IsControl() {
			var resolved bool
			if outputs, resolved = t.resolve(records[i : i+1]); !resolved {
				return false
			}
			handled++
		}
		l.finish(1, r, outputs)
	}
	return true
}

// handleBatch is handleEach with one call for all, unless that fails.
func (l *lane) handleBatch(t task, records []*kgo.Record) bool {
	batch := slices.DeleteFunc(slices.Clone(records), func(r *kgo.Record) bool { return r.Attrs.IsControl() })
	if len(batch) <= 1 {
		return l.handleEach(t, records)
	}
	var outputs []*kgo.Record
	var resolved bool
	if l.consumer.config.Delivery == AtMostOnce {
		outputs, resolved = t.resolve(batch)
	} else if out, _, err := t.attempt(batch); err == nil {
		outputs, resolved = out, true
	} else {
		return l.handleEach(t, records)
	}
	if resolved {
		l.finish(len(records), records[len(records)-1], outputs)
		l.topic.consumed(len(batch))
	}
	return resolved
}
