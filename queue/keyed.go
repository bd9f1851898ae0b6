package queue

import "github.com/twmb/franz-go/pkg/kgo"

// keyed is the goroutine of a lane that handles several keys at once.
type keyed struct {
	*lane
	schedule schedule
	task     task
	gap      *gap // that waits for all before it

	running  int
	outcomes chan outcome
	broken   bool // a record is left unresolved
}

type outcome struct {
	slot     *slot
	outputs  []*kgo.Record
	resolved bool
}

func (l *lane) workByKey() {
	k := keyed{lane: l, outcomes: make(chan outcome)}
	for {
		k.takeIn()
		k.retire()
		k.begin()
		switch {
		case k.running > 0:
		case l.halting.Load() || k.broken:
			return
		case k.gap != nil:
			k.broken, k.gap = !l.cross(k.gap), nil
			continue
		}
		select {
		case <-l.wake:
		case o := <-k.outcomes:
			if k.running--; o.resolved {
				k.schedule.resolve(o.slot, o.outputs)
				l.topic.consumed(1)
			} else {
				k.broken = true
			}
		}
	}
}

// takeIn schedules all that is buffered or, since that commits it, under AtMostOnce only
// up to Fetch.MaxRecords.
func (k *keyed) takeIn() {
	config := &k.consumer.config
	for k.gap == nil && !k.broken && !k.halting.Load() {
		limit := config.Fetch.MaxRecords
		if config.Delivery == AtMostOnce {
			// It waits for room for half, rather than commit at every record.
			if k.retire(); 2*len(k.schedule.window) > limit {
				return
			}
			limit -= len(k.schedule.window)
		}
		c, ok := k.take(limit)
		if k.gap = c.gap; !ok || c.gap != nil {
			return
		}
		if k.broken = !k.claim(c.records); k.broken {
			return
		}
		k.task = k.newTask(c.records)
		for _, r := range detach(c.records) { // one slow key may keep them for long
			k.schedule.add(r)
		}
	}
}

func (k *keyed) begin() {
	for !k.broken && k.running < k.consumer.config.KeysAtOnce && k.mayBegin() {
		s, t := k.schedule.next(), k.task
		if s == nil {
			return
		}
		k.running++
		go func() {
			outputs, resolved := t.resolve([]*kgo.Record{s.record}, nil)
			k.outcomes <- outcome{s, outputs, resolved}
		}()
	}
}

// retire moves the lane's mark past the records that have none unresolved before them.
func (k *keyed) retire() {
	for s := k.schedule.retire(); s != nil; s = k.schedule.retire() {
		k.finish(1, s.record, s.outputs)
		k.free(sizeOf([]*kgo.Record{s.record}))
	}
}
