package server

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/auth/certs/mint"
	"github.com/odradek-mq/odradek/internal/auth/gate"
	"github.com/odradek-mq/odradek/internal/clients"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/wire"
)

const (
	loginTimeout  = 10 * time.Second
	failureDelay  = 100 * time.Millisecond
	maxLoginFrame = 512 << 10
	goodPassword  = "S3cr3t"
)

// gatedRig is a rig whose listener wants a login by PLAIN. It starts as a node does, closed to clients.
type gatedRig struct {
	*rig
	gate    *gate.Gate
	alter   func(name, value string) // puts a dynamic setting in force
	callers chan auth.Principal      // of each client that is connected and each stream that is asked for
}

func runGated(t *testing.T, test func(*gatedRig), set ...string) {
	synctest.Test(t, func(t *testing.T) {
		r := &gatedRig{rig: &rig{T: t, replies: map[int32]*fakeReply{}}, callers: make(chan auth.Principal, 100)}
		r.listener = &pipeListener{accepted: make(chan any), closed: make(chan struct{})}
		logger := slog.New(slog.NewTextHandler(r, nil))
		settings, _, err := config.Load(config.Sources{Set: append([]string{
			"listeners=SASL_PLAINTEXT://localhost:9092", "inter.broker.listener.name=SASL_PLAINTEXT",
			"sasl.enabled.mechanisms=PLAIN", "sasl.mechanism.inter.broker.protocol=PLAIN",
			`listener.name.sasl_plaintext.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required` +
				` username="node" password="n" user_node="n" user_alice="` + goodPassword + `";`,
		}, set...)})
		if err != nil {
			t.Fatal(err)
		}
		gates, err := gate.Open(settings.Live(config.Dynamic{}), gate.Options{Now: time.Now, Logger: logger})
		if err != nil {
			t.Fatal(err)
		}
		defer gates.Close()
		r.gate = gates[settings.Listeners[0].Name]
		r.alter = func(name, value string) {
			synctest.Wait()
			if err := gates.Update(settings.Live(config.Dynamic{PerBroker: map[string]string{name: value}})); err != nil {
				t.Fatal(err)
			}
		}
		r.server = Start(Options{
			Listeners: []Listener{{Socket: r.listener, Name: "TEST", Gate: r.gate}}, Settings: settings, Logger: logger,
			Peers: func(_ context.Context, _ string, caller auth.Caller, call *peer.Call) {
				r.callers <- caller.Principal
				call.Refuse(errors.New("it was asked"))
			},
		})
		test(r)
		r.server.Close()
		if free := r.server.strangers.free.Load(); free != strangersBudget {
			t.Errorf("the strangers' budget ends with %d of %d bytes", free, strangersBudget)
		}
		r.wantLogged(goodPassword, 0)
	})
}

func (r *gatedRig) open() {
	r.server.open(func(_ context.Context, conn *clients.Conn) Handler {
		caller := conn.Caller
		r.callers <- caller.Principal
		return r
	})
}

func (r *gatedRig) wantCallers(want ...auth.Principal) {
	r.Helper()
	synctest.Wait()
	var got []auth.Principal
	for len(r.callers) > 0 {
		got = append(got, <-r.callers)
	}
	if !slices.Equal(got, want) {
		r.Fatalf("the callers were %q, want %q", got, want)
	}
}

func framed(clientID string, req kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(nil, req, 0)
}

func handshake(clientID string) []byte {
	return framed(clientID, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
}

func token(password string) []byte {
	return framed("", &kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte("\x00alice\x00" + password)})
}

// wantCode reads a reply to either request of a login.
func (c *client) wantCode(want int16) {
	c.t.Helper()
	var size [wire.SizeLen]byte
	_, err := io.ReadFull(c, size[:])
	body := make([]byte, binary.BigEndian.Uint32(size[:]))
	if err == nil {
		_, err = io.ReadFull(c, body)
	}
	if err != nil || int16(binary.BigEndian.Uint16(body[4:])) != want {
		c.t.Fatalf("read %q, %v; want the code %d", body, err, want)
	}
}

func (c *client) logIn(clientID string) *client {
	c.t.Helper()
	c.send(handshake(clientID), token(goodPassword))
	c.wantCode(0)
	c.wantCode(0)
	return c
}

func TestALoginNamesTheCallerAndEndsTheDeadline(t *testing.T) {
	runGated(t, func(r *gatedRig) {
		r.open()
		c := r.dial().logIn("")
		time.Sleep(2 * loginTimeout)
		c.send(request(alone, 1, 2*maxLoginFrame))
		c.wantReplies(1)
		r.wantCallers("User:alice")
	})
}

func TestNothingIsServedBeforeALogin(t *testing.T) {
	greeting := request(peer.Key, 1, 20)
	for name, frames := range map[string][][]byte{
		"a request":                   {small(alone, 1)},
		"a node's greeting":           {greeting},
		"a request after a handshake": {handshake(""), small(ahead, 1)},
		"a request after a refusal":   {handshake(""), token("wrong"), small(alone, 1)},
		"a second try":                {handshake(""), token("wrong"), token(goodPassword), greeting},
	} {
		t.Run(name, func(t *testing.T) {
			runGated(t, func(r *gatedRig) {
				r.open()
				c := r.dial()
				c.send(frames...)
				_, _ = io.Copy(io.Discard, c)
				r.wantCallers()
				r.wantLogged("turned a client away", 1)
			})
		})
	}
}

