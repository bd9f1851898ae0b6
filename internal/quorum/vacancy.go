package quorum

import (
	"go.etcd.io/raft/v3"

	"github.com/odradek-mq/odradek/internal/ids"
)

// vacancy is a time when there is no leader to wait for: after a start, and after
// the leader was seen to go. The voters then campaign in turn, a tick apart, rather
// than wait out a time-out. Pre-vote makes a needless campaign harmless.
type vacancy struct {
	open  bool
	term  uint64     // it closes when this ends, so that an election can take its time
	gone  ids.RaftID // the leader that went, which takes no turn
	turn  int
	tried bool // in this turn
}

// Tick advances Raft's clock. A node that is the only member needs none.
func (q *Quorum) Tick() {
	q.node.Tick()
	q.vacancy.turn++
	q.vacancy.tried = false
}

// ForgetLeader is for when the leader is known to have stopped or stepped down.
func (q *Quorum) ForgetLeader() {
	s := q.Status()
	q.vacancy = vacancy{open: true, term: s.Term, gone: s.Leader}
	_ = q.node.ForgetLeader() // a local message is never refused
}

// campaignIfDue reports whether it gave Raft work.
func (q *Quorum) campaignIfDue() bool {
	v := &q.vacancy
	if !v.open || v.tried {
		return false
	}
	if s := q.node.BasicStatus(); s.Lead != raft.None || s.GetTerm() != v.term {
		v.open = false
		return false
	}
	var voters []ids.RaftID
	for member := range q.image.Members() {
		if member.Voter && member.RaftID != v.gone {
			voters = append(voters, member.RaftID)
		}
	}
	if len(voters) == 0 || voters[v.turn%len(voters)] != q.store.id {
		return false
	}
	v.tried = true
	_ = q.node.Campaign() // a local message is never refused
	return q.node.HasReady()
}
