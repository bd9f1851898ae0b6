package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

const (
	maxSessions = 100
	// maxOwn bounds those of one user, whose least recently used then ends.
	maxOwn = 10
	// A session ends once it has been unused for maxIdle, or has lasted for maxAge.
	maxIdle = 30 * time.Minute
	maxAge  = 8 * time.Hour
	// checkInterval is how soon a session follows a password that was changed or deleted.
	checkInterval = time.Minute
)

// session is somebody who is logged in.
type session struct {
	// user is empty if a token stands for it.
	user   string
	client *admin.Client
	// valid reports whether the credentials still hold.
	valid func(context.Context) bool
	// release is called once it has ended.
	release func()

	life context.Context
	end  context.CancelFunc
	used atomic.Int64 // in Unix nanoseconds
}

func (s *session) touch() { s.used.Store(time.Now().UnixNano()) }

// sessions has them by their secret keys.
type sessions struct {
	life     context.Context
	end      context.CancelFunc
	watchers sync.WaitGroup

	mu    sync.Mutex
	byKey map[string]*session
}

func newSessions() *sessions {
	life, end := context.WithCancel(context.Background())
	return &sessions{life: life, end: end, byKey: map[string]*session{}}
}

// find returns nil for a key that is unknown.
func (all *sessions) find(key string) *session {
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.byKey[key]
	if s == nil || s.life.Err() != nil {
		return nil
	}
	s.touch()
	return s
}

// add returns the session that the key then has. If that is not s, the caller has to release s.
func (all *sessions) add(key string, s *session) (*session, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.makeRoom(s.user)
	switch present := all.byKey[key]; {
	case present != nil && present.life.Err() == nil:
		return present, nil
	case all.life.Err() != nil:
		return nil, problem{http.StatusServiceUnavailable, "the node is stopping"}
	case len(all.byKey) >= maxSessions:
		return nil, problem{http.StatusTooManyRequests, "too many are logged in at this node; use the console of another"}
	}
	s.life, s.end = context.WithTimeout(all.life, maxAge)
	s.touch()
	all.byKey[key] = s
	all.watchers.Go(func() {
		s.watch()
		all.remove(key, s)
		s.release()
	})
	return s, nil
}

func (all *sessions) makeRoom(user string) {
	var own []string
	for key, s := range all.byKey {
		if s.user == user {
			own = append(own, key)
		}
	}
	if user != "" && len(own) >= maxOwn {
		key := slices.MinFunc(own, func(a, b string) int { return cmp.Compare(all.byKey[a].used.Load(), all.byKey[b].used.Load()) })
		all.byKey[key].end()
		delete(all.byKey, key)
	}
}

func (all *sessions) remove(key string, s *session) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byKey[key] == s {
		delete(all.byKey, key)
	}
}

// watch returns when the session has ended.
func (s *session) watch() {
	defer s.end()
	for checks := time.Tick(checkInterval); ; {
		select {
		case <-s.life.Done():
			return
		case now := <-checks:
			if now.Sub(time.Unix(0, s.used.Load())) >= maxIdle || !s.valid(s.life) {
				return
			}
		}
	}
}

func (all *sessions) close() {
	all.mu.Lock()
	all.end()
	all.mu.Unlock()
	all.watchers.Wait()
}
