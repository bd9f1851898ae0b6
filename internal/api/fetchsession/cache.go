// Package fetchsession keeps Kafka's incremental fetch sessions, in which a
// client lists only the partitions that it has moved in, and is told only of
// those that have news.
//
// It only computes, and is given the time. A Cache is safe for concurrent use.
package fetchsession

import (
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/wire"
)

const (
	// MaxBytes bounds the memory of all sessions together: about half a million
	// partitions. A client that gets no session still fetches, in full.
	MaxBytes = 128 << 20

	// protectedFor is how long a session is safe from eviction after its last
	// use and, against a larger session, after its creation.
	protectedFor = 2 * time.Minute
)

// The protocol's special values.
const (
	noSession    = 0
	initialEpoch = 0  // a full fetch that asks for a new session
	finalEpoch   = -1 // a full fetch that asks for none
)

// Cache holds a node's sessions.
type Cache struct {
	slots, maxBytes int

	mu       sync.Mutex
	sessions map[int32]*session
	size     int // the sum of the sessions' sizes
}

// NewCache returns a Cache for at most so many sessions and so much memory.
func NewCache(slots, maxBytes int) *Cache {
	return &Cache{slots: slots, maxBytes: maxBytes, sessions: make(map[int32]*session)}
}

// Request is the part of a Fetch request that concerns its session.
type Request struct {
	SessionID, Epoch int32
	TopicIDs         bool // the request's version has them
	Wants            []Want
	Forgotten        []Key
}

// Fetch is a request between Begin and End.
type Fetch struct {
	// Wants lists each partition to be read once, in the order to read them.
	// The caller may rearrange it.
	Wants []Want

	topicIDs bool
	create   bool     // a full fetch that asks for a session
	session  *session // of an incremental fetch
	epoch    int32    // that Begin left the session at
}

// Begin works out what a request asks for, and takes over its Wants. nameOf
// returns the name of a topic, or "". An error is for the request as a whole.
func (c *Cache) Begin(req Request, nameOf func(ids.TopicID) string, now time.Time) (Fetch, error) {
	if req.Epoch == initialEpoch || req.Epoch == finalEpoch {
		if req.SessionID != noSession {
			c.mu.Lock()
			c.remove(c.sessions[req.SessionID])
			c.mu.Unlock()
		}
		return Fetch{Wants: distinct(req.Wants), topicIDs: req.TopicIDs, create: req.Epoch == initialEpoch}, nil
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.sessions[req.SessionID]
	switch {
	case s == nil:
		return Fetch{}, kerr.FetchSessionIDNotFound
	case s.epoch != req.Epoch:
		return Fetch{}, kerr.InvalidFetchSessionEpoch
	case s.topicIDs != req.TopicIDs:
		return Fetch{}, kerr.FetchSessionTopicIDError
	}
	c.size -= s.size
	for _, want := range req.Wants {
		s.put(want)
	}
	s.forget(req.Forgotten)
	c.size += s.size
	s.epoch, s.used = nextEpoch(s.epoch), now

	switch {
	case len(s.order) == 0:
		c.remove(s)
		return Fetch{Wants: distinct(req.Wants)}, nil
	case !c.makeRoom(0, 0, len(s.order), now):
		c.remove(s)
		return Fetch{}, kerr.FetchSessionIDNotFound
	}
	return Fetch{Wants: s.wants(nameOf), session: s, epoch: s.epoch}, nil
}

// End takes the result for each of f.Wants, in the same order, and returns the
// response. Results with records are left out only if that has an error.
func (c *Cache) End(f Fetch, results []wire.FetchResult, now time.Time) wire.FetchResponse {
	if !f.create && f.session == nil {
		return wire.FetchResponse{Partitions: results}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case f.create:
		return wire.FetchResponse{SessionID: c.create(f, results, now), Partitions: results}
	case f.session.epoch != f.epoch:
		// The client gave up on this fetch, and went on over another connection.
		return wire.FetchResponse{SessionID: f.session.id, ErrorCode: kerr.InvalidFetchSessionEpoch.Code}
	default:
		return wire.FetchResponse{SessionID: f.session.id, Partitions: f.session.news(f.Wants, results)}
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
	if !c.makeRoom(1, size, len(f.Wants), now) {
		return noSession
	}
	s := &session{
		epoch: nextEpoch(initialEpoch), topicIDs: f.topicIDs, created: now, used: now,
		byKey: make(map[Key]*entry, len(f.Wants)),
	}
	for i, want := range f.Wants {
		s.put(want).told = boundsOf(&results[i])
	}
	// Ids are random so that one from before a restart finds no session.
	for s.id == noSession || c.sessions[s.id] != nil {
		s.id = rand.Int32N(math.MaxInt32)
	}
	c.sessions[s.id] = s
	c.size += s.size
	return s.id
}

// makeRoom evicts until there are so many free slots and bytes, on behalf of a
// session with that many partitions. It reports whether there are.
func (c *Cache) makeRoom(slots, bytes, partitions int, now time.Time) bool {
	for len(c.sessions)+slots > c.slots || c.size+bytes > c.maxBytes {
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
	for _, s := range c.sessions {
		if now.Sub(s.used) > protectedFor && (stalest == nil || s.used.Before(stalest.used)) {
			stalest = s
		}
		if s.used.Sub(s.created) > protectedFor && len(s.order) < partitions {
			smallest, partitions = s, len(s.order)
		}
	}
	if stalest != nil {
		return stalest
	}
	return smallest
}

func (c *Cache) remove(s *session) {
	if s != nil {
		delete(c.sessions, s.id)
		c.size -= s.size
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
