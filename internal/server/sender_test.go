package server

import (
	"errors"
	"io"
	"net"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/internal/vfs"
	"github.com/odradek-mq/odradek/internal/wire"
	"github.com/odradek-mq/odradek/internal/wire/send"
)

func TestSmallPayloadsShareOneWrite(t *testing.T) {
	run(t, func(r *rig) {
		c, reply := r.dial(), r.script(1)
		want := reply.withPayloads(1000, 1, send.SendfileFrom-1)
		c.send(small(alone, 1))
		c.wantReplies(1)
		c.wantBytes(want)
		c.wantWrites(1)
		reply.wantReleased(r.T)
	})
}

func TestPayloadsOfAllSizesArriveInPlace(t *testing.T) {
	run(t, func(r *rig) {
		c, reply := r.dial(), r.script(1)
		want := reply.withPayloads(slices.Concat([]int{send.SendfileFrom, 5, 1 << 20}, slices.Repeat([]int{send.SendfileFrom - 1}, 9), []int{send.SendfileFrom})...)
		c.send(small(alone, 1, 2))
		c.wantReplies(1)
		c.wantBytes(want)
		c.wantReplies(2)
		if n := reply.payloads[0].copied.Load(); n > 0 {
			r.Errorf("%d bytes of a large payload were copied", n)
		}
		reply.wantReleased(r.T)
	})
}

func TestAClientThatStopsReadingHoldsOneBufferAndIsClosed(t *testing.T) {
	run(t, func(r *rig) {
		c, reply := r.dial(), r.script(1)
		reply.withPayloads(slices.Repeat([]int{10_000}, 100)...)
		c.send(small(alone, 1))
		var copied int64
		for _, p := range reply.payloads {
			copied += p.copied.Load()
		}
		if copied > send.StagingSize {
			r.Errorf("%d bytes were read ahead of the client", copied)
		}
		c.wantClosedAfter(send.Timeout)
		r.wantLogged("has not read", 1)
		reply.wantReleased(r.T)
	})
}

func TestASlowReaderIsServedForAsLongAsItReads(t *testing.T) {
	run(t, func(r *rig) {
		c := r.dial()
		want := r.script(1).withPayloads(5 * send.StagingSize)
		c.send(small(alone, 1))
		c.wantReplies(1)
		for chunk := range slices.Chunk(want, send.StagingSize) {
			time.Sleep(send.Timeout - time.Second)
			c.wantBytes(chunk)
		}
		c.wantClosed(false)
	})
}

func TestAFailedWriteEndsTheWaitsBehindItAndReleasesAll(t *testing.T) {
	run(t, func(r *rig) {
		c := r.dial()
		r.hold(2)
		waiting := r.replies[2]
		waiting.withPayloads(10)
		c.send(small(ahead, 1, 2))
		c.wantClosedAfter(send.Timeout)
		waiting.wantReleased(r.T)
	})
}

func TestAPayloadThatCannotBeReadClosesTheConnection(t *testing.T) {
	for _, size := range []int{10, send.SendfileFrom} {
		run(t, func(r *rig) {
			c, reply := r.dial(), r.script(1)
			reply.withPayloads(size, size)
			reply.payloads[0].err = errors.New("disk on fire")
			c.send(small(alone, 1))
			if got, _ := io.ReadAll(c); len(got) > 4 {
				r.Errorf("got %d bytes, past the failure", len(got))
			}
			r.wantLogged("disk on fire", 1)
			reply.wantReleased(r.T)
		})
	}
}

// filePayload is a whole file.
type filePayload struct {
	vfs.File
	size int
}

func (p filePayload) Len() int                 { return p.size }
func (p filePayload) Release()                 {}
func (p filePayload) SendTo(w io.Writer) error { return p.File.SendTo(w, 0, int64(p.size)) }

// unwritable lets only sendfile through.
type unwritable struct{ *net.TCPConn }

func (unwritable) Write([]byte) (int, error) { return 0, errors.ErrUnsupported }

func TestALargePayloadReachesARealSocketBySendfile(t *testing.T) {
	data := pattern(1, 16<<20) // more than the socket's buffers hold
	file := must(vfs.OS.Create(filepath.Join(t.TempDir(), "segment")))
	defer file.Close()
	must(file.WriteAt(data, 0))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	c := &client{Conn: must(net.Dial("tcp", listener.Addr().String())), t: t}
	defer c.Close()
	socket := must(listener.Accept())

	sent := make(chan error, 1)
	go func() {
		defer socket.Close()
		s := send.To(unwritable{socket.(*net.TCPConn)})
		sent <- s.Send(&wire.Replies{Splices: []wire.Splice{{Payload: filePayload{file, len(data)}}}})
	}()
	c.wantBytes(data)
	if err := <-sent; err != nil {
		t.Error(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestACrowdOfStalledReadersGetsSmallBuffersAndAllOfItsRecords(t *testing.T) {
	run(t, func(r *rig) {
		for range vfs.MaxLargeBuffers {
			defer vfs.BorrowBuffer().Return()
		}
		c, reply := r.dial(), r.script(1)
		want := reply.withPayloads(10_000, 10_000, send.SendfileFrom-1, send.SendfileFrom, 1)
		c.send(small(alone, 1))
		var copied int64
		for _, p := range reply.payloads {
			copied += p.copied.Load()
		}
		if copied > vfs.SmallBuffer {
			r.Errorf("%d bytes were read ahead of the client", copied)
		}
		c.wantReplies(1)
		c.wantBytes(want)
		reply.wantReleased(r.T)
	})
}
