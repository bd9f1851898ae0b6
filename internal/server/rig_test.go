package server

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/odradek-mq/odradek/internal/api"
	"github.com/odradek-mq/odradek/internal/clients"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The APIs of the fake handler. A reply is the request's id, then any payloads.
const (
	ahead   int16 = iota // like Produce
	alone                // like any other
	costly               // like any other, with a huge overhead
	silent               // like Produce with acks=0
	broken               // fails when it is served
	unknown              // fails when it is admitted
)

const (
	testIdle     = 10 * time.Minute
	testMaxFrame = 32 << 20
	testBudget   = 1 << 20
)

// rig is a server on in-memory pipes, with a fake handler.
type rig struct {
	*testing.T
	server   *Server
	listener *pipeListener

	mu      sync.Mutex
	served  []int32
	replies map[int32]*fakeReply
	log     bytes.Buffer
}

// run runs a test on fake time, and fails it if a goroutine or memory is left.
func run(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		listener := &pipeListener{accepted: make(chan any), closed: make(chan struct{})}
		r := newRig(t, listener)
		r.listener = listener
		test(r)
	})
}

func newRig(t *testing.T, socket net.Listener) *rig {
	r := &rig{T: t, replies: map[int32]*fakeReply{}}
	r.server = Start(Options{
		Listeners: []Listener{{Socket: socket, Name: "TEST"}},
		Settings:  &config.Broker{SocketRequestMaxBytes: testMaxFrame, QueuedMaxRequestBytes: testBudget, ConnectionsMaxIdle: testIdle},
		Logger:    slog.New(slog.NewTextHandler(r, nil)),
	})
	r.server.open(func(context.Context, *clients.Conn) Handler { return r })
	t.Cleanup(func() {
		r.server.Close()
		if b := &r.server.budget; b.free.Load() != testBudget || b.debtor.Load() != nil || len(b.waiters) > 0 {
			t.Errorf("the budget ends with %d of %d bytes, debtor %v, %d waiters", b.free.Load(), testBudget, b.debtor.Load(), len(b.waiters))
		}
	})
	return r
}

func (r *rig) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

func (r *rig) Admit(kind wire.Kind, _ int) (api.Admission, error) {
	switch kind.Key {
	case unknown:
		return api.Admission{}, errors.New("no such API")
	case costly:
		return api.Admission{Overhead: 100 * testBudget}, nil
	default:
		return api.Admission{RunsAhead: kind.Key == ahead || kind.Key == silent}, nil
	}
}

func (r *rig) Serve(frame []byte) (api.Reply, error) {
	key, id := wire.KindOf(frame).Key, int32(binary.BigEndian.Uint32(frame[wire.KindLen:]))
	if !bytes.Equal(frame, request(key, id, len(frame))[wire.SizeLen:]) {
		r.Errorf("request %d was damaged on its way", id)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.served = append(r.served, id)
	switch {
	case key == broken:
		return nil, errors.New("malformed")
	case key == silent:
		return nil, nil
	case r.replies[id] != nil:
		return r.replies[id], nil
	default:
		return &fakeReply{id: id}, nil
	}
}

// script returns the reply that request id will get, to be set up beforehand.
func (r *rig) script(id int32) *fakeReply {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replies[id] = &fakeReply{id: id}
	return r.replies[id]
}

// hold keeps the replies to some requests waiting until release is called.
func (r *rig) hold(ids ...int32) (release func()) {
	ready := make(chan struct{})
	for _, id := range ids {
		r.script(id).ready = ready
	}
	return func() { close(ready) }
}

func (r *rig) wantServed(ids ...int32) {
	r.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.served, ids) {
		r.Fatalf("served %v, want %v", r.served, ids)
	}
}

func (r *rig) wantLogged(text string, times int) {
	r.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := strings.Count(r.log.String(), text); got != times {
		r.Fatalf("%q was logged %d times, want %d:\n%s", text, got, times, &r.log)
	}
}

type fakeReply struct {
	id       int32
	ready    chan struct{} // nil if it is ready from the start
	size     int
	buffer   int // if set, the reply is padded to fill half of a buffer of this size
	payloads []*fakePayload
}

func (f *fakeReply) Size() int { return f.size }

func (f *fakeReply) Ready() bool {
	select {
	case <-f.ready:
		return true
	default:
		return f.ready == nil
	}
}

func (f *fakeReply) AppendTo(ctx context.Context, out *wire.Replies) {
	if !f.Ready() {
		select {
		case <-f.ready:
		case <-ctx.Done():
		}
	}
	out.Bytes = binary.BigEndian.AppendUint32(out.Bytes, uint32(f.id))
	if f.buffer > 0 {
		out.Bytes = append(make([]byte, 0, f.buffer), out.Bytes...)[:len(out.Bytes)+f.buffer/2]
	}
	for _, p := range f.payloads {
		out.Splices = append(out.Splices, wire.Splice{At: len(out.Bytes), Payload: p})
		out.Bytes = append(out.Bytes, '|')
	}
}

