package peer

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// to returns a DialFunc whose other end is served by serve.
func to(serve func(net.Conn)) DialFunc {
	return func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go serve(far)
		return near, nil
	}
}

func handledBy(t *testing.T, handle Handler) DialFunc {
	return to(func(socket net.Conn) { _ = Serve(t.Context(), socket, handle) })
}

func echo(_ context.Context, call *Call) {
	var hello string
	if err := call.Hello(&hello); err != nil {
		call.Refuse(err)
		return
	}
	conn, err := call.Accept(string(call.Purpose) + " for " + hello)
	for err == nil {
		var frame []byte
		if frame, err = conn.Receive(time.Minute); err == nil {
			err = conn.Send(frame)
		}
	}
}

func TestFramesOfAnySizePassBothWaysAndAQuietStreamShrinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var welcome string
		conn, err := Dial(t.Context(), handledBy(t, echo), "a:1", Quorum, "me", &welcome)
		if err != nil || welcome != "quorum for me" {
			t.Fatalf("got %q, %v", welcome, err)
		}
		defer conn.Close()
		sizes := append([]int{0, 1, minBuffer - 5, minBuffer - 4, minBuffer, 3 << 20}, make([]int, shrinkAfter+1)...)
		for i, size := range sizes {
			want := bytes.Repeat([]byte{byte(i)}, size)
			sendErr := conn.Send(want)
			if got, err := conn.Receive(time.Second); sendErr != nil || err != nil || !bytes.Equal(got, want) {
				t.Fatalf("a frame of %d bytes came back with %d: %v, %v", size, len(got), sendErr, err)
			}
		}
		if len(conn.in) > minBuffer {
			t.Errorf("the stream still holds %d bytes", len(conn.in))
		}
		if _, err := conn.Receive(time.Second); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("silence gave %v", err)
		}
	})
}

func TestABusyStreamLetsGoOfTheBufferThatABurstLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, err := Dial(t.Context(), handledBy(t, echo), "a:1", Quorum, "me", new(string))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		const usual = 2 * minBuffer
		for _, size := range append([]int{3 << 20}, slices.Repeat([]int{usual}, shrinkAfter+1)...) {
			sendErr := conn.Send(make([]byte, size))
			if got, err := conn.Receive(time.Second); sendErr != nil || err != nil || len(got) != size {
				t.Fatalf("a frame of %d bytes came back with %d: %v, %v", size, len(got), sendErr, err)
			}
		}
		if len(conn.in) > 2*usual {
			t.Errorf("the stream still holds %d bytes", len(conn.in))
		}
	})
}

func TestADialThatOpensNoStreamSaysWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		replying := func(reply string) DialFunc {
			return to(func(socket net.Conn) {
				_, _ = socket.Read(make([]byte, maxGreeting))
				time.Sleep(time.Millisecond) // until the dialer reads: unlike a socket, a closed pipe refuses its deadline
				if reply != "" {             // an empty write would end that read
					_, _ = socket.Write([]byte(reply))
				}
				_ = socket.Close()
			})
		}
		for want, dial := range map[string]DialFunc{
			"refuses: not today":      handledBy(t, func(_ context.Context, call *Call) { call.Refuse(errors.New("not today")) }),
			"security protocol? EOF":  replying(""),
			"exceeds the limit":       replying("HTTP/1.1 400 Bad Request\r\n"),
			"version 9, which was no": replying("\x00\x00\x00\x11\x00\x00\x00\x00" + `{"Version":9}`),
			"no answer":               to(func(net.Conn) {}),
		} {
			if _, err := Dial(t.Context(), dial, "a:1", Quorum, "", nil); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
		}
	})
}

func TestAStreamHasTheNewestVersionThatBothEndsSpeak(t *testing.T) {
	for oldest, want := range map[string]string{"1": `"Version":1`, "2": "upgrade through a release in between"} {
		near, far := net.Pipe()
		go func() { _ = Serve(t.Context(), far, echo) }()
		conn := newConn(near)
		header := append(binary.BigEndian.AppendUint16(nil, Key), 0, newestVersion+5, 0, 0, 0, 0, 0xff, 0xff)
		err := conn.Send(append(header, `{"Hello":"","Later":true,"OldestVersion":`+oldest+`}`...))
		if reply, _ := conn.Receive(time.Minute); err != nil || !bytes.Contains(reply, []byte(want)) {
			t.Errorf("from version %s on: got %q, %v", oldest, reply, err)
		}
		conn.Close()
	}
}
