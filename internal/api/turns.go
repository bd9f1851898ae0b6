package api

import "time"

// turns bounds how many large replies of one API are being built. A few bytes can ask for
// megabytes, which no budget has counted, and Go would interleave the handlers of all
// connections. More of them than there are cores would finish no sooner.
//
// Each API has its own, so that one which waits for a coordinator holds up no other.
type turns chan struct{}

// inTurn is for an API whose reply can list all that there is of something.
func inTurn(h handler) handler {
	serve := h.serve
	h.serve = func(s *Service, r *Request, body []byte) (Reply, error) {
		if err := r.takeTurn(); err != nil {
			return nil, err
		}
		return serve(s, r, body)
	}
	return h
}

// takeTurn waits for one, which lasts until the reply is encoded. It fails only if the
// connection has ended.
func (r *Request) takeTurn() error {
	began := time.Now()
	select {
	case r.api.turns <- struct{}{}:
	case <-r.done:
		return r.Context.Err()
	}
	r.turn = r.api.turns
	if r.watch != nil { // the wait is no work, but what follows it is
		r.watch.began = r.watch.began.Add(time.Since(began))
	}
	return nil
}

// endTurn does nothing if r has none.
func (r *Request) endTurn() {
	if r.turn != nil {
		<-r.turn
		r.turn = nil
	}
}
