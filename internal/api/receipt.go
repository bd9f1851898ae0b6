package api

import (
	"github.com/odradek-mq/odradek/internal/clients"
	"github.com/odradek-mq/odradek/internal/metrics"
)

// A receipt has a request counted once it is answered, which may be after its handler has returned.
type receipt struct {
	conn  *clients.Conn
	lane  *metrics.Lane
	api   *route
	began metrics.Stamp
}

// answered takes the first error code of the reply, or 0.
func (r *receipt) answered(code int16) {
	outcome := metrics.Failure{API: r.api.key, Code: code}
	r.lane.Answered(r.api.place, r.began, outcome)
	r.conn.Answered(outcome)
}
