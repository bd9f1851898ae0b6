// Package certs keeps the keys and certificates of one listener.
package certs

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/config"
)

// Keeper has a listener's stores, and reads them again when their files change.
type Keeper struct{}

// Open reads the stores. The caller closes the Keeper.
func Open(*config.TLS, *slog.Logger) (*Keeper, error) { return nil, errors.ErrUnsupported }

// Accept holds the server's side of a handshake, and returns who the client has proved to be.
// It leaves the socket for the caller to close if that fails.
func (k *Keeper) Accept(context.Context, net.Conn) (*Conn, auth.Principal, error) {
	return nil, "", errors.ErrUnsupported
}

// Connect holds the client's side of a handshake with another node, at the given host.
func (k *Keeper) Connect(context.Context, net.Conn, string) (*Conn, error) {
	return nil, errors.ErrUnsupported
}

// Vet returns an error unless the stores of other settings may take the place of these.
func (k *Keeper) Vet(*config.TLS) error { return errors.ErrUnsupported }

// Update puts other settings in force. After an error the old ones still are.
func (k *Keeper) Update(*config.TLS) error { return errors.ErrUnsupported }

// Close stops watching the files.
func (k *Keeper) Close() {}

// Conn is a TLS connection whose Close never waits. CloseWrite ends it politely.
type Conn struct{ *tls.Conn }

// Close closes the socket.
func (c *Conn) Close() error { return c.NetConn().Close() }
