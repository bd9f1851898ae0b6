package faults

import (
	"errors"
	"net"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/test/sim"
)

// replyTimeout is on the bubble's clock, and longer than any timeout of a request.
const replyTimeout = 5 * time.Minute

// errStuck is never excused by a fault: a node answers or hangs up.
var errStuck = errors.New("the node neither answered nor closed the connection")

func call[Response kmsg.Response](conn net.Conn, version int16, req kmsg.Request) (Response, error) {
	resp, err := sim.Call[Response](conn, replyTimeout, version, req)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errStuck
	}
	return resp, err
}
