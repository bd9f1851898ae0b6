package gate

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	clientsasl "github.com/twmb/franz-go/pkg/sasl"

	"github.com/odradek-mq/odradek/internal/wire"
)

// NodeClientID marks the login of a node, which unlike a client's is held before the
// other one is ready. It grants nothing.
const NodeClientID = "odradek-node"

// maxReply bounds a response to a node that is logging in.
const maxReply = 64 << 10

// DialFunc connects, as net.Dialer.DialContext does.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Dialer returns a function that dials this listener on other nodes, and passes its gate.
// The nil Gate returns dial.
func (g *Gate) Dialer(dial DialFunc) DialFunc {
	if g == nil {
		return dial
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
		conn, err := g.pass(ctx, socket, address)
		if !keep() {
			err = fmt.Errorf("no answer: %w", ctx.Err())
		}
		if err != nil {
			_ = socket.Close()
			return nil, fmt.Errorf("authenticate to %s, as listener %s: %w", address, g.rules.Load().Listener, err)
		}
		return conn, nil
	}
}

func (g *Gate) pass(ctx context.Context, conn net.Conn, address string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err == nil && g.keeper != nil {
		conn, err = g.keeper.Connect(ctx, conn, host)
	}
	switch r := g.rules.Load(); {
	case err != nil || !r.Protocol.UsesSASL():
		return conn, err
	case r.client == nil:
		return nil, errors.New("this node has no credentials: set sasl.admin.password, or a username and password in the listener's sasl.jaas.config")
	default:
		return conn, logIn(ctx, conn, r.client, address)
	}
}

func logIn(ctx context.Context, conn net.Conn, mechanism clientsasl.Mechanism, address string) error {
	agreed, err := ask[*kmsg.SASLHandshakeResponse](conn, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism.Name()})
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(agreed.ErrorCode); err != nil {
		return fmt.Errorf("%s was asked for, and the other node has %.200q: %w", mechanism.Name(), strings.Join(agreed.SupportedMechanisms, ","), err)
	}
	session, token, err := mechanism.Authenticate(ctx, address)
	for done := false; err == nil && !done; {
		var resp *kmsg.SASLAuthenticateResponse
		if resp, err = ask[*kmsg.SASLAuthenticateResponse](conn, &kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: token}); err != nil {
			return err
		}
		if resp.ErrorCode != 0 {
			return fmt.Errorf("the other node refuses this one's credentials for %s, and its log says why", mechanism.Name())
		}
		done, token, err = session.Challenge(resp.SASLAuthBytes)
	}
	return err
}

// ask takes a request at a version that is not flexible.
func ask[Resp kmsg.Response](conn net.Conn, req kmsg.Request) (none Resp, err error) {
	const correlationLen = 4
	var head [wire.SizeLen + correlationLen]byte
	if _, err = conn.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID(NodeClientID)).AppendRequest(nil, req, 0)); err == nil {
		_, err = io.ReadFull(conn, head[:])
	}
	if err != nil {
		return none, fmt.Errorf("does that listener have the same protocol? %w", err)
	}
	size := binary.BigEndian.Uint32(head[:])
	if size < correlationLen || size > maxReply {
		return none, errors.New("the reply is not in Kafka's protocol: does that listener have TLS?")
	}
	body, resp := make([]byte, size-correlationLen), req.ResponseKind()
	if _, err := io.ReadFull(conn, body); err != nil {
		return none, err
	}
	return resp.(Resp), resp.ReadFrom(body)
}
