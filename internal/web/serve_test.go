package web

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

// pipes is a listener whose connections are in memory, and so on synctest's clock.
type pipes struct {
	net.Listener
	accepted chan net.Conn
}

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p.accepted; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error {
	close(p.accepted)
	return nil
}

// The probes share the few connections that there are.
func TestAClientThatStallsLosesItsConnection(t *testing.T) {
	for where, sent := range map[string]string{
		"in the header":    "GET / HTTP/1.1\r\n",
		"before the body":  "GET / HTTP/1.1\r\nHost: h\r\nContent-Length: 1\r\n\r\n",
		"between requests": "GET / HTTP/1.1\r\nHost: h\r\n\r\n",
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &Server{logger: slog.New(slog.DiscardHandler)}
			defer s.Close()
			socket := pipes{accepted: make(chan net.Conn)}
			s.serve(socket, nil, http.NotFoundHandler())
			client, server := net.Pipe()
			socket.accepted <- server
			_ = client.SetDeadline(time.Now().Add(2 * idleTimeout)) // a pipe's fails only once it is closed
			_, _ = io.WriteString(client, sent)
			if _, err := io.ReadAll(client); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("a client that stalls %s stays connected", where)
			}
		})
	}
}
