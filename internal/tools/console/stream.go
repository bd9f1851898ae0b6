package console

import (
	"context"
	"net/http"
	"time"
)

// slotWait is how long a stream waits for its turn.
const slotWait = 2 * time.Second

// streamRecords answers with a report on each line, or in the last with a problem.
func (c *Console) streamRecords(w http.ResponseWriter, r *http.Request) {
	slots := c.lists
	if r.FormValue("from") == live {
		slots = c.tails
	}
	s, err := c.sessionOf(r)
	if err == nil {
		turn, cancel := context.WithTimeout(r.Context(), slotWait)
		defer cancel()
		err = slots.await(turn)
	}
	if err != nil {
		fail(w, err)
		return
	}
	defer slots.release()
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	defer context.AfterFunc(s.life, func() { cancel(errLoggedOut) })()

	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("X-Accel-Buffering", "no")
	if err := browse(ctx, s.client, r, func(line report) error { s.touch(); return send(w, line) }); err != nil {
		_ = send(w, problemOf(err)) // nobody is left to tell
	}
}
