package certs

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/auth/certs/mint"
	"github.com/odradek-mq/odradek/internal/config"
)

const host = "broker.test"

// rig is a Keeper on fake time, whose stores are files.
type rig struct {
	*testing.T
	*Keeper
	authority   *mint.Authority
	keys, trust string
	set         []string

	mu  sync.Mutex
	log bytes.Buffer
}

func run(t *testing.T, test func(*rig), set ...string) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, authority: mint.New("first"), keys: filepath.Join(dir, "keys"), trust: filepath.Join(dir, "trust")}
		r.must(errors.Join(r.authority.WriteFile(r.trust), r.authority.Issue("broker", host).WriteFile(r.keys)))
		r.set = append([]string{
			"listeners=SSL://localhost:9092", "inter.broker.listener.name=SSL",
			"ssl.keystore.type=PEM", "ssl.keystore.location=" + r.keys, "ssl.truststore.type=PEM", "ssl.truststore.location=" + r.trust,
		}, set...)
		var err error
		r.Keeper, err = Open(r.settings(), time.Now, slog.New(slog.NewTextHandler(r, nil)))
		r.must(err)
		defer r.Close()
		test(r)
	})
}

func (r *rig) settings(set ...string) *config.TLS {
	b, _, err := config.Load(config.Sources{Set: slices.Concat(r.set, set)})
	r.must(err)
	gates, err := b.Live(config.Dynamic{}).Gates()
	r.must(err)
	return gates[0].TLS
}

func (r *rig) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) wantError(err error, want string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		r.Errorf("got %v, want %q", err, want)
	}
}

// counted is a socket that counts its writes.
type counted struct {
	net.Conn
	writes int
}

func (c *counted) Write(p []byte) (int, error) {
	c.writes++
	return c.Conn.Write(p)
}

// meet holds a handshake, and returns the server's side of it.
func (r *rig) meet(client func(net.Conn)) (*Conn, auth.Principal, error) {
	near, far := net.Pipe()
	r.Cleanup(func() { _ = near.Close() })
	go func() {
		defer far.Close()
		client(far)
	}()
	// A pipe has no buffer, so both sides may be stuck in a write once one has failed.
	ctx, cancel := context.WithTimeout(r.Context(), time.Millisecond)
	defer cancel()
	return r.Accept(ctx, &counted{Conn: near})
}

func (r *rig) dialling(settings *tls.Config) func(net.Conn) {
	settings.ServerName = host
	return func(socket net.Conn) { _, _ = io.Copy(io.Discard, tls.Client(socket, settings)) }
}

// wantServing lets the files be noticed, and checks the certificate and the log.
func (r *rig) wantServing(id *mint.Identity, logged string) {
	r.Helper()
	time.Sleep(3*watchInterval + time.Millisecond)
	var shown []byte
	_, _, err := r.meet(r.dialling(&tls.Config{InsecureSkipVerify: true, VerifyConnection: func(s tls.ConnectionState) error {
		shown = s.PeerCertificates[0].Raw
		return nil
	}}))
	r.must(err)
	r.mu.Lock()
	defer r.mu.Unlock()
	if !bytes.Equal(shown, id.Certificate.Leaf.Raw) || strings.Count(r.log.String(), logged) != 1 {
		r.Errorf("want another certificate, or %q once in:\n%s", logged, &r.log)
	}
	r.log.Reset()
}

func TestChangedFilesAreTakenUpAndBadOnesReportedOnce(t *testing.T) {
	run(t, func(r *rig) {
		good := r.authority.Issue("broker", host)
		r.must(good.WriteFile(r.keys))
		r.wantServing(good, "took up")

		expired, early := mint.Template("broker", host), mint.Template("broker", host)
		expired.NotAfter = time.Now().Add(-time.Hour)
		for cause, text := range map[string][]byte{
			"does not match": slices.Concat(r.authority.Issue("broker", host).KeyPEM(), good.ChainPEM()),
			"cut short":      good.PEM()[:300],
			"valid only":     r.authority.Sign(expired).PEM(),
			"would refuse":   mint.New("unknown").Issue("broker", host).PEM(),
		} {
			r.must(os.WriteFile(r.keys, text, 0o600))
			r.wantServing(good, cause)
		}
		r.must(os.Remove(r.keys))
		r.wantServing(good, "no such file")

		// A link is swapped, as Kubernetes does, for a certificate whose time has not come.
		early.NotBefore = time.Now().Add(time.Minute)
		next := r.authority.Sign(early)
		r.must(errors.Join(next.WriteFile(r.keys+".2"), os.Symlink(r.keys+".2", r.keys)))
		r.wantServing(good, "valid only")
		time.Sleep(time.Minute)
		r.wantServing(next, "took up")

		other := mint.New("second")
		next = other.Issue("renamed", host)
		r.must(errors.Join(other.WriteFile(r.trust), next.WriteFile(r.keys)))
		r.wantServing(next, "subject is no longer")
	})
}