func TestProgressDoesNotPutOffTheDeadlineForALogin(t *testing.T) {
	runGated(t, func(r *gatedRig) {
		r.open()
		silent, slow, deaf := r.dial(), r.dial(), r.dial()
		deaf.send(handshake(""))
		for _, b := range handshake("")[:9] {
			time.Sleep(loginTimeout / 10)
			slow.send([]byte{b})
		}
		slow.wantClosedAfter(loginTimeout / 10)
		silent.wantClosed(true)
		deaf.wantClosed(true)
		r.wantLogged("connection.authentication.timeout.ms", 3)
	})
}

func TestAProbeOfThePortIsNotLogged(t *testing.T) {
	runGated(t, func(r *gatedRig) {
		r.open()
		_ = r.dial().Close()
		r.wantLogged("level=", 0)
	})
}

func TestAWrongPasswordIsAnsweredLate(t *testing.T) {
	runGated(t, func(r *gatedRig) {
		r.open()
		c, began := r.dial(), time.Now()
		c.send(handshake(""), token(goodPassword+"!"))
		c.wantCode(0)
		c.wantCode(58)
		if took := time.Since(began); took != failureDelay {
			r.Errorf("the refusal took %v, want %v", took, failureDelay)
		}
		c.wantClosed(true)
	})
}

func TestALargeFrameIsRefusedUnreadBeforeALogin(t *testing.T) {
	runGated(t, func(r *gatedRig) {
		r.open()
		c := r.dial()
		c.send(request(kmsg.SASLHandshake.Int16(), 1, maxLoginFrame+1)[:20])
		c.wantClosedAfter(failureDelay)
		r.wantLogged("sasl.server.max.receive.size", 1)
	})
}

func TestStrangersCannotTakeTheMemoryOfThoseWhoHaveLoggedIn(t *testing.T) {
	runGated(t, func(r *gatedRig) {
		r.open()
		for range 40 {
			r.dial().send(request(kmsg.SASLHandshake.Int16(), 1, maxLoginFrame)[:maxLoginFrame])
		}
		c, began := r.dial().logIn(""), time.Now()
		c.send(request(alone, 1, testBudget))
		c.wantReplies(1)
		if took := time.Since(began); took != 0 {
			r.Errorf("the request waited for %v", took)
		}
	}, "queued.max.request.bytes=2097152", "socket.request.max.bytes=2097152")
}

func TestEarlierRepliesComeBeforeThoseOfARenewedLogin(t *testing.T) {
	runGated(t, func(r *gatedRig) {
		r.open()
		c, release := r.dial().logIn(""), r.hold(1)
		c.send(small(ahead, 1), handshake(""), token(goodPassword), small(alone, 2))
		release()
		c.wantReplies(1)
		c.wantCode(0)
		c.wantCode(0)
		c.wantReplies(2)

		time.Sleep(time.Minute + 1)
		c.send(small(alone, 3))
		c.wantClosed(true)
		r.wantServed(1, 2)
		r.wantLogged("has expired", 1)
	}, "connections.max.reauth.ms=60000")
}

func TestAClientsLoginWaitsUntilTheNodeIsOpen(t *testing.T) {
	runGated(t, func(r *gatedRig) {
		c := r.dial()
		c.send(handshake("client"))
		c.wantWrites(0)
		r.open()
		c.wantCode(0)
	})
}

func TestANodeLogsInBeforeTheOtherIsOpen(t *testing.T) {
	runGated(t, func(r *gatedRig) {
		dial := r.gate.Dialer(func(context.Context, string, string) (net.Conn, error) { return r.dial(), nil })
		if _, err := peer.Dial(r.Context(), dial, "localhost:9092", peer.Quorum, nil, nil); err == nil {
			r.Error("the stream was not refused")
		}
		r.wantCallers("User:node")
	})
}

// Its password may have been withdrawn in a part of the metadata that the node had yet to see.
func TestAClientThatLogsInEarlyAsANodeIsNotServed(t *testing.T) {
	runGated(t, func(r *gatedRig) {
		c := r.dial().logIn(gate.NodeClientID)
		r.open()
		c.send(small(alone, 1))
		c.wantClosed(true)
		r.wantCallers()
	})
}

func TestALoginThatWaitedIsJudgedByTheSettingsThatTheNodeOpensWith(t *testing.T) {
	for password, want := range map[string]int16{goodPassword: 58, "new": 0} {
		runGated(t, func(r *gatedRig) {
			c := r.dial()
			c.send(handshake("client"), token(password))
			r.alter("listener.name.sasl_plaintext.plain.sasl.jaas.config",
				`org.apache.kafka.common.security.plain.PlainLoginModule required user_alice="new";`)
			r.open()
			c.wantCode(0)
			c.wantCode(want)
		})
	}
}

func TestACertificateThatWaitedCountsOnlyIfTheNodeOpensWithTheSameStores(t *testing.T) {
	authority := mint.New("ours")
	node, alice := authority.Issue("node", "localhost"), authority.ClientConfig(authority.Issue("alice"))
	alice.ServerName = "localhost"
	for trusted, want := range map[*mint.Authority][]auth.Principal{authority: {"User:CN=alice"}, mint.New("other"): nil} {
		runGated(t, func(r *gatedRig) {
			c := tls.Client(r.dial(), alice)
			if _, err := c.Write(small(alone, 1)); err != nil {
				r.Fatal(err)
			}
			go func() { _, _ = io.Copy(io.Discard, c) }()
			r.alter("ssl.truststore.certificates", string(trusted.PEM()))
			r.open()
			r.wantCallers(want...)
		}, "listeners=SSL://localhost:9092", "inter.broker.listener.name=SSL", "ssl.client.auth=required",
			"ssl.keystore.type=PEM", "ssl.keystore.key="+string(node.KeyPEM()), "ssl.keystore.certificate.chain="+string(node.ChainPEM()),
			"ssl.truststore.type=PEM", "ssl.truststore.certificates="+string(authority.PEM()))
	}
}
