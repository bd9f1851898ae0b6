package server

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/odradek-mq/odradek/internal/api"
	"github.com/odradek-mq/odradek/internal/clients"
	"github.com/odradek-mq/odradek/internal/wire"
	"github.com/odradek-mq/odradek/internal/wire/send"
)

const (
	// Reading stops while a connection has this many replies waiting, or
	// replies that hold this much memory.
	maxPendingReplies = 64
	maxPendingBytes   = 1 << 20

	// flushAt is how many bytes of replies may gather before they are sent.
	flushAt = 64 << 10
	// maxKeptReplies is the largest reply buffer that is worth recycling.
	maxKeptReplies = 1 << 20
	// maxOversize is how many times larger than its replies a recycled buffer may be. Beyond
	// that it is given up, or a slow client would hold it, and be closed for another's reply.
	maxOversize = 8
)

// outbox is the sending side of a connection, and keeps replies in order. Its
// methods are for the reading goroutine, which replies itself while no reply is
// pending. Otherwise a writer goroutine runs, and ends with the last of them.
type outbox struct {
	server *Server
	alive  context.Context
	abort  context.CancelFunc
	client *clients.Conn

	queue        chan api.Reply // made on first use
	pending      atomic.Int32   // replies given to the writer that it has not finished
	pendingBytes atomic.Int64
	writer       sync.WaitGroup
	runWriter    func() // o.write, bound once so that starting it allocates nothing

	// These belong to the writer while pending > 0, and else to the reader.
	gathered *wire.Replies // nil if there are none
	sender   send.Sender
	err      error // why sending failed; later replies are dropped
}

func (o *outbox) init(alive context.Context, abort context.CancelFunc, s *Server, socket net.Conn, client *clients.Conn) {
	o.server, o.alive, o.abort, o.client = s, alive, abort, client
	o.sender = send.To(socket)
	o.runWriter = o.write
}

// add puts a reply in line, without waiting for it to be ready.
func (o *outbox) add(reply api.Reply) {
	if o.pending.Load() == 0 && reply.Ready() {
		o.await(o.alive, reply)
		return
	}
	if o.queue == nil {
		// The writer holds one more, and so does a reader that waits for room.
		o.queue = make(chan api.Reply, maxPendingReplies-2)
	}
	held := o.pendingBytes.Add(int64(reply.Size()))
	first := o.pending.Add(1) == 1
	o.queue <- reply
	if first {
		o.writer.Add(1)
		go o.runWriter()
	}
	if held > maxPendingBytes {
		o.writer.Wait()
	}
}

// flush makes sure that no reply that is ready is held back.
func (o *outbox) flush() {
	if o.pending.Load() == 0 {
		o.send()
	}
}

// drain returns once every reply has been sent or dropped.
func (o *outbox) drain() {
	o.writer.Wait()
	o.send()
}

// write is the writer. Replies that one sync made ready share one write.
func (o *outbox) write() {
	defer o.writer.Done()
	for {
		reply := <-o.queue
		size := reply.Size()
		if !reply.Ready() {
			o.send()
		}
		o.await(o.alive, reply)
		if len(o.queue) == 0 {
			o.send()
		}
		o.pendingBytes.Add(-int64(size))
		if o.pending.Add(-1) == 0 {
			return
		}
	}
}

// await gathers a reply, once it is ready or ctx is done. No earlier reply may
// be pending.
func (o *outbox) await(ctx context.Context, reply api.Reply) {
	if o.gathered == nil {
		o.gathered = o.server.replies.Get().(*wire.Replies)
	}
	reply.AppendTo(ctx, o.gathered)
	if len(o.gathered.Bytes) >= flushAt {
		o.send()
	}
}

// send writes out what has gathered, and releases its payloads whatever happens.
func (o *outbox) send() {
	replies := o.gathered
	if replies == nil {
		return
	}
	o.gathered = nil
	if o.err == nil && o.alive.Err() == nil {
		o.client.Sent(replies.Len())
		if o.err = o.sendCounted(replies); o.err != nil {
			o.abort()
		}
	}
	replies.Reset()
	if cap(replies.Bytes) <= maxKeptReplies {
		o.server.replies.Put(replies)
	}
}

// sendCounted sends replies, within the server's bound on large ones.
func (o *outbox) sendCounted(replies *wire.Replies) error {
	if size := cap(replies.Bytes); size > largeReply && len(replies.Bytes) < size/maxOversize {
		replies.Bytes = slices.Clone(replies.Bytes)
	}
	if cap(replies.Bytes) <= largeReply {
		return o.sender.Send(replies)
	}
	h := &hold{bytes: cap(replies.Bytes), abort: o.abort}
	o.server.unsent.add(h)
	err := o.sender.Send(replies)
	if o.server.unsent.remove(h) {
		return errEvicted
	}
	return err
}
