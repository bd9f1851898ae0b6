package queue

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// chunk is the next thing for a lane to deal with: some records, or else a gap.
type chunk struct {
	records  []*kgo.Record
	size     int64
	polledAt int64 // the poller's count, or 0 once the records are detached
	gap      *gap
}

// push adds records to the lane's buffer.
func (l *lane) push(c chunk, end int64, traced bool) {
	l.traced.Store(traced)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.next, l.latest, l.resumed, l.fetchErr = after(c.records[len(c.records)-1]), end, false, nil
	l.enqueue(c, len(c.records))
}

// enqueue adds a chunk that is so much work. l.mu is held.
func (l *lane) enqueue(c chunk, work int) {
	if l.ended {
		return
	}
	l.chunks, l.size, l.unresolved = append(l.chunks, c), l.size+c.size, l.unresolved+work
	l.regulate()
	signal(l.wake)
}

// take removes a gap, or up to limit records, from the buffer. Their size counts until
// it is given to free.
func (l *lane) take(limit int) (taken chunk, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.chunks) > 0 && taken.gap == nil && len(taken.records) < limit {
		head := &l.chunks[0]
		if head.gap != nil && ok {
			break
		}
		part := *head
		if room := limit - len(taken.records); room < len(head.records) {
			part.records = head.records[:room]
			part.size = sizeOf(part.records)
			head.records, head.size = head.records[room:], head.size-part.size
		} else {
			*head, l.chunks = chunk{}, l.chunks[1:]
		}
		if ok {
			taken.records, taken.size = append(taken.records, part.records...), taken.size+part.size
		} else {
			taken, ok = part, true
			taken.records = slices.Clip(taken.records)
		}
	}
	return taken, ok
}

func (l *lane) free(size int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.size -= size
	l.regulate()
}

// regulate pauses the partition once the lane holds its share of the buffer, and resumes
// it at half of that. l.mu is held.
func (l *lane) regulate() {
	switch share := l.consumer.share.Load(); {
	case l.adrift || l.size >= share:
		l.setPaused(true)
	case l.paused && l.size <= share/2:
		l.setPaused(false)
		l.resumed = true
		l.consumer.poller.nudgeAfter(nudgeDelay, l)
	}
}

// setPaused is called with l.mu held.
func (l *lane) setPaused(paused bool) {
	if l.ended || paused == l.paused {
		return
	}
	partitions := map[string][]int32{l.id.topic: {l.id.index}}
	if l.paused = paused; paused {
		l.consumer.client.PauseFetchPartitions(partitions)
	} else {
		l.consumer.client.ResumeFetchPartitions(partitions)
	}
}

// starved reports whether the lane was resumed and has been sent nothing, though the
// broker has more from a place on.
func (l *lane) starved() (kgo.EpochOffset, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.next, l.resumed && !l.paused && !l.ended && l.next.Offset < l.latest
}

func (l *lane) detachUpTo(polledAt int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.chunks {
		if c := &l.chunks[i]; c.polledAt > 0 && c.polledAt <= polledAt {
			c.records, c.polledAt = detach(c.records), 0
		}
	}
}

// fetchFailed returns how many fetches have, since the last record.
func (l *lane) fetchFailed(err error) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fetchErr == nil {
		l.fetchFailures = 0
	}
	l.fetchErr = err
	l.fetchFailures++
	return l.fetchFailures
}
