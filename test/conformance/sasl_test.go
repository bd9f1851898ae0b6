package conformance

import (
	"encoding/binary"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// stranger connects to a listener with SASL, and does not log in.
func (c *client) stranger(listener string) *client {
	c.Helper()
	return c.via(listener, nil)
}

func (c *client) expectMechanisms(resp *kmsg.SASLHandshakeResponse, code int16) {
	c.Helper()
	equal(c, "handshake error", resp.ErrorCode, code)
	equal(c, "mechanisms", slices.Sorted(slices.Values(resp.SupportedMechanisms)), list("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"))
}

// expectLoggedIn checks that the broker serves more than a login.
func (c *client) expectLoggedIn() {
	c.Helper()
	equal(c, "DescribeCluster error", call[*kmsg.DescribeClusterResponse](c, 0, kmsg.NewPtrDescribeClusterRequest()).ErrorCode, none)
}

func (c *client) writeBareToken(token []byte) {
	c.Helper()
	c.write(resized(append(make([]byte, 4), token...)))
}

func TestALoginTakesAHandshakeAndAToken(t *testing.T) {
	admin := beginSecured(t)
	user := admin.newUser()
	admin.stranger(lastingLogins).eachVersion(kmsg.SASLAuthenticate, func(c *client, v int16) {
		if v > 0 { // ApiVersions need not come first.
			equal(c, "ApiVersions error", c.apiVersions(newest(kmsg.ApiVersions), apiVersionsRequest()).ErrorCode, none)
		}
		c.expectMechanisms(c.saslHandshake(1, "PLAIN"), none)
		resp := c.saslAuthenticate(v, plainToken(user, password))
		equal(c, "error", resp.ErrorCode, none)
		equal(c, "token", len(resp.SASLAuthBytes), 0)
		equal(c, "lifetime", resp.SessionLifetimeMillis, 0)
		c.expectLoggedIn()
	})
}

func TestTheFirstHandshakeIsFollowedByBareTokens(t *testing.T) {
	c := beginSecured(t).stranger(lastingLogins)
	user := c.newUser()
	c.expectMechanisms(c.saslHandshake(0, "PLAIN"), none)
	c.writeBareToken(plainToken(user, password))
	var size [4]byte
	if _, err := io.ReadFull(c.conn, size[:]); err != nil {
		c.Fatal(err)
	}
	equal(c, "the size of the reply", binary.BigEndian.Uint32(size[:]), 0)
	c.expectLoggedIn()

	c = c.another()
	c.saslHandshake(0, "PLAIN")
	c.writeBareToken(plainToken(user, "wrong"))
	c.expectClosed()
}

func TestAnUnknownMechanismIsToldTheKnownOnes(t *testing.T) {
	beginSecured(t).stranger(lastingLogins).eachVersion(kmsg.SASLHandshake, func(c *client, v int16) {
		for _, mechanism := range list("GSSAPI", "plain", "") {
			c := c.another()
			c.expectMechanisms(c.saslHandshake(v, mechanism), unsupportedSASLMechanism)
			c.expectClosed()
		}
	})
}

func TestAnUnknownUserIsRefusedAsAWrongPasswordIs(t *testing.T) {
	c := beginSecured(t).stranger(lastingLogins)
	refusal := func(token []byte) *kmsg.SASLAuthenticateResponse {
		c := c.another()
		c.saslHandshake(1, "PLAIN")
		resp := c.saslAuthenticate(2, token)
		equal(c, "error", resp.ErrorCode, authenticationFailed)
		c.expectClosed()
		return resp
	}
	user := c.newUser()
	equal(c, "the refusal", refusal(plainToken("nobody", password)), refusal(plainToken(user, "wrong")))
	for _, token := range list("", "\x00"+user+"\x00", "other\x00"+user+"\x00"+password, "\x00"+user+"\x00"+password+"\x00") {
		refusal([]byte(token))
	}
}

func TestALoginOutOfOrderEndsTheConnection(t *testing.T) {
	c := beginSecured(t).stranger(lastingLogins)
	c.run("a token first", func(c *client) {
		c.write(frame(2, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: plainToken(c.newUser(), password)}, 1))
		c.expectClosed()
	})
	c.run("ApiVersions twice", func(c *client) {
		c.expectOpen()
		c.write(frame(0, apiVersionsRequest(), 1))
		c.expectClosed()
	})
	c.run("two handshakes", func(c *client) {
		c.saslHandshake(1, "PLAIN")
		equal(c, "error", c.saslHandshake(1, "PLAIN").ErrorCode, illegalSASLState)
		c.expectClosed()
	})
	c.eachVersion(kmsg.Metadata, func(c *client, v int16) {
		name := freshName()
		c.saslHandshake(1, "PLAIN")
		want := kmsg.NewPtrMetadataResponse()
		want.ErrorCode, want.Topics = illegalSASLState, list(noMetadata(name, illegalSASLState))
		expect(c, c.metadata(v, metadataRequest(name)), want)
		c.expectClosed()
	})
	c.run("another request for a token", func(c *client) {
		c.saslHandshake(1, "PLAIN")
		c.send(0, kmsg.NewPtrDescribeClusterRequest())
		if differs("request-inside-login", false, true) {
			equal(c, "error", receive[*kmsg.DescribeClusterResponse](c).ErrorCode, illegalSASLState)
		}
		c.expectClosed()
	})
	c.run("a large frame", func(c *client) {
		c.saslHandshake(1, "PLAIN")
		start := frame(2, &kmsg.SASLAuthenticateRequest{}, 1)
		binary.BigEndian.PutUint32(start, 512<<10+1)
		c.write(start)
		c.expectClosed()
	})
}