func TestNewSettingsMustKeepTheBrokersNames(t *testing.T) {
	run(t, func(r *rig) {
		elsewhere := "ssl.keystore.location=" + r.keys + ".2"
		r.wantError(r.Vet(r.settings(elsewhere)), "no such file")
		r.wantError(r.Update(r.settings(elsewhere)), "no such file")
		for waiver, id := range map[string]*mint.Identity{
			"ssl.allow.dn.changes":  r.authority.Issue("renamed", host, "more.test"),
			"ssl.allow.san.changes": r.authority.Issue("Broker", "other.test"),
		} {
			r.must(id.WriteFile(r.keys + ".2"))
			r.wantError(r.Vet(r.settings(elsewhere)), waiver)
			r.must(r.Vet(r.settings(elsewhere, waiver+"=true")))
		}
	})
}

func TestAClientIsWhoItsCertificateSays(t *testing.T) {
	run(t, func(r *rig) {
		as := func(id *mint.Identity) (auth.Principal, error) {
			settings := r.authority.ClientConfig(nil)
			if id != nil {
				settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &id.Certificate, nil }
			}
			_, who, err := r.meet(r.dialling(settings))
			return who, err
		}
		for id, want := range map[*mint.Identity]auth.Principal{
			r.authority.Intermediate("between").Issue("app-Alice"): "User:alice",
			nil: auth.Anonymous,

			r.authority.Issue("no rule"):         "",
			mint.New("first").Issue("app-alice"): "",
		} {
			if who, err := as(id); who != want || (err != nil) != (want == "") {
				r.Errorf("got %q, %v; want %q", who, err, want)
			}
		}
		r.must(r.Update(r.settings("ssl.client.auth=required")))
		if who, err := as(nil); err == nil {
			r.Errorf("a client with no certificate is %q", who)
		}
		_, _, err := r.meet(func(socket net.Conn) { _, _ = socket.Write([]byte("\x00\x00\x00\x10\x00\x12")) })
		r.wantError(err, "does not speak TLS")
	}, "ssl.client.auth=requested", "ssl.principal.mapping.rules=RULE:^CN=app-(.*)$/$1/L")
}

func TestANodeChecksTheOthersAuthorityAndUnlessToldNotToItsName(t *testing.T) {
	run(t, func(r *rig) {
		dial := func(id *mint.Identity, set ...string) error {
			r.must(r.Update(r.settings(set...)))
			near, far := net.Pipe()
			defer near.Close()
			go func() {
				_, _ = io.Copy(io.Discard, tls.Server(far, &tls.Config{Certificates: []tls.Certificate{id.Certificate}}))
			}()
			r.must(near.SetDeadline(time.Now().Add(time.Millisecond)))
			_, err := r.Connect(r.Context(), near, host)
			return err
		}
		const anyName = "ssl.endpoint.identification.algorithm="
		r.must(dial(r.authority.Issue("peer", host)))
		r.wantError(dial(r.authority.Issue("peer", "other.test")), "not "+host)
		r.must(dial(r.authority.Intermediate("between").Issue("peer", "other.test"), anyName))
		r.wantError(dial(mint.New("other").Issue("peer", host), anyName), "unknown authority")
	})
}

func TestALargeWriteArrivesWholeInFewSystemCalls(t *testing.T) {
	run(t, func(r *rig) {
		sent, received := make([]byte, 2*gatherSize+1), make(chan []byte)
		rand.Read(sent)
		settings := r.authority.ClientConfig(nil)
		settings.ServerName = host
		conn, _, err := r.meet(func(socket net.Conn) {
			got, _ := io.ReadAll(tls.Client(socket, settings))
			received <- got
		})
		r.must(err)
		socket := conn.socket.Conn.(*counted)
		socket.writes = 0
		if n, err := conn.Write(sent); n != len(sent) || err != nil || socket.writes != 3 {
			r.Errorf("wrote %d bytes in %d calls: %v", n, socket.writes, err)
		}
		r.must(conn.CloseWrite())
		if !bytes.Equal(<-received, sent) {
			r.Error("other bytes arrived")
		}
	})
}
