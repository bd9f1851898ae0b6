package traffic

import (
	"crypto/tls"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Suite is the cipher suite that both brokers must agree to, so that they do the same work.
const Suite = tls.TLS_AES_128_GCM_SHA256

// Pass is what a Conn shows at a secured listener. The zero value is for a plaintext one.
type Pass struct {
	TLS            *tls.Config
	User, Password string // for PLAIN
}

// With sets what the Conn shows whenever it dials, and returns it.
func (c *Conn) With(pass Pass) *Conn {
	c.pass = pass
	return c
}

func (c *Conn) secure(socket net.Conn) (net.Conn, error) {
	if c.pass.TLS == nil {
		return socket, nil
	}
	secured := tls.Client(socket, c.pass.TLS)
	if err := secured.HandshakeContext(c.ctx); err != nil {
		return secured, err
	}
	if got := secured.ConnectionState().CipherSuite; got != Suite {
		return secured, fmt.Errorf("the broker chose %s, and not %s", tls.CipherSuiteName(got), tls.CipherSuiteName(Suite))
	}
	return secured, nil
}

func (c *Conn) logIn() error {
	if c.pass.User == "" {
		return nil
	}
	if _, err := call[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}); err != nil {
		return err
	}
	token := []byte("\x00" + c.pass.User + "\x00" + c.pass.Password)
	resp, err := call[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: token})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

// CreateACLs stores rules. Those that exist already are no error.
func (c *Conn) CreateACLs(rules []kmsg.CreateACLsRequestCreation) error {
	resp, err := call[*kmsg.CreateACLsResponse](c, &kmsg.CreateACLsRequest{Version: 3, Creations: rules})
	if err != nil {
		return err
	}
	for _, result := range resp.Results {
		if err := kerr.ErrorForCode(result.ErrorCode); err != nil {
			return fmt.Errorf("create an ACL: %w", err)
		}
	}
	return nil
}

// LimitWrites gives a user a quota, in bytes a second.
func (c *Conn) LimitWrites(user string, rate float64) error {
	resp, err := call[*kmsg.AlterClientQuotasResponse](c, &kmsg.AlterClientQuotasRequest{Version: 1, Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: &user}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: rate}},
	}}})
	if err != nil {
		return err
	}
	for _, entry := range resp.Entries {
		if err := kerr.ErrorForCode(entry.ErrorCode); err != nil {
			return fmt.Errorf("set the quota of %s: %w", user, err)
		}
	}
	return nil
}
