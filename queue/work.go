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
	for len(records) > 0 {
		done, failure := t.sprint(records)
		if records, handled = records[done:], handled+done; len(records) == 0 {
			break
		}
		var outputs []*kgo.Record
		if !records[0].Attrs.IsControl() {
			var resolved bool
			if outputs, resolved = t.resolve(records[:1], failure); !resolved {
				return false
			}
			handled++
		}
		l.finish(1, records[0], outputs)
		records = records[1:]
	}
	return true
}

// sprint handles records for as long as that takes nothing but a call and a step of the
// mark, which is the usual case. failure is that of the next record, if it was tried.
func (t task) sprint(records []*kgo.Record) (done int, failure error) {
	config := &t.consumer.config
	if t.traced || t.timed || config.Handler == nil || config.Delivery != AtLeastOnce {
		return 0, nil
	}
	defer func() {
		if value := recover(); value != nil {
			failure = t.panicked(records[done], value)
		}
	}()
	for ; done < len(records); done++ {
		r := records[done]
		if r.Attrs.IsControl() || t.halting.Load() {
			break
		}
		if failure = config.Handler(t.contextOf(r), recordOf(r, t.topic.name)); failure != nil {
			break
		}
		t.finish(1, r, nil)
	}
	return done, failure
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
		outputs, resolved = t.resolve(batch, nil)
	} else if out, _, err := t.attempt(batch, nil); err == nil {
		outputs, resolved = out, true
	} else {
		if l.mayBegin() {
			l.topic.logger.Warn("a batch has failed; trying each record alone", "partition", l.id.index, "offset", batch[0].Offset, "error", err)
		}
		return l.handleEach(t, records)
	}
	if resolved {
		l.finish(len(records), records[len(records)-1], outputs)
		l.topic.consumed(len(batch))
	}
	return resolved
}
