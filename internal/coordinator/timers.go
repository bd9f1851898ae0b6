package coordinator

import (
	"container/heap"
	"time"
)

// TimerKey names a timer within its shard.
type TimerKey struct {
	Owner string // such as a group's id
	Kind  string // such as "session"
	Name  string // such as a member's id; may be empty
}

// After has fire run as an operation of its own once d has passed. It replaces
// the timer with the same key, if there is one. Timers are not in the log, so a
// state machine sets them again when it is loaded.
func (op *Op) After(key TimerKey, d time.Duration, fire func(*Op)) {
	op.timers.set(key, op.tick.Add(d), fire)
}

// Cancel removes a timer, if it is set. A timer that was cancelled never fires.
func (op *Op) Cancel(key TimerKey) {
	if t := op.timers.find(key); t != nil {
		op.timers.remove(t)
	}
}

// CancelAll removes every timer of an owner.
func (op *Op) CancelAll(owner string) {
	if owned, ok := op.timers.byOwner.Get(owner); ok {
		for _, t := range owned.All() {
			op.timers.remove(t)
		}
	}
}

// IsSet reports whether a timer is waiting to fire.
func (op *Op) IsSet(key TimerKey) bool { return op.timers.find(key) != nil }

// timers is a shard's timers. The zero value has none.
type timers struct {
	byOwner Map[string, *Map[TimerKey, *timer]]
	queue   timerQueue
	serial  uint64
}

type timer struct {
	key    TimerKey
	due    time.Time
	serial uint64 // timers that are due together fire in the order they were set
	fire   func(*Op)
	index  int // in the queue
}

func (ts *timers) find(key TimerKey) *timer {
	owned, ok := ts.byOwner.Get(key.Owner)
	if !ok {
		return nil
	}
	t, _ := owned.Get(key)
	return t
}

func (ts *timers) set(key TimerKey, due time.Time, fire func(*Op)) {
	ts.serial++
	if t := ts.find(key); t != nil {
		t.due, t.serial, t.fire = due, ts.serial, fire
		heap.Fix(&ts.queue, t.index)
		return
	}
	owned, ok := ts.byOwner.Get(key.Owner)
	if !ok {
		owned = new(Map[TimerKey, *timer])
		ts.byOwner.Set(key.Owner, owned)
	}
	t := &timer{key: key, due: due, serial: ts.serial, fire: fire}
	owned.Set(key, t)
	heap.Push(&ts.queue, t)
}

func (ts *timers) remove(t *timer) {
	heap.Remove(&ts.queue, t.index)
	owned, _ := ts.byOwner.Get(t.key.Owner)
	if owned.Delete(t.key); owned.Len() == 0 {
		ts.byOwner.Delete(t.key.Owner)
	}
}

// first returns the timer that is due next, or nil.
func (ts *timers) first() *timer {
	if len(ts.queue) == 0 {
		return nil
	}
	return ts.queue[0]
}

// takeDue removes and returns the first timer if it is due by then.
func (ts *timers) takeDue(by time.Time) *timer {
	t := ts.first()
	if t == nil || t.due.After(by) {
		return nil
	}
	ts.remove(t)
	return t
}

// timerQueue implements heap.Interface.
type timerQueue []*timer

func (q *timerQueue) Len() int { return len(*q) }

func (q *timerQueue) Less(i, j int) bool {
	a, b := (*q)[i], (*q)[j]
	if order := a.due.Compare(b.due); order != 0 {
		return order < 0
	}
	return a.serial < b.serial
}

func (q *timerQueue) Swap(i, j int) {
	list := *q
	list[i], list[j] = list[j], list[i]
	list[i].index, list[j].index = i, j
}

func (q *timerQueue) Push(x any) {
	t := x.(*timer)
	t.index = len(*q)
	*q = append(*q, t)
}

func (q *timerQueue) Pop() any {
	list, last := *q, len(*q)-1
	t := list[last]
	list[last] = nil
	if *q = list[:last]; wasteful(last, cap(list)) {
		*q = append(timerQueue(nil), *q...)
	}
	return t
}
