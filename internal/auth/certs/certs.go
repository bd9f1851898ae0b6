// Package certs keeps the keys and certificates of one listener, and holds its handshakes.
//
// It touches the stores that its settings name, and the sockets that it is given.
// A Keeper is safe for concurrent use, and has one goroutine.
package certs

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/config"
)

// watchInterval is how often the files are read again.
const watchInterval = time.Second

// Keeper has a listener's stores, and reads them again when their files change.
type Keeper struct {
	logger  *slog.Logger
	now     func() time.Time
	current atomic.Pointer[material]

	mu      sync.Mutex
	seen    digest    // of the last reading
	waiting *material // made of that reading, and not yet fit to serve

	stop     context.CancelFunc
	watching sync.WaitGroup
}

// Open reads the stores. The caller closes the Keeper.
func Open(settings *config.TLS, now func() time.Time, logger *slog.Logger) (*Keeper, error) {
	k := &Keeper{logger: logger, now: now}
	if err := k.Update(settings); err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, k.stop = context.WithCancel(context.Background())
	k.watching.Go(func() { k.watch(ctx) })
	return k, nil
}

// Close stops watching the files.
func (k *Keeper) Close() {
	k.stop()
	k.watching.Wait()
}

// Accept holds the server's side of a handshake, and returns who the client has proved to be.
// It leaves the socket for the caller to close if that fails.
func (k *Keeper) Accept(ctx context.Context, socket net.Conn) (*Conn, auth.Principal, error) {
	m := k.current.Load()
	conn := newConn(socket, tls.Server, m.config(k.now))
	if err := conn.HandshakeContext(ctx); err != nil {
		if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
			err = errors.New("it does not speak TLS, which this listener has: set the client's security.protocol")
		}
		return nil, "", err
	}
	who, err := m.principal(conn.ConnectionState().PeerCertificates)
	return conn, who, err
}

// Connect holds the client's side of a handshake with another node, at the given host.
func (k *Keeper) Connect(ctx context.Context, socket net.Conn, host string) (*Conn, error) {
	conn := newConn(socket, tls.Client, k.current.Load().dialConfig(host, k.now))
	return conn, conn.HandshakeContext(ctx)
}

// Vet returns an error unless the stores of other settings may take the place of these.
func (k *Keeper) Vet(settings *config.TLS) error {
	next, err := newMaterial(settings, read(settings))
	if err != nil {
		return err
	}
	old := k.current.Load()
	return cmp.Or(next.sameIdentity(old), next.noWorse(old, k.now()))
}

// Update puts other settings in force. After an error the old ones still are.
func (k *Keeper) Update(settings *config.TLS) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if old := k.current.Load(); old != nil && reflect.DeepEqual(old.TLS, settings) {
		return nil
	}
	r := read(settings)
	next, err := newMaterial(settings, r)
	if err != nil {
		return err
	}
	for _, caveat := range settings.Caveats {
		k.logger.Warn(caveat)
	}
	if flaw := next.flaw(k.now()); flaw != nil {
		k.logger.Warn("handshakes may fail", "reason", flaw)
	}
	k.seen, k.waiting = r.digest(), nil
	k.current.Store(next)
	return nil
}

func (k *Keeper) watch(ctx context.Context) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			k.look()
		case <-ctx.Done():
			return
		}
	}
}

// look takes up what the files hold now, if that is new and sound. It reports each bad
// state once. A certificate that is only early is taken up when its time comes.
func (k *Keeper) look() {
	old := k.current.Load()
	r := read(old.TLS) // outside the lock, since a file system may hang

	k.mu.Lock()
	defer k.mu.Unlock()
	if k.current.Load() != old {
		return
	}
	var err error
	news := r.digest() != k.seen
	if news {
		k.seen = r.digest()
		k.waiting, err = newMaterial(old.TLS, r)
	}
	if k.waiting != nil {
		if err = k.waiting.noWorse(old, k.now()); err == nil {
			k.adopt(k.waiting, old)
		}
	}
	if news && err != nil {
		k.logger.Error("the changed stores cannot be used, so the earlier ones go on serving", "error", err)
	}
}

func (k *Keeper) adopt(next, old *material) {
	k.current.Store(next)
	k.waiting = nil
	k.logger.Info("took up the changed stores", next.summary()...)
	if err := next.sameIdentity(old); err != nil {
		k.logger.Warn("clients and ACLs may not know the new certificate", "reason", err)
	}
}
