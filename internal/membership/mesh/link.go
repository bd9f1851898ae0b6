package mesh

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/peer"
)

const (
	// maxQueued bounds the frames that wait to be sent on a link. One that falls
	// so far behind is closed.
	maxQueued = 4096
	// pingsPerSession is how often a link is pinged, at the least, within the
	// session that its other end allows.
	pingsPerSession = 4
	// minPingInterval keeps what the other end says from making a link spin.
	minPingInterval = 10 * time.Millisecond
)

// The first byte of a frame says what the rest is.
const (
	pingFrame  = 'P'
	raftFrame  = 'R'
	callFrame  = 'C'
	replyFrame = 'A'
)

// ping is a sign of life, and says whether its sender leads.
type ping struct {
	Leads   bool
	Backed  bool // it leads, and has lately heard a majority and the receiver
	LedTerm uint64
	// DisownedAt is an index at which the leader's log lacks the receiver, or 0.
	DisownedAt uint64
	Stalled    bool
}

func (p ping) frame() []byte {
	b := kbin.AppendBool(kbin.AppendBool([]byte{pingFrame}, p.Leads), p.Backed)
	b = kbin.AppendInt64(kbin.AppendInt64(b, int64(p.LedTerm)), int64(p.DisownedAt))
	return kbin.AppendBool(b, p.Stalled)
}

func decodePing(body []byte) ping {
	r := kbin.Reader{Src: body}
	return ping{Leads: r.Bool(), Backed: r.Bool(), LedTerm: uint64(r.Int64()), DisownedAt: uint64(r.Int64()), Stalled: r.Bool()}
}

// link is one connection to another member.
type link struct {
	conn    *peer.Conn
	peer    Identity
	queue   chan []byte
	pingNow chan struct{}
	ended   <-chan struct{}
	calls   calls

	ping ping // the last that was heard; guarded by Mesh.mu
}

// runLink returns when the link has ended, and reports whether the other end was
// ever heard. Until then it does not count, since it may be able only to send.
func (m *Mesh) runLink(ctx context.Context, conn *peer.Conn, other Identity) bool {
	ctx, end := context.WithCancel(ctx)
	defer context.AfterFunc(m.alive, end)()
	context.AfterFunc(ctx, conn.Close)
	l := &link{conn: conn, peer: other, queue: make(chan []byte, maxQueued), pingNow: make(chan struct{}, 1), ended: ctx.Done()}

	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer end()
	helpers.Go(func() {
		defer end()
		m.write(l)
	})

	first, err := conn.Receive(m.opts.Session)
	if err != nil || len(first) == 0 || first[0] != pingFrame {
		return false
	}
	l.ping = decodePing(first[1:])
	m.attach(l)
	defer m.detach(l)
	chans.Signal(l.pingNow) // in case the view changed before the link was attached
	err = m.read(ctx, l, &helpers)
	m.opts.Logger.Debug("a link ended", "node", other.Address, "reason", err)
	return true
}

func (m *Mesh) write(l *link) {
	pings := time.NewTicker(max(min(m.opts.Interval, l.peer.Session/pingsPerSession), minPingInterval))
	defer pings.Stop()
	for frame := m.pingFor(l); l.conn.Send(frame) == nil; {
		select {
		case <-l.ended:
			return
		case frame = <-l.queue:
		case <-l.pingNow:
			frame = m.pingFor(l)
		case <-pings.C:
			frame = m.pingFor(l)
		}
	}
}

func (m *Mesh) pingFor(l *link) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := ping{Leads: m.view.Leads, Backed: m.backs(l.peer.RaftID), LedTerm: m.view.LedTerm, Stalled: m.stalled.Load()}
	if p.Leads && m.view.Image.MemberByRaftID(l.peer.RaftID) == nil {
		p.DisownedAt = m.view.Applied
	}
	return p.frame()
}

// read never waits for anything but the next frame.
func (m *Mesh) read(ctx context.Context, l *link, helpers *sync.WaitGroup) error {
	for {
		frame, err := l.conn.Receive(m.opts.Session)
		if err != nil {
			return err
		}
		if len(frame) == 0 {
			return errors.New("a frame is empty")
		}
		switch kind, body := frame[0], frame[1:]; kind {
		case pingFrame:
			m.heard(l, decodePing(body))
		case raftFrame:
			err = m.deliver(l, body)
		case callFrame:
			err = m.answer(ctx, l, body, helpers)
		case replyFrame:
			err = l.calls.finish(body)
		default:
			err = fmt.Errorf("frame type %q is unknown", kind)
		}
		if err != nil {
			return err
		}
	}
}

func (m *Mesh) deliver(l *link, body []byte) error {
	message := new(raftpb.Message)
	if err := proto.Unmarshal(body, message); err != nil {
		return err
	}
	if from, to := ids.RaftID(message.GetFrom()), ids.RaftID(message.GetTo()); from != l.peer.RaftID || to != m.opts.RaftID {
		return fmt.Errorf("a Raft message from %x to %x is on the wrong link", from, to)
	}
	select {
	case m.inbox <- message:
	default:
	}
	return nil
}

// Send passes a Raft message on, and reports whether there was a link to take it.
func (m *Mesh) Send(message *raftpb.Message) bool {
	m.mu.Lock()
	var l *link
	if p := m.peers[ids.RaftID(message.GetTo())]; p != nil && len(p.links) > 0 {
		l = p.links[0]
	}
	m.mu.Unlock()
	if l == nil {
		return false
	}
	frame, err := proto.MarshalOptions{}.MarshalAppend([]byte{raftFrame}, message)
	return err == nil && l.send(frame)
}

// send never blocks.
func (l *link) send(frame []byte) bool {
	select {
	case l.queue <- frame:
		return true
	default:
		l.conn.Close()
		return false
	}
}
