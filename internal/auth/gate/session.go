package gate

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/auth/sasl"
	"github.com/odradek-mq/odradek/internal/wire"
)

// The newest versions of the requests that are answered. All are from 0.
const (
	handshakeVersion    = 1
	authenticateVersion = 2
	metadataVersion     = 13
)

// A reply to a stranger must stay small, so it repeats only the first few of the topics
// that were asked for, and only as much of a name as a topic can have.
const (
	maxEchoedTopics = 10
	maxEchoedName   = 249
)

// renewalSpacing is the least time between the beginnings of two repeated logins.
const renewalSpacing = time.Second

// Session is the logins of one connection: the first, and those that renew it.
// It only computes, though a mechanism may wait for keys.
type Session struct {
	gate  *Gate
	rules *rules
	stage stage

	exchange  sasl.Exchange
	mechanism string
	principal auth.Principal // empty until the first login is complete

	expires, renewed time.Time // zero for never
}

// stage is what a Session takes next.
type stage uint8

const (
	handshake stage = iota
	bareTokens
	wrappedTokens
	complete
)

// NewSession returns nil if the listener has no SASL.
func (g *Gate) NewSession() *Session {
	if r := g.rules.Load(); r.server != nil {
		return &Session{gate: g, rules: r}
	}
	return nil
}

// Complete reports whether the client has logged in, and is not doing so again.
func (s *Session) Complete() bool { return s.stage == complete }

// Principal returns who has logged in.
func (s *Session) Principal() auth.Principal { return s.principal }

// Bare reports whether the next frame is a token with no header.
func (s *Session) Bare() bool { return s.stage == bareTokens }

// begun reports whether a mechanism has been agreed on.
func (s *Session) begun() bool { return s.stage != handshake }

// MaxFrame returns the size of the largest frame that Step may be given.
func (s *Session) MaxFrame() int { return s.rules.MaxFrame }

// FailureDelay returns how long the reply that comes with an error has to wait.
func (s *Session) FailureDelay() time.Duration { return s.rules.FailureDelay }

// Admit judges a request on a complete Session. If it begins a new login, the Session is
// no longer complete. An error closes the connection.
func (s *Session) Admit(kind wire.Kind) error {
	if s.expires.IsZero() {
		return nil
	}
	now := time.Now()
	if kind.Key == kmsg.SASLHandshake.Int16() && now.Sub(s.renewed) >= renewalSpacing {
		s.stage, s.renewed = handshake, now
	} else if now.After(s.expires) {
		return fmt.Errorf("the session of %.200q has expired, and the client has not logged in again", s.principal)
	}
	return nil
}

// Step takes the next frame of a login, without its size, and returns a whole frame in
// reply. An error closes the connection, after the reply if there is one.
func (s *Session) Step(ctx context.Context, frame []byte) (reply []byte, err error) {
	if s.Bare() {
		token, _, err := s.prove(ctx, frame)
		if err != nil {
			return nil, err
		}
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...), nil
	}
	header, req, err := s.decode(frame)
	if err != nil {
		return nil, err
	}
	resp := req.ResponseKind()
	switch resp := resp.(type) {
	case *kmsg.SASLHandshakeResponse:
		err = s.shakeHands(req.(*kmsg.SASLHandshakeRequest), resp)
	case *kmsg.SASLAuthenticateResponse:
		if !s.begun() {
			return nil, errors.New("the client sent SaslAuthenticate before SaslHandshake")
		}
		err = s.authenticate(ctx, req.(*kmsg.SASLAuthenticateRequest), resp)
	case *kmsg.MetadataResponse:
		err = refuseMetadata(req.(*kmsg.MetadataRequest), resp)
	}
	reply, tooLarge := wire.Frame(header.CorrelationID, resp)
	return reply, errors.Join(err, tooLarge)
}

// CheckKind returns an error unless Step has a reply for a request of this kind.
func (s *Session) CheckKind(kind wire.Kind) error {
	switch key := kmsg.Key(kind.Key); {
	case key == kmsg.SASLHandshake && 0 <= kind.Version && kind.Version <= handshakeVersion:
	case key == kmsg.SASLAuthenticate && 0 <= kind.Version && kind.Version <= authenticateVersion:
	case key == kmsg.Metadata && 0 <= kind.Version && kind.Version <= metadataVersion && s.begun():
	default:
		return fmt.Errorf("got API %d (%s) v%d before a login, on a listener that has SASL: give the client a mechanism and credentials",
			kind.Key, key.Name(), kind.Version)
	}
	return nil
}

