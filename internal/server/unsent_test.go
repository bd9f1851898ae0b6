package server

import "testing"

func TestUnreadLargeRepliesGiveWayToNewerOnes(t *testing.T) {
	run(t, func(r *rig) {
		// The bound counts buffers, so these need hold no data.
		ask := func(id int32, buffer int) *client {
			r.script(id).buffer = buffer
			c := r.dial()
			c.send(small(alone, id))
			return c
		}
		tiny, oldest, older := ask(1, 0), ask(2, 100<<20), ask(3, 100<<20)
		oldest.wantClosed(false)
		newest := ask(4, 100<<20)
		oldest.wantClosed(true)
		r.wantLogged("needed its memory", 1)

		// A reply that has been read is no longer counted.
		newest.wantReplies(4)
		newest.wantBytes(make([]byte, largeReply))
		newest.wantClosed(false)
		ask(5, 100<<20)
		older.wantReplies(3)
		tiny.wantReplies(1)
	})
}
