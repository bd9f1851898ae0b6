package api

import (
	"sync/atomic"
	"time"
	"weak"

	"github.com/odradek-mq/odradek/internal/auth/acl"
)

// aclEditions numbers the sets of ACLs that fetches see, so that a session can notice a change
// without keeping the old set alive. No number stands for two sets.
type aclEditions struct {
	latest atomic.Pointer[aclEdition]
	count  atomic.Uint64
}

type aclEdition struct {
	set    acl.Set
	number uint64
}

func (e *aclEditions) of(set *acl.Set) uint64 {
	edition := e.latest.Load()
	if edition == nil || edition.set != *set {
		edition = &aclEdition{*set, e.count.Add(1)}
		e.latest.Store(edition)
	}
	return edition.number
}

// sweepSessionsLater sees to it that sessions go when their clients have. The timer runs only
// while there are sessions, and keeps no stopped node alive, so it needs no closing.
func (s *Service) sweepSessionsLater() {
	if s.sweepDue.Load() || !s.sweepDue.CompareAndSwap(false, true) {
		return
	}
	service := weak.Make(s)
	time.AfterFunc(s.longestWait()/2, func() {
		if s := service.Value(); s != nil {
			s.sweepSessions()
		}
	})
}

// sweepSessions spares a client that has waited as long as a fetch can, and then been idle
// for as long as a connection can.
func (s *Service) sweepSessions() {
	s.sweepDue.Store(false) // first, so that no session made meanwhile is left without a sweep
	wait := s.longestWait()
	if s.sessions.Expire(s.Now().Add(-wait).Add(-wait)) > 0 {
		s.sweepSessionsLater()
	}
}