// withPayloads adds payloads, and returns what the client should get after the id.
func (f *fakeReply) withPayloads(sizes ...int) (want []byte) {
	for i, size := range sizes {
		p := &fakePayload{data: pattern(int32(i), size)}
		f.payloads = append(f.payloads, p)
		want = append(append(want, p.data...), '|')
	}
	return want
}

func (f *fakeReply) wantReleased(t *testing.T) {
	t.Helper()
	synctest.Wait()
	for i, p := range f.payloads {
		if n := p.released.Load(); n != 1 {
			t.Errorf("payload %d was released %d times", i, n)
		}
	}
}

type fakePayload struct {
	data     []byte
	err      error
	copied   atomic.Int64
	released atomic.Int32
}

func (p *fakePayload) Len() int { return len(p.data) }
func (p *fakePayload) Release() { p.released.Add(1) }

func (p *fakePayload) ReadAt(b []byte, off int64) (int, error) {
	if p.err != nil {
		return 0, p.err
	}
	p.copied.Add(int64(len(b)))
	return copy(b, p.data[off:]), nil
}

func (p *fakePayload) SendTo(w io.Writer) error {
	if p.err != nil {
		return p.err
	}
	_, err := w.Write(p.data)
	return err
}

// pattern returns bytes that show any shift by a power of two.
func pattern(seed int32, size int) []byte {
	period := make([]byte, 251)
	for i := range period {
		period[i] = byte(int(seed) + i)
	}
	return bytes.Repeat(period, size/len(period)+1)[:size]
}

// request returns a frame with size bytes after its own size.
func request(key int16, id int32, size int) []byte {
	b := binary.BigEndian.AppendUint32(nil, uint32(size))
	b = binary.BigEndian.AppendUint32(b, uint32(key)<<16)
	b = binary.BigEndian.AppendUint32(b, uint32(id))
	return append(b, pattern(id, size-8)...)
}

// small returns small requests, one after another.
func small(key int16, ids ...int32) (frames []byte) {
	for _, id := range ids {
		frames = append(frames, request(key, id, 20)...)
	}
	return frames
}

func upTo(n int) (ids []int32) {
	for id := range int32(n) {
		ids = append(ids, id)
	}
	return ids
}

type pipeListener struct {
	net.Listener
	accepted chan any // a net.Conn or an error
	closed   chan struct{}
	once     sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case next := <-l.accepted:
		if err, ok := next.(error); ok {
			return nil, err
		}
		return next.(net.Conn), nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

// serverEnd records what the server does to its end of a pipe.
type serverEnd struct {
	net.Conn
	from   netip.Addr
	writes atomic.Int32
	closed atomic.Bool
}

func (e *serverEnd) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(e.from, 1))
}

func (e *serverEnd) Write(p []byte) (int, error) {
	e.writes.Add(1)
	return e.Conn.Write(p)
}

func (e *serverEnd) Close() error {
	e.closed.Store(true)
	return e.Conn.Close()
}

type client struct {
	net.Conn
	t    *testing.T
	peer *serverEnd
}

func (r *rig) dial() *client {
	return r.listener.dial(r.T, netip.Addr{})
}

func (l *pipeListener) dial(t *testing.T, from netip.Addr) *client {
	ours, theirs := net.Pipe()
	c := &client{Conn: ours, t: t, peer: &serverEnd{Conn: theirs, from: from}}
	l.accepted <- c.peer
	return c
}

// send writes in the background, since a pipe has no buffer, and returns once
// the server has done all that it can.
func (c *client) send(frames ...[]byte) {
	go func() { _, _ = c.Write(slices.Concat(frames...)) }()
	synctest.Wait()
}

func (c *client) wantBytes(want []byte) {
	c.t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(c, got); err != nil || !bytes.Equal(got, want) {
		c.t.Fatalf("read %.16x, %v; want %.16x, %d bytes in all", got, err, want, len(want))
	}
}

func (c *client) wantReplies(ids ...int32) {
	c.t.Helper()
	for _, id := range ids {
		c.wantBytes(binary.BigEndian.AppendUint32(nil, uint32(id)))
	}
}

func (c *client) wantWrites(n int32) {
	c.t.Helper()
	synctest.Wait()
	if got := c.peer.writes.Load(); got != n {
		c.t.Fatalf("the server made %d writes, want %d", got, n)
	}
}

func (c *client) wantClosed(closed bool) {
	c.t.Helper()
	synctest.Wait()
	if got := c.peer.closed.Load(); got != closed {
		c.t.Fatalf("closed is %v, want %v", got, closed)
	}
}

// wantClosedAfter checks that the server closes its end after exactly d.
func (c *client) wantClosedAfter(d time.Duration) {
	c.t.Helper()
	time.Sleep(d - time.Millisecond)
	c.wantClosed(false)
	time.Sleep(time.Millisecond)
	c.wantClosed(true)
}
