package server

import (
	"testing"

	"github.com/odradek-mq/odradek/internal/wire"
)

func TestUnreadLargeRepliesGiveWayToNewerOnes(t *testing.T) {
	run(t, func(r *rig) {
		const size = 1 << 20
		r.server.unsent.limit = 5 * size / 2
		ask := func(id int32, buffer int) *client {
			r.script(id).buffer = buffer
			c := r.dial()
			c.send(small(alone, id))
			return c
		}
		tiny, oldest, older := ask(1, 0), ask(2, size), ask(3, size)
		oldest.wantClosed(false)
		newest := ask(4, size)
		oldest.wantClosed(true)
		r.wantLogged("needed its memory", 1)

		// A reply that has been read is no longer counted.
		newest.wantReplies(4)
		newest.wantBytes(make([]byte, size/2))
		newest.wantClosed(false)
		ask(5, size)
		older.wantReplies(3)
		tiny.wantReplies(1)
	})
}

func TestModestRepliesCountToo(t *testing.T) {
	run(t, func(r *rig) {
		const size = 64 << 10
		r.server.unsent.limit = 3 * size
		var clients []*client
		for id := range int32(4) {
			r.script(id).buffer = size
			clients = append(clients, r.dial())
			clients[id].send(small(alone, id))
		}
		clients[0].wantClosed(true)
		clients[1].wantReplies(1)
	})
}

func TestASmallReplyDoesNotHoldTheLargeBufferThatItWasGiven(t *testing.T) {
	run(t, func(r *rig) {
		r.server.unsent.limit = maxKeptReplies
		r.server.replies.New = func() any { return &wire.Replies{Bytes: make([]byte, 0, maxKeptReplies)} }
		first, second := r.dial(), r.dial()
		first.send(small(alone, 1))
		second.send(small(alone, 2))
		first.wantReplies(1)
		second.wantReplies(2)
	})
}