func (s *Session) decode(frame []byte) (header wire.Header, req kmsg.Request, err error) {
	if len(frame) < wire.KindLen {
		return header, nil, wire.ErrMalformed
	}
	kind := wire.KindOf(frame)
	if err := s.CheckKind(kind); err != nil {
		return header, nil, err
	}
	req = kmsg.RequestForKey(kind.Key)
	req.SetVersion(kind.Version)
	header, body, err := wire.SplitRequest(frame, req.IsFlexible())
	if err == nil && req.ReadFrom(body) != nil {
		err = wire.ErrMalformed
	}
	return header, req, err
}

func (s *Session) shakeHands(req *kmsg.SASLHandshakeRequest, resp *kmsg.SASLHandshakeResponse) error {
	if s.begun() {
		resp.ErrorCode = kerr.IllegalSaslState.Code
		return errors.New("the client sent SaslHandshake in the middle of a login")
	}
	s.rules = s.gate.rules.Load() // the connection may be older than the node's dynamic settings
	resp.SupportedMechanisms = s.rules.SASL.Mechanisms
	exchange, ok := s.rules.server.Begin(req.Mechanism)
	switch {
	case !ok:
		resp.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		return fmt.Errorf("the client wants mechanism %.40q, and sasl.enabled.mechanisms has %s",
			req.Mechanism, strings.Join(resp.SupportedMechanisms, ","))
	case s.principal != "" && req.Mechanism != s.mechanism:
		return fmt.Errorf("the client logged in with %s, and may not change to %s", s.mechanism, req.Mechanism)
	}
	s.exchange, s.mechanism, s.stage = exchange, req.Mechanism, wrappedTokens
	if req.Version == 0 {
		s.stage = bareTokens
	}
	return nil
}

// refuseMetadata is for a client that takes the challenge of a refused token for success, as
// KafkaJS does. It gives up at this error, and would take a closed connection for an outage.
func refuseMetadata(req *kmsg.MetadataRequest, resp *kmsg.MetadataResponse) error {
	resp.ErrorCode = kerr.IllegalSaslState.Code
	for _, asked := range req.Topics[:min(len(req.Topics), maxEchoedTopics)] {
		topic, name := kmsg.NewMetadataResponseTopic(), *cmp.Or(asked.Topic, new(""))
		topic.ErrorCode, topic.Topic, topic.TopicID = resp.ErrorCode, new(name[:min(len(name), maxEchoedName)]), asked.TopicID
		resp.Topics = append(resp.Topics, topic)
	}
	return errors.New("the client sent Metadata in the middle of a login")
}

func (s *Session) authenticate(ctx context.Context, req *kmsg.SASLAuthenticateRequest, resp *kmsg.SASLAuthenticateResponse) error {
	token, lifetime, err := s.prove(ctx, req.SASLAuthBytes)
	resp.SASLAuthBytes, resp.SessionLifetimeMillis = token, lifetime.Milliseconds()
	if err != nil {
		resp.ErrorCode = kerr.SaslAuthenticationFailed.Code
	}
	if failure, ok := errors.AsType[*sasl.LoginError](err); ok {
		resp.ErrorMessage = &failure.Reply
	}
	return err
}

// prove gives a token to the mechanism. The lifetime is 0 unless that completes a login which expires.
func (s *Session) prove(ctx context.Context, token []byte) (reply []byte, lifetime time.Duration, err error) {
	reply, who, err := s.exchange.Step(ctx, token)
	if who != nil && s.principal != "" && auth.User(who.User) != s.principal {
		text := fmt.Sprintf("the connection is that of %.200q, and may not change to %.200q", s.principal, auth.User(who.User))
		err = &sasl.LoginError{Reply: text, Cause: text}
	}
	if err != nil {
		return nil, 0, fmt.Errorf("a login with %s failed: %w", s.mechanism, err)
	}
	if who == nil {
		return reply, 0, nil
	}
	s.exchange, s.principal, s.stage, s.expires = nil, auth.User(who.User), complete, time.Time{}

	lifetime = max(s.rules.MaxSession[s.mechanism], 0)
	if left := who.Expires.Sub(s.gate.opts.Now()); !who.Expires.IsZero() && (lifetime == 0 || left < lifetime) {
		lifetime = max(left, time.Millisecond) // 0 would tell the client that there is no end
	}
	if lifetime > 0 {
		s.expires = time.Now().Add(lifetime)
	}
	return reply, lifetime, nil
}
