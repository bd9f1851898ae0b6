package admin

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/internal/wire/private"
)

// refusal is a broker's error code, in the broker's words if it gave any.
type refusal struct {
	code    error
	message string
}

func (r refusal) Error() string { return r.message }
func (r refusal) Unwrap() error { return r.code }

// refused returns nil if err is.
func refused(err error, message string) error {
	if err == nil || message == "" {
		return err
	}
	return refusal{err, message}
}

func refusedWith(code int16, message *string) error {
	return refused(kerr.ErrorForCode(code), text(message))
}

func errorOf(o private.Outcome) error { return refusedWith(o.ErrorCode, &o.ErrorMessage) }

// about says what an error concerns, unless it is nil.
func about(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
}

// IsDenied reports whether a broker has refused the login, or an action for lack of rights.
func IsDenied(err error) bool {
	for _, code := range []error{
		kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState,
		kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed,
	} {
		if errors.Is(err, code) {
			return true
		}
	}
	return false
}

// IsUnreachable reports whether there was no talking to a broker.
func IsUnreachable(err error) bool {
	_, connecting := errors.AsType[*ConnectError](err)
	op, network := errors.AsType[*net.OpError](err)
	return !IsDenied(err) && (connecting || network && op.Net != "unix" || hungUp(err))
}

func hungUp(err error) bool {
	_, early := errors.AsType[*kgo.ErrFirstReadEOF](err)
	return early || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}

// ConnectError is a failure to reach a broker at one address, or to log in there.
type ConnectError struct {
	Address string
	Err     error
}

func (e *ConnectError) Unwrap() error { return e.Err }

func (e *ConnectError) Error() string {
	if IsDenied(e.Err) {
		return fmt.Sprintf("cannot log in at %s: %s", e.Address, explain(e.Err))
	}
	return fmt.Sprintf("cannot reach %s: %s", e.Address, explain(e.Err))
}

// explain gives the likely cause of a failure to connect, and what to do about it.
func explain(err error) string {
	if why := explainTLS(err); why != "" {
		return why
	}
	_, unknownName := errors.AsType[*net.DNSError](err)
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return "the broker refuses these credentials; check the user, the password and the mechanism"
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return "the listener does not have this mechanism; name one of its sasl.enabled.mechanisms with --sasl-mechanism"
	case errors.Is(err, kerr.IllegalSaslState):
		return "the listener has no SASL; leave the user out"
	case unknownName:
		return "its host name is not known here; check the spelling, and this machine's DNS"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "nothing listens there; check the address, and that the broker runs"
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		return "it does not answer; check for a firewall, and that the broker has logged ready"
	case hungUp(err):
		return "it closed the connection; its listener may need --tls or --sasl-user, or have no TLS, and its log says which"
	case strings.Contains(err.Error(), "tls alert"): // kgo has no type for this or the next
		return "it speaks TLS; add --tls, and --tls-ca unless its authority is a public one"
	case strings.Contains(err.Error(), "response size"):
		return "its answer is not in Kafka's protocol; check the port"
	}
	return err.Error()
}

func explainTLS(err error) string {
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		return fmt.Sprintf("%s; use a name that it has, or issue a certificate with this one", strings.TrimPrefix(wrong.Error(), "x509: "))
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "its certificate is from an authority that is not trusted here; give that authority's certificate with --tls-ca"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "it does not speak TLS; check the port, or leave --tls out"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return fmt.Sprintf("it ended the handshake with %q; it may want a client's certificate from an authority that it trusts, with --tls-cert", op.Err)
	}
	return ""
}
