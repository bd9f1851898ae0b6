// Package fetchsession keeps Kafka's incremental fetch sessions, in which a
// client lists only the partitions that it has moved in, and is told only of
// those that have news.
//
// A partition that the client has read to its end dozes: fetches leave it out until
// it changes. So a fetch costs what is new, however much the session holds.
//
// It does no I/O, and is given the time. A Cache is safe for concurrent use. Its own
// lock is taken only when a session comes, goes or changes its size.
package fetchsession

import (
	"cmp"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/wire"
)

// protectedFor is how long a session is safe from eviction after its last
// use and, against a larger session, after its creation.
const protectedFor = 2 * time.Minute

// The protocol's special values.
const (
	noSession    = 0
	initialEpoch = 0  // a full fetch that asks for a new session
	finalEpoch   = -1 // a full fetch that asks for none
)

// Cache holds a node's sessions.
type Cache struct {
	slots, maxBytes int

	sessions sync.Map // of *session by id; changed under mu

	mu    sync.Mutex
	count int // of sessions
	size  int // the sum of their sizes
}

// NewCache returns a Cache for at most so many sessions and so much memory. A client
// that gets no session still fetches, in full.
func NewCache(slots, maxBytes int) *Cache {
	return &Cache{slots: slots, maxBytes: maxBytes}
}

// Request is the part of a Fetch request that concerns its session.
type Request struct {
	SessionID, Epoch int32
	TopicIDs         bool // the request's version has them
	Wants            []Want
	Forgotten        []Key
	// View is comparable, and stands for all else that decides what a read finds,
	// such as who asks. No partition dozes through a change of it.
	View any
}

// Fetch is a request between Begin and End.
type Fetch struct {
	// Wants lists each partition to be read once, in the order to read them.
	// The caller may rearrange it.
	Wants []Want
	// Dozing says that the session has more partitions, which are not to be read
	// unless Stirred returns them.
	Dozing bool

	topicIDs bool
	create   bool     // a full fetch that asks for a session
	session  *session // of an incremental fetch
	epoch    int32    // that Begin left the session at
}

// Begin works out what a request asks for, and takes over its Wants. nameOf
// returns the name of a topic, or "". An error is for the request as a whole.
func (c *Cache) Begin(req Request, nameOf func(ids.TopicID) string, now time.Time) (Fetch, error) {
	s := c.find(req.SessionID)
	if req.Epoch == initialEpoch || req.Epoch == finalEpoch {
		if s != nil {
			c.mu.Lock()
			c.remove(s)
			c.mu.Unlock()
		}
		return Fetch{Wants: distinct(req.Wants), topicIDs: req.TopicIDs, create: req.Epoch == initialEpoch}, nil
	}
	if s == nil {
		return Fetch{}, kerr.FetchSessionIDNotFound
	}
	f, resized, err := s.begin(req, nameOf, now)
	switch empty := len(f.Wants) == 0 && !f.Dozing; {
	case err != nil, !resized && !empty, c.recount(s, now):
		return f, err
	case empty:
		return Fetch{Wants: distinct(req.Wants)}, nil
	default:
		return Fetch{}, kerr.FetchSessionIDNotFound
	}
}

func (c *Cache) find(id int32) *session {
	s, _ := c.sessions.Load(id)
	found, _ := s.(*session)
	return found
}

// recount takes note of a session's new size, and reports whether the session stays.
func (c *Cache) recount(s *session, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.find(s.id) != s {
		return false
	}
	s.mu.Lock()
	used := s.usage()
	s.mu.Unlock()
	c.size, s.counted = c.size-s.counted.bytes+used.bytes, used
	stays := used.partitions > 0 && c.makeRoom(0, 0, used.partitions, now)
	if !stays {
		c.remove(s)
	}
	return stays
}

// End takes the result for each of f.Wants, in the same order, and returns the
// response. Results with records are left out only if that has an error.
func (c *Cache) End(f Fetch, results []wire.FetchResult, now time.Time) wire.FetchResponse {
	switch {
	case f.create:
		return wire.FetchResponse{SessionID: c.create(f, results, now), Partitions: results}
	case f.session != nil:
		return f.session.end(f, results)
	default:
		return wire.FetchResponse{Partitions: results}
	}
}

// Withhold is End for a response that tells the client nothing. It creates no session,
// and one that exists keeps its news for the next fetch.
func (c *Cache) Withhold(f Fetch) wire.FetchResponse {
	f.create, f.Wants = false, nil
	return c.End(f, nil, time.Time{})
}

// create returns the id of a new session, or noSession if there is no room.
func (c *Cache) create(f Fetch, results []wire.FetchResult, now time.Time) int32 {
	size := 0
	for _, want := range f.Wants {
		size += want.size()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.makeRoom(1, size, len(f.Wants), now) {
		return noSession
	}
	s := &session{epoch: nextEpoch(initialEpoch), topicIDs: f.topicIDs, created: now, byKey: make(map[Key]*entry, len(f.Wants))}
	for i, want := range f.Wants {
		s.put(want).told = boundsOf(&results[i])
	}
	s.counted = s.usage()
	// Ids are random so that one from before a restart finds no session.
	for s.id == noSession || c.find(s.id) != nil {
		s.id = rand.Int32N(math.MaxInt32)
	}
	c.count, c.size = c.count+1, c.size+s.size
	c.sessions.Store(s.id, s)
	return s.id
}

// makeRoom evicts until there are so many free slots and bytes, on behalf of a
// session with that many partitions. It reports whether there are.
func (c *Cache) makeRoom(slots, bytes, partitions int, now time.Time) bool {
	for c.count+slots > c.slots || c.size+bytes > c.maxBytes {
		victim := c.victim(partitions, now)
		if victim == nil || bytes > c.maxBytes {
			return false
		}
		c.remove(victim)
	}
	return true
}

// victim returns the session that has been unused for longest, if it is stale,
// or else the smallest unprotected one with fewer partitions than given, or nil.
func (c *Cache) victim(partitions int, now time.Time) *session {
	var stalest, smallest *session
	for _, value := range c.sessions.Range {
		s := value.(*session)
		used := s.lastUsed()
		if now.Sub(used) > protectedFor && (stalest == nil || used.Before(stalest.lastUsed())) {
			stalest = s
		}
		if used.Sub(s.created) > protectedFor && s.counted.partitions < partitions {
			smallest, partitions = s, s.counted.partitions
		}
	}
	return cmp.Or(stalest, smallest)
}

// Expire removes the sessions that were last used before a time, and returns how many are left.
func (c *Cache) Expire(before time.Time) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, value := range c.sessions.Range {
		if s := value.(*session); s.lastUsed().Before(before) {
			c.remove(s)
		}
	}
	return c.count
}

func (c *Cache) remove(s *session) {
	if c.sessions.CompareAndDelete(s.id, s) {
		c.count, c.size = c.count-1, c.size-s.counted.bytes
		s.close()
	}
}

// distinct keeps one Want for each partition, in place: the last, in the
// position of the first.
func distinct(wants []Want) []Want {
	if len(wants) < 2 {
		return wants
	}
	position := make(map[Key]int, len(wants))
	kept := wants[:0]
	for _, want := range wants {
		if i, seen := position[want.Key]; seen {
			kept[i] = want
		} else {
			position[want.Key] = len(kept)
			kept = append(kept, want)
		}
	}
	return kept
}
