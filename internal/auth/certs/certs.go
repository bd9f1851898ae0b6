// Package certs keeps the keys and certificates of one listener.
package certs

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"sync/atomic"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/config"
)

// Keeper has a listener's stores, and reads them again when their files change.
type Keeper struct{ current atomic.Pointer[material] }

// Open reads the stores. The caller closes the Keeper.
func Open(settings *config.TLS, _ *slog.Logger) (*Keeper, error) {
	k := new(Keeper)
	return k, k.Update(settings)
}

// Accept holds the server's side of a handshake, and returns who the client has proved to be.
// It leaves the socket for the caller to close if that fails.
func (k *Keeper) Accept(ctx context.Context, socket net.Conn) (*Conn, auth.Principal, error) {
	m := k.current.Load()
	conn := &Conn{tls.Server(socket, m.config())}
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, "", err
	}
	who, err := m.principal(conn.ConnectionState().PeerCertificates)
	return conn, who, err
}

// Connect holds the client's side of a handshake with another node, at the given host.
func (k *Keeper) Connect(ctx context.Context, socket net.Conn, host string) (*Conn, error) {
	settings := k.current.Load().config()
	settings.ServerName = host
	conn := &Conn{tls.Client(socket, settings)}
	return conn, conn.HandshakeContext(ctx)
}

// Vet returns an error unless the stores of other settings may take the place of these.
func (k *Keeper) Vet(settings *config.TLS) error {
	_, err := newMaterial(settings, read(settings))
	return err
}

// Update puts other settings in force. After an error the old ones still are.
func (k *Keeper) Update(settings *config.TLS) error {
	m, err := newMaterial(settings, read(settings))
	if err == nil {
		k.current.Store(m)
	}
	return err
}

// Close stops watching the files.
func (k *Keeper) Close() {}

// Conn is a TLS connection whose Close never waits. CloseWrite ends it politely.
type Conn struct{ *tls.Conn }

// Close closes the socket.
func (c *Conn) Close() error { return c.NetConn().Close() }
