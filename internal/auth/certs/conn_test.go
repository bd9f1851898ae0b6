package certs

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/odradek-mq/odradek/internal/auth/certs/mint"
)

// stalledPipe notes the size of the last write, which lasts until the other end has read it.
type stalledPipe struct {
	net.Conn
	held int
}

func (p *stalledPipe) Write(b []byte) (int, error) {
	p.held = len(b)
	return p.Conn.Write(b)
}

func TestOnlySoManyStalledWritesHoldABuffer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		authority := mint.New("test")
		serving := &tls.Config{Certificates: []tls.Certificate{authority.Issue("broker", "broker").Certificate}, SessionTicketsDisabled: true}
		dialing := authority.ClientConfig(nil)
		dialing.ServerName, dialing.CurvePreferences = "broker", []tls.CurveID{tls.X25519}
		sent := bytes.Repeat([]byte("text"), recordSize)

		var writers sync.WaitGroup
		clients := map[*stalledPipe]*tls.Conn{}
		for range maxGathering + 2 {
			near, far := net.Pipe()
			pipe, client := &stalledPipe{Conn: near}, tls.Client(far, dialing)
			clients[pipe] = client
			writers.Go(func() {
				server := newConn(pipe, tls.Server, serving)
				err := server.Handshake()
				if err == nil {
					_, err = server.Write(sent)
				}
				if err != nil {
					t.Error(err)
				}
			})
			if err := client.Handshake(); err != nil {
				t.Fatal(err)
			}
		}
		synctest.Wait()

		var gathered int
		for pipe, client := range clients {
			if pipe.held > len(sent) {
				gathered++
			}
			got := make([]byte, len(sent))
			if _, err := io.ReadFull(client, got); err != nil || !bytes.Equal(got, sent) {
				t.Errorf("a client did not get what was sent: %v", err)
			}
		}
		writers.Wait()
		if left := gathering.Load(); gathered != maxGathering || left != 0 {
			t.Errorf("%d writes held a buffer, and %d still do", gathered, left)
		}
	})
}
