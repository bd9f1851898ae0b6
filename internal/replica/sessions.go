package replica

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/replica/stream"
)

func (m *Manager) serveFollower(ctx context.Context, call *peer.Call) {
	var hello stream.Hello
	if err := call.Hello(&hello); err != nil {
		call.Refuse(err)
		return
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := newSession(m, hello, stop)
	if err := m.sessions.admit(s, m.vetFollower); err != nil {
		call.Refuse(err)
		return
	}
	defer m.sessions.release(s)
	conn, err := call.Accept(nil)
	if err == nil {
		err = s.run(ctx, conn)
	}
	m.opts.Logger.Debug("a follower's stream ended", "follower", hello.Follower, "error", err)
}

// vetFollower accepts only the run of a follower that this node knows as its latest.
func (m *Manager) vetFollower(hello *stream.Hello) error {
	image := m.image.Load()
	if err := m.vetCallee(image, hello.ClusterID, hello.Leader); err != nil {
		return err
	}
	if b := image.Broker(hello.Follower); b == nil || b.Epoch != hello.Epoch {
		return fmt.Errorf("node %d does not know node %d at broker epoch %d", m.opts.NodeID, hello.Follower, hello.Epoch)
	}
	return nil
}

// sessions holds at most one session for each follower, so that what a follower
// said earlier can never overtake what it says later.
type sessions struct {
	mu     sync.Mutex
	byNode map[ids.NodeID]*session
	closed bool
}

// admit ends the follower's earlier session, and puts s in its place.
func (t *sessions) admit(s *session, vet func(*stream.Hello) error) error {
	for {
		earlier, err := t.tryAdmit(s, vet)
		if earlier == nil {
			return err
		}
		earlier.stop()
		<-earlier.ended
	}
}

func (t *sessions) tryAdmit(s *session, vet func(*stream.Hello) error) (earlier *session, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil, errors.New("the leader is stopping")
	}
	if err := vet(&s.hello); err != nil {
		return nil, err
	}
	if earlier = t.byNode[s.hello.Follower]; earlier == nil {
		if t.byNode == nil {
			t.byNode = make(map[ids.NodeID]*session)
		}
		t.byNode[s.hello.Follower] = s
	}
	return earlier, nil
}

func (t *sessions) release(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byNode, s.hello.Follower)
	close(s.ended)
}

// review follows a change of the metadata. It ends the sessions that would now be
// refused, and has the others try the positions that were ahead of this node.
func (t *sessions) review(vet func(*stream.Hello) error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.byNode {
		if vet(&s.hello) != nil {
			s.stop()
			continue
		}
		s.metadataChanged.Store(true)
		chans.Signal(s.agenda.wake)
	}
}

// close ends every session, and waits for that.
func (t *sessions) close() {
	t.mu.Lock()
	open := t.byNode
	t.byNode, t.closed = nil, true
	t.mu.Unlock()
	for _, s := range open {
		s.stop()
		<-s.ended
	}
}
