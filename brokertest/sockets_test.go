package brokertest

import (
	"errors"
	"io"
	"net"
	"testing"
)

func TestADeadNodeLosesTheConnectionsThatItDialledAndGetsNoMore(t *testing.T) {
	t.Parallel()
	peer, err := new(port).listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer peer.Close()
	s := newSockets(new(port), new(network), 0)
	if _, err := s.dial(t.Context(), "tcp", peer.Addr().String()); err != nil {
		t.Fatal(err)
	}
	accepted, err := peer.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer accepted.Close()

	s.sever()
	if _, err := accepted.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the peer read %v, want the end of the connection", err)
	}
	if _, err := s.dial(t.Context(), "tcp", peer.Addr().String()); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a later dial got %v", err)
	}
}
