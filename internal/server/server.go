// Package server owns the listeners and their connections: it cuts the byte
// stream into requests, has package api serve them in order, and sends the
// replies in that order, all within bounds of time and memory.
//
// It touches sockets, and files only through the payloads of replies. Each
// connection has one goroutine that reads and serves. That one also replies,
// unless replies are waiting, in which case a second one runs until none is.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/odradek-mq/odradek/internal/api"
	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/auth/gate"
	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/clients"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/quietlog"
	"github.com/odradek-mq/odradek/internal/wire"
)

const (
	// shutdownGrace is how long Close lets requests in flight be answered.
	shutdownGrace = 2 * time.Second

	// openingWait is how long a client that comes early waits for the node to be
	// ready. It is then sent away, to try another.
	openingWait = 5 * time.Second

	// After a failed accept, such as for want of file descriptors, the pause
	// doubles from the first of these to the second.
	minAcceptPause = 5 * time.Millisecond
	maxAcceptPause = time.Second
)

// Listener is a bound socket with the name that it has in the settings.
// Several may share a name, as the two loopback addresses do.
type Listener struct {
	Socket net.Listener
	Name   string
	Gate   *gate.Gate // nil if it is plaintext
}

// Options say what a Server serves, and where.
type Options struct {
	Listeners []Listener // the Server closes them
	Peers     PeerHandler
	Door      *Door
	Settings  *config.Broker
	Logger    *slog.Logger
	// Intercept, unless nil, replaces the Handler of each client. ctx ends with the connection.
	Intercept func(ctx context.Context, next Handler) Handler
}

// PeerHandler is a peer.Handler that is told who asks for a stream, and at which listener.
type PeerHandler func(ctx context.Context, listener string, caller auth.Caller, call *peer.Call)

// Handler serves the requests of one connection, as *api.Client does.
type Handler interface {
	Admit(kind wire.Kind, size int) (api.Admission, error)
	Serve(frame []byte) (api.Reply, error)
}

// Server accepts and serves connections until it is closed.
type Server struct {
	listeners []Listener
	peers     PeerHandler
	door      *Door
	intercept func(context.Context, Handler) Handler
	settings  *config.Broker
	log       *slog.Logger
	logins    *slog.Logger // for those that fail, which other lines must not hide
	clients   clients.Registry
	budget    budget
	strangers budget // for connections that have not logged in
	unsent    unsent
	buffers   buffers
	replies   sync.Pool // of *wire.Replies

	opened  chan struct{}
	connect func(context.Context, *clients.Conn) Handler // set before opened is closed

	// A shutdown has two steps. With accepting done, no more is read and long
	// polls end; with alive done, every socket closes.
	accepting, alive    context.Context
	stopAccepting, kill context.CancelFunc
	goroutines          sync.WaitGroup
}

// Start begins to serve other nodes. Clients wait until Open.
func Start(opts Options) *Server {
	s := &Server{
		listeners: opts.Listeners,
		peers:     opts.Peers,
		door:      opts.Door,
		intercept: opts.Intercept,
		opened:    make(chan struct{}),
		settings:  opts.Settings,
		log:       quietlog.New(opts.Logger),
		logins:    quietlog.NewWithBurst(opts.Logger, loginLogBurst),
		replies:   sync.Pool{New: func() any { return new(wire.Replies) }},
	}
	memory := config.ProcessMemory()
	s.unsent.limit = memory.Replies
	s.budget.free.Store(cmp.Or(max(opts.Settings.QueuedMaxRequestBytes, 0), int64(memory.Requests)))
	s.strangers.free.Store(strangersBudget)
	s.alive, s.kill = context.WithCancel(context.Background())
	s.accepting, s.stopAccepting = context.WithCancel(s.alive)
	for _, l := range s.listeners {
		s.goroutines.Go(func() { s.accept(l) })
	}
	return s
}

// Open begins to serve clients. It is called once.
func (s *Server) Open(service *api.Service) {
	s.open(func(ctx context.Context, conn *clients.Conn) Handler {
		client := service.Connect(ctx, conn)
		if s.intercept != nil {
			return s.intercept(ctx, client)
		}
		return client
	})
}

func (s *Server) open(connect func(context.Context, *clients.Conn) Handler) {
	s.connect = connect
	close(s.opened)
}

// Clients returns the connections that have logged in, and are not other nodes'.
func (s *Server) Clients() []*clients.Conn { return s.clients.All() }

func (s *Server) isOpen() bool {
	select {
	case <-s.opened:
		return true
	default:
		return false
	}
}

// awaitOpening reports whether clients are served, or soon come to be.
func (s *Server) awaitOpening(ctx context.Context) bool {
	select {
	case <-s.opened:
		return true
	case <-ctx.Done():
	case <-time.After(openingWait):
	}
	return false
}

// Close stops reading requests, answers long polls at once, and gives other
// requests in flight a short while to be answered. When it returns, every
// socket is closed and no handler runs.
func (s *Server) Close() {
	s.stopAccepting()
	for _, l := range s.listeners {
		_ = l.Socket.Close() // it fails only if it is closed already
	}
	grace := time.AfterFunc(shutdownGrace, s.kill)
	s.goroutines.Wait()
	grace.Stop()
	s.kill()
}

func (s *Server) accept(l Listener) {
	pause := minAcceptPause
	for {
		socket, err := l.Socket.Accept()
		if err == nil {
			pause = minAcceptPause
			s.receive(socket, l)
			continue
		}
		if s.accepting.Err() != nil || errors.Is(err, net.ErrClosed) {
			return
		}
		s.log.Warn("cannot accept a connection; will try again", "listener", l.Name, "error", err)
		if !chans.Sleep(s.accepting, pause) {
			return
		}
		pause = min(2*pause, maxAcceptPause)
	}
}

// receive starts to serve a connection once there is room for it, or turns it away.
func (s *Server) receive(socket net.Conn, l Listener) {
	leave, err := s.door.enter(s.accepting, l.Name, hostOf(socket))
	if err == nil {
		s.goroutines.Go(func() { s.serve(socket, l, leave) })
		return
	}
	if !errors.Is(err, errEnded) {
		s.log.Warn("refused a connection", "listener", l.Name, "client", socket.RemoteAddr().String(), "reason", err)
	}
	s.goroutines.Go(func() {
		chans.Sleep(s.accepting, holdFor(err))
		_ = socket.Close()
	})
}

// tune applies the socket buffer settings. The kernel caps them silently, so
// there is nothing to learn from a failure.
func (s *Server) tune(socket net.Conn) {
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return
	}
	if n := s.settings.SocketSendBufferBytes; n > 0 {
		_ = tcp.SetWriteBuffer(n)
	}
	if n := s.settings.SocketReceiveBufferBytes; n > 0 {
		_ = tcp.SetReadBuffer(n)
	}
}