func TestApiVersionsMayBeAskedAgainAtAKnownVersionBeforeALogin(t *testing.T) {
	c := beginSecured(t).stranger(lastingLogins)
	c.write(frame(newest(kmsg.ApiVersions)+1, apiVersionsRequest(), 1))
	equal(c, "error", int16(binary.BigEndian.Uint16(c.readFrame()[4:])), unsupportedVersion)
	c.expectOpen()
	c.logIn(c.newUser())
	c.expectLoggedIn()
}

func TestALoginThatIsNotDueIsAnIllegalState(t *testing.T) {
	plaintext := beginSecured(t)
	for _, c := range list(plaintext, plaintext.as(plaintext.newUser())) {
		c.eachVersion(kmsg.SASLHandshake, func(c *client, v int16) {
			resp := c.saslHandshake(v, "PLAIN")
			equal(c, "error", resp.ErrorCode, illegalSASLState)
			equal(c, "mechanisms", len(resp.SupportedMechanisms), 0)
			c.expectLoggedIn()
		})
		c.eachVersion(kmsg.SASLAuthenticate, func(c *client, v int16) {
			equal(c, "error", c.saslAuthenticate(v, nil).ErrorCode, illegalSASLState)
			c.expectLoggedIn()
		})
	}
}

func TestASecondHandshakeRenewsASession(t *testing.T) {
	c := beginSecured(t).stranger(briefLogins)
	user := c.newUser()
	c.run("as the same user", func(c *client) {
		equal(c, "lifetime", c.logIn(user).SessionLifetimeMillis, sessionMillis)
		equal(c, "the next lifetime", c.logIn(user).SessionLifetimeMillis, sessionMillis)
	})
	c.run("as another", func(c *client) {
		c.logIn(user)
		c.saslHandshake(1, "PLAIN")
		equal(c, "error", c.saslAuthenticate(2, plainToken(c.newUser(), password)).ErrorCode, authenticationFailed)
		c.expectClosed()
	})
	c.run("by another mechanism", func(c *client) {
		c.logIn(user)
		equal(c, "error", c.saslHandshake(1, "SCRAM-SHA-256").ErrorCode, none)
		c.write(frame(2, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("n,,n=" + user + ",r=nonce")}, 1))
		c.expectClosed()
	})
}

func TestAnExpiredSessionIsServedNothingButALogin(t *testing.T) {
	idle := beginSecured(t).stranger(briefLogins)
	renewing, user := idle.another(), idle.newUser()
	idle.logIn(user)
	renewing.logIn(user)
	time.Sleep(sessionMillis*time.Millisecond + briefly) // Nothing shows that it has, short of ending it.

	idle.write(frame(0, apiVersionsRequest(), 1))
	idle.expectClosed()
	renewing.logIn(user)
	renewing.expectLoggedIn()
}
