package membership

import (
	"errors"
	"time"

	"github.com/odradek-mq/odradek/internal/membership/mesh"
	"github.com/odradek-mq/odradek/internal/quorum"
)

// A batch takes no more requests and messages once it has this many, or once its
// proposals have this many bytes.
const (
	maxBatchEvents = 1024
	maxBatchBytes  = 4 << 20
)

// loop is the state of the goroutine that owns the quorum.
type loop struct {
	*Member
	tick    time.Duration
	office  *office // nil unless this node decides
	status  quorum.Status
	ledTerm uint64

	outOfTouch time.Duration // counted in ticks
}

func (m *Member) loop() {
	l := loop{Member: m, tick: m.opts.Settings.Quorum.ElectionTimeout / quorum.ElectionTicks}
	if err := l.run(); err != nil {
		m.fail(err)
	}
}

func (l *loop) run() error {
	ticker := time.NewTicker(l.tick)
	defer ticker.Stop()
	for {
		if err := l.settle(); err != nil {
			return err
		}
		// Between batches, no reply waits for the snapshot.
		if err := l.quorum.Compact(); err != nil {
			return err
		}
		// A ticker that nobody waits on costs nothing, and a lone node needs none.
		var ticks <-chan time.Time
		if l.quorum.Image().NumMembers() > 1 {
			ticks = ticker.C
		}

		var err error
		select {
		case <-l.alive.Done():
			return nil
		case <-ticks:
			err = l.elapse()
		case <-l.mesh.News():
		case message := <-l.mesh.Inbox():
			err = l.quorum.Step(message)
		case r := <-l.openRequests():
			err = l.decide(r)
		}
		if err == nil {
			err = l.fillBatch()
		}
		if err != nil {
			return err
		}
	}
}

// fillBatch takes what came in during the last sync, to share the next.
func (l *loop) fillBatch() (err error) {
	for n := 1; n < maxBatchEvents && err == nil; n++ {
		select {
		case message := <-l.mesh.Inbox():
			err = l.quorum.Step(message)
		case r := <-l.openRequests():
			err = l.decide(r)
		default:
			return nil
		}
	}
	return err
}

// openRequests returns nil while the leader cannot decide just yet. A node that
// does not lead takes requests in order to refuse them.
func (l *loop) openRequests() <-chan *request {
	if l.office == nil && l.status.Leader == l.quorum.ID() || l.office != nil && l.office.busy() {
		return nil
	}
	return l.requests
}

func (l *loop) decide(r *request) error {
	if !l.inOffice() {
		r.finish(false)
		return nil
	}
	return l.office.decide(r)
}

// inOffice asks Raft, since any message or tick may have ended the term.
func (l *loop) inOffice() bool {
	status := l.quorum.Status()
	return l.office != nil && status.Deciding && status.Term == l.office.term
}

func (l *loop) elapse() error {
	l.mesh.Elapse(l.tick)
	l.noteTouch()
	if l.quorum.Tick(); !l.inOffice() {
		return nil
	}
	return l.office.keepUp(l.tick)
}

// settle works until neither Raft nor the controller has anything left to do.
func (l *loop) settle() error {
	for {
		if err := l.quorum.Flush(l.mesh.Send, l.feed.add); err != nil {
			return err
		}
		if err := l.observe(); err != nil {
			return err
		}
		var again bool
		var err error
		switch {
		case l.office != nil:
			again, err = l.office.govern()
		case l.status.Deciding:
			again = true
			l.office, err = takeOffice(l.Member, l.status)
		default:
			again = l.forgetLostLeader()
		}
		if !again || err != nil {
			return err
		}
	}
}

// observe passes on where the log now stands.
func (l *loop) observe() error {
	l.status = l.quorum.Status()
	leads := l.status.Leader == l.quorum.ID()
	if leads {
		l.ledTerm = l.status.Term
	}
	l.leader.Store(uint64(l.status.Leader))
	l.lastTerm.Store(l.status.Term)
	l.lastApplied.Store(l.status.Applied)
	l.mesh.SetView(mesh.View{Image: l.quorum.Image(), Applied: l.status.Applied, Leads: leads, LedTerm: l.ledTerm})
	l.feed.reach(l.status.Applied)

	if l.office != nil {
		if l.office.answer(l.status); !l.inOffice() {
			l.office.leave()
			l.office = nil
		}
	}
	if joined := l.joinedAt.Load(); joined != 0 && l.mesh.DisownedAt() > joined {
		return errors.New("while this node was out of reach, the cluster gave its id to another or forgot it: start it again to rejoin")
	}
	return nil
}

// forgetLostLeader starts an election with no time-out, if the links show that the
// leader has stopped or stepped down.
func (l *loop) forgetLostLeader() bool {
	if l.status.Leader == 0 {
		return false
	}
	leader := l.mesh.Peer(l.status.Leader)
	lost := leader.Gone || leader.Resigned == l.status.Term
	if lost {
		l.quorum.ForgetLeader()
	}
	return lost
}
