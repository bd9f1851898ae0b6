package mesh

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxCalls bounds the calls that one link has in progress at the leader. Any
	// more get an empty reply, as does one that the leader cannot take.
	maxCalls = 1024
	// partingWait is how long a leader that has stepped down gets for its reply. The
	// call may be the very cause, and would be refused if it were repeated.
	partingWait = 250 * time.Millisecond
	// callIDLen is the length of the number that begins a call and its reply.
	callIDLen = 8
)

// calls is the calls on one link, in both directions.
type calls struct {
	last      atomic.Uint64
	waiting   sync.Map // by id, the chan []byte for each reply
	answering atomic.Int32
}

// Call has the leader's Handle answer a call, once there is a leader. It returns no
// reply if that one was lost meanwhile, and the call may or may not have reached it.
func (m *Mesh) Call(ctx context.Context, call []byte) []byte {
	for {
		m.mu.Lock()
		leads, leader, changed := m.view.Leads, m.leader, m.changed
		m.mu.Unlock()
		switch {
		case leader != nil:
			return leader.call(ctx, call, changed)
		case leads:
			return m.opts.Handle(ctx, call)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

func (l *link) call(ctx context.Context, call []byte, superseded <-chan struct{}) []byte {
	id, replied := l.calls.last.Add(1), make(chan []byte, 1)
	l.calls.waiting.Store(id, replied)
	defer l.calls.waiting.Delete(id)
	l.send(append(binary.BigEndian.AppendUint64([]byte{callFrame}, id), call...))
	for late := (<-chan time.Time)(nil); ; {
		select {
		case reply := <-replied:
			return reply
		case <-superseded:
			superseded, late = nil, time.After(partingWait)
		case <-late:
			return nil
		case <-l.ended:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

var errShortCall = errors.New("a call or its reply is cut short")

func (c *calls) finish(body []byte) error {
	if len(body) < callIDLen {
		return errShortCall
	}
	if replied, ok := c.waiting.LoadAndDelete(binary.BigEndian.Uint64(body)); ok {
		replied.(chan []byte) <- bytes.Clone(body[callIDLen:])
	}
	return nil
}

// answer starts to answer a call that came over l.
func (m *Mesh) answer(ctx context.Context, l *link, body []byte, helpers *sync.WaitGroup) error {
	if len(body) < callIDLen {
		return errShortCall
	}
	header := append([]byte{replyFrame}, body[:callIDLen]...)
	if l.calls.answering.Load() >= maxCalls {
		l.send(header)
		return nil
	}
	l.calls.answering.Add(1)
	call := bytes.Clone(body[callIDLen:])
	helpers.Go(func() {
		defer l.calls.answering.Add(-1)
		l.send(append(header, m.opts.Handle(ctx, call)...))
	})
	return nil
}
