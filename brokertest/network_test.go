package brokertest

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// linked returns both ends of a connection from node 0 to node 1, and node 1's listener.
func linked(t *testing.T, n *network) (near, far net.Conn, l net.Listener) {
	t.Helper()
	l, err := newSockets(new(port), n, 1).listen(t.Context(), "tcp", "127.0.0.1:0")
	if err == nil {
		near, err = n.dial(t.Context(), 0, "tcp", l.Addr().String())
	}
	if err == nil {
		far, err = l.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(near.Close(), far.Close(), l.Close()) })
	return near, far, l
}

func wantSilence(t *testing.T, c net.Conn) {
	t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(20 * time.Millisecond))
	if n, err := c.Read(make([]byte, 8)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("read %d bytes and %v, want a time-out", n, err)
	}
	_ = c.SetReadDeadline(time.Time{})
}

func TestWhatIsSentOnACutLinkArrivesWhenItHeals(t *testing.T) {
	t.Parallel()
	var n network
	near, far, _ := linked(t, &n)
	n.cut(between(1, 0))
	_, _ = io.WriteString(far, "late")
	far.Close()
	wantSilence(t, near)
	wantSilence(t, near)

	n.heal()
	if got, err := io.ReadAll(near); string(got) != "late" || err != nil {
		t.Errorf("read %q, %v", got, err)
	}
}

func TestACloseCrossesACutLinkOnlyWhenItHeals(t *testing.T) {
	t.Parallel()
	var n network
	near, far, _ := linked(t, &n)
	n.cut(between(0, 1))
	ended := make(chan error)
	go func() { _, err := near.Read(make([]byte, 1)); ended <- err }()
	go func() { _, err := io.WriteString(near, "lost"); ended <- err }()
	near.Close()
	for range 2 {
		if err := <-ended; !errors.Is(err, net.ErrClosed) {
			t.Errorf("a call on the closed end got %v", err)
		}
	}
	wantSilence(t, far)

	n.heal()
	if got, err := io.ReadAll(far); len(got) > 0 || err != nil {
		t.Errorf("read %q, %v", got, err)
	}
}

func TestADialAcrossACutIsNotRefusedEvenByADeadNode(t *testing.T) {
	t.Parallel()
	var n network
	_, _, l := linked(t, &n)
	l.Close()
	n.cut(between(0, 1))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := n.dial(ctx, 0, "tcp", l.Addr().String()); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want a time-out", err)
	}
}
