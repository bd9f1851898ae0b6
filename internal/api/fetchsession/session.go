package fetchsession

import (
	"math"
	"slices"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/wire"
)

// Key is a partition as a client refers to it.
type Key struct {
	Topic wire.Topic
	Index int32
}

// Want is what a client asks of one partition.
type Want struct {
	Key
	// Name is the topic's name, or "" for an id that was never known. A session
	// remembers it, and so tells a deleted topic from one that never existed.
	Name             string
	Offset           ids.Offset
	MaxBytes         int32
	CurrentEpoch     ids.LeaderEpoch
	LastFetchedEpoch ids.LeaderEpoch

	entry *entry // in an incremental fetch
}

// entry is a session's memory of one partition.
type entry struct {
	want   Want
	told   bounds
	moving bool // set only while the session's order is rearranged
}

// bounds are the offsets that a reply gives for a partition, whatever its records.
type bounds struct{ highWatermark, lastStable, logStart ids.Offset }

func boundsOf(r *wire.FetchResult) bounds { return bounds{r.HighWatermark, r.LastStable, r.LogStart} }

// entrySize is roughly the memory of an entry and its places in a session.
const entrySize = 256

func (k Key) size() int { return entrySize + len(k.Topic.Name) }

// session is the partitions that one client keeps fetching.
type session struct {
	id       int32
	epoch    int32 // that the next request must have
	topicIDs bool

	created, used time.Time

	order []*entry
	byKey map[Key]*entry
	size  int // the sum of its keys' sizes
}

func nextEpoch(epoch int32) int32 {
	if epoch == math.MaxInt32 {
		return 1
	}
	return epoch + 1
}

// put adds a partition at the back, or changes what is asked of it in place.
func (s *session) put(want Want) *entry {
	e := s.byKey[want.Key]
	if e == nil {
		e = &entry{want: want, told: bounds{ids.NoOffset, ids.NoOffset, ids.NoOffset}}
		s.byKey[want.Key] = e
		s.order = append(s.order, e)
		s.size += want.size()
	}
	want.Name, want.entry = e.want.Name, e
	e.want = want
	return e
}

func (s *session) forget(keys []Key) {
	if len(keys) == 0 {
		return
	}
	for _, key := range keys {
		if e := s.byKey[key]; e != nil {
			e.moving = true
			delete(s.byKey, key)
			s.size -= key.size()
		}
	}
	s.order = slices.DeleteFunc(s.order, isMoving)

	// Neither a slice nor a map shrinks by itself, and size has to stay near
	// the truth.
	if len(s.order) < cap(s.order)/4 {
		s.order = slices.Clone(s.order)
		s.byKey = make(map[Key]*entry, len(s.order))
		for _, e := range s.order {
			s.byKey[e.want.Key] = e
		}
	}
}

func isMoving(e *entry) bool { return e.moving }

// wants returns all that the session asks for, in its order.
func (s *session) wants(nameOf func(ids.TopicID) string) []Want {
	wants := make([]Want, len(s.order))
	for i, e := range s.order {
		if s.topicIDs && e.want.Name == "" {
			e.want.Name = nameOf(e.want.Topic.ID)
		}
		wants[i] = e.want
	}
	return wants
}

// news returns the results that the client does not know yet, in place. The
// partitions with records go to the back, so that a limit on the size of a
// reply starves none of the others.
func (s *session) news(wants []Want, results []wire.FetchResult) []wire.FetchResult {
	var served []*entry
	news := results[:0]
	for i, result := range results {
		e := wants[i].entry
		if result.Records != nil {
			e.moving = true
			served = append(served, e)
		}
		if result.Records != nil || result.ErrorCode != 0 || result.Diverging != nil || result.Preferred != nil ||
			boundsOf(&result) != e.told {
			news = append(news, result)
		}
		// An error comes with no offsets, so its end is news too.
		e.told = boundsOf(&result)
	}
	if len(served) > 0 {
		s.order = append(slices.DeleteFunc(s.order, isMoving), served...)
		for _, e := range served {
			e.moving = false
		}
	}
	return news
}
