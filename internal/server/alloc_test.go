//go:build !race

// The race detector makes sync.Pool drop things at random.

package server

import (
	"context"
	"io"
	"log/slog"
	"net"
	"testing"

	"github.com/odradek-mq/odradek/internal/api"
	"github.com/odradek-mq/odradek/internal/clients"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/wire"
)

// constant is a handler, and the reply of one byte that it gives to everything.
type constant struct{ ready bool }

func (c *constant) Admit(wire.Kind, int) (api.Admission, error) {
	return api.Admission{RunsAhead: true}, nil
}
func (c *constant) Serve([]byte) (api.Reply, error) { return c, nil }
func (c *constant) Ready() bool                     { return c.ready }
func (c *constant) Size() int                       { return 1 }

func (c *constant) AppendTo(_ context.Context, out *wire.Replies) { out.Bytes = append(out.Bytes, 0) }

func TestARoundTripAllocatesNothing(t *testing.T) {
	for _, ready := range []bool{true, false} {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		server := Start(Options{
			Listeners: []Listener{{Socket: listener}},
			Settings:  &config.Broker{SocketRequestMaxBytes: testMaxFrame, ConnectionsMaxIdle: testIdle},
			Logger:    slog.New(slog.DiscardHandler),
		})
		server.open(func(context.Context, *clients.Conn) Handler { return &constant{ready} })
		t.Cleanup(server.Close)
		c := must(net.Dial("tcp", listener.Addr().String()))
		t.Cleanup(func() { c.Close() })

		for _, size := range []int{200, 200_000} {
			frame, reply := request(ahead, 1, size), make([]byte, 1)
			allocations := testing.AllocsPerRun(200, func() {
				must(c.Write(frame))
				must(io.ReadFull(c, reply))
			})
			if allocations > 0 {
				t.Errorf("%d bytes, ready %v: %v allocations for each request", size, ready, allocations)
			}
		}
	}
}
