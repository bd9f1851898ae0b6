package fetchsession

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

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

	// Lull is for the caller to set before End, if the partition's last read met one.
	Lull Lull

	// These are set in an incremental fetch.
	entry *entry
	place uint64
}

// ComparePlaces orders the Wants of an incremental fetch as they are to be read.
func ComparePlaces(a, b Want) int { return cmp.Compare(a.place, b.place) }

// entry is a session's memory of one partition.
type entry struct {
	session *session
	want    Want
	told    bounds
	place   uint64 // the lowest is read first
	dozing  bool
	// watched is guarded by session.stirred.mu. A change ends it, so that a session
	// which its client has abandoned keeps no deleted partition alive.
	watched Partition
}

// bounds are the offsets that a reply gives for a partition, whatever its records.
type bounds struct{ highWatermark, lastStable, logStart ids.Offset }

func boundsOf(r *wire.FetchResult) bounds { return bounds{r.HighWatermark, r.LastStable, r.LogStart} }

// entrySize is roughly the memory of an entry, and of its places in a session and a partition.
const entrySize = 320

func (k Key) size() int { return entrySize + len(k.Topic.Name) }

// session is the partitions that one client keeps fetching.
type session struct {
	id       int32
	topicIDs bool
	created  time.Time
	used     atomic.Int64 // since created, as a time.Duration
	counted  usage        // what the Cache has it down for, under its lock
	stirred  stirred

	mu     sync.Mutex // taken after the Cache's, and before a partition's
	epoch  int32      // that the next request must have
	closed bool
	view   any // of the last request
	byKey  map[Key]*entry
	awake  []*entry // those that do not doze
	places uint64   // given out so far
	size   int      // the sum of its keys' sizes
	peak   int      // the most entries that byKey has had
}

// usage is how large a session is.
type usage struct{ partitions, bytes int }

func (s *session) usage() usage { return usage{len(s.byKey), s.size} }

func (s *session) lastUsed() time.Time { return s.created.Add(time.Duration(s.used.Load())) }

func nextEpoch(epoch int32) int32 {
	if epoch == math.MaxInt32 {
		return 1
	}
	return epoch + 1
}

// begin takes in an incremental request, and reports whether the session's size has changed.
func (s *session) begin(req Request, nameOf func(ids.TopicID) string, now time.Time) (f Fetch, resized bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return Fetch{}, false, kerr.FetchSessionIDNotFound
	case s.epoch != req.Epoch:
		return Fetch{}, false, kerr.InvalidFetchSessionEpoch
	case s.topicIDs != req.TopicIDs:
		return Fetch{}, false, kerr.FetchSessionTopicIDError
	}
	before := s.usage()
	for _, want := range req.Wants {
		s.put(want)
	}
	s.forget(req.Forgotten)
	s.epoch = nextEpoch(s.epoch)
	s.used.Store(int64(now.Sub(s.created)))

	if s.view != req.View {
		s.view = req.View
		for _, e := range s.byKey {
			s.rouse(e)
		}
	}
	s.rouseStirred(nil)
	slices.SortFunc(s.awake, func(a, b *entry) int { return cmp.Compare(a.place, b.place) })
	for _, e := range s.awake {
		if s.topicIDs && e.want.Name == "" {
			e.want.Name = nameOf(e.want.Topic.ID)
		}
	}
	f = Fetch{Wants: wantsOf(s.awake), Dozing: len(s.awake) < len(s.byKey), session: s, epoch: s.epoch}
	return f, s.usage() != before, nil
}

func wantsOf(entries []*entry) []Want {
	wants := make([]Want, len(entries))
	for i, e := range entries {
		wants[i] = e.want
		wants[i].place = e.place
	}
	return wants
}

// put adds a partition at the back, or changes what is asked of it in place.
func (s *session) put(want Want) *entry {
	e := s.byKey[want.Key]
	if e == nil {
		e = &entry{session: s, want: want, told: bounds{ids.NoOffset, ids.NoOffset, ids.NoOffset}}
		s.moveToBack(e)
		s.byKey[want.Key] = e
		s.awake = append(s.awake, e)
		s.size, s.peak = s.size+want.size(), max(s.peak, len(s.byKey))
	}
	s.rouse(e)
	want.Name, want.Lull, want.entry = e.want.Name, Lull{}, e
	e.want = want
	return e
}

func (s *session) moveToBack(e *entry) {
	s.places++
	e.place = s.places
}

func (s *session) forget(keys []Key) {
	if len(keys) == 0 {
		return
	}
	for _, key := range keys {
		if e := s.byKey[key]; e != nil {
			s.rouse(e)
			delete(s.byKey, key)
			s.size -= key.size()
		}
	}
	s.awake = slices.DeleteFunc(s.awake, func(e *entry) bool { return s.byKey[e.want.Key] != e })

	// Neither a slice nor a map shrinks by itself, and size has to stay near
	// the truth.
	if len(s.byKey) < s.peak/4 {
		s.awake, s.byKey, s.peak = slices.Clone(s.awake), maps.Collect(maps.All(s.byKey)), len(s.byKey)
	}
}

// end returns the results that the client does not know yet, in place. The
// partitions with records go to the back, so that a limit on the size of a
// reply starves none of the others.
func (s *session) end(f Fetch, results []wire.FetchResult) wire.FetchResponse {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.epoch != f.epoch {
		// The client gave up on this fetch, and went on over another connection.
		return wire.FetchResponse{SessionID: s.id, ErrorCode: kerr.InvalidFetchSessionEpoch.Code}
	}
	news := results[:0]
	for i, result := range results {
		e := f.Wants[i].entry
		if result.Records != nil {
			s.moveToBack(e)
		} else if lull := f.Wants[i].Lull; lull.Partition != nil && !s.closed {
			e.doze(lull)
		}
		if result.Records != nil || result.ErrorCode != 0 || result.Diverging != nil || result.Preferred != nil ||
			boundsOf(&result) != e.told {
			news = append(news, result)
		}
		// An error comes with no offsets, so its end is news too.
		e.told = boundsOf(&result)
	}
	s.awake = slices.DeleteFunc(s.awake, func(e *entry) bool { return e.dozing })
	return wire.FetchResponse{SessionID: s.id, Partitions: news}
}

// close leaves no partition with a watcher of the session's. A fetch that still waits
// is woken to watch them for itself.
func (s *session) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, e := range s.byKey {
		if e.dozing {
			e.unwatch()
			e.Changed()
		}
	}
}
