package node

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/vfs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// network hands out sockets that nobody dials, and free ports from 1000 up.
type network struct {
	refusals map[string]error // by address
	sockets  []*socket
}

type socket struct {
	addr   *net.TCPAddr
	closed context.Context
	close  context.CancelFunc
}

func (s *socket) Addr() net.Addr { return s.addr }

func (s *socket) Accept() (net.Conn, error) {
	<-s.closed.Done()
	return nil, net.ErrClosed
}

func (s *socket) Close() error {
	s.close()
	return nil
}

func (n *network) listen(_ context.Context, _, address string) (net.Listener, error) {
	if err := n.refusals[address]; err != nil {
		return nil, err
	}
	addr, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if addr.Port == 0 {
		addr.Port = 1000 + len(n.sockets)
	}
	s := &socket{addr: addr}
	s.closed, s.close = context.WithCancel(context.Background())
	n.sockets = append(n.sockets, s)
	return s, nil
}

func (n *network) open() (addrs []string) {
	for _, s := range n.sockets {
		if s.closed.Err() == nil {
			addrs = append(addrs, s.addr.String())
		}
	}
	return addrs
}

func options(t *testing.T, disk vfs.FS, n *network, set ...string) Options {
	settings, _, err := config.Load(config.Sources{Set: set, DataDir: "/data"})
	if err != nil {
		t.Fatal(err)
	}
	return Options{Settings: settings, FS: disk, Listen: n.listen, Now: time.Now, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
}

func TestWhatIsBoundAndAdvertised(t *testing.T) {
	hostname, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		name       string
		set        []string
		refusals   map[string]error
		bound      []string
		advertised string // "" if the start fails
	}{
		{name: "both loopbacks by default", bound: []string{"127.0.0.1:9092", "[::1]:9092"}, advertised: "localhost:9092"},
		{
			name: "IPv6 switched off", refusals: map[string]error{"[::1]:9092": syscall.EADDRNOTAVAIL},
			bound: []string{"127.0.0.1:9092"}, advertised: "localhost:9092",
		},
		{
			name: "a kernel without IPv6", refusals: map[string]error{"[::1]:9092": syscall.EAFNOSUPPORT},
			bound: []string{"127.0.0.1:9092"}, advertised: "localhost:9092",
		},
		{name: "another program on one loopback", refusals: map[string]error{"[::1]:9092": syscall.EADDRINUSE}},
		{
			name: "port 0 is free on both", set: []string{"listeners=PLAINTEXT://localhost:0"},
			refusals: map[string]error{"[::1]:1000": syscall.EADDRINUSE},
			bound:    []string{"127.0.0.1:1001", "[::1]:1001"}, advertised: "localhost:1001",
		},
		{
			name: "every interface", set: []string{"listeners=PLAINTEXT://:0"},
			bound: []string{":1000"}, advertised: hostname + ":1000",
		},
		{
			name: "a controller listener is not for clients",
			set: []string{
				"listeners=CONTROLLER://:9093,PLAINTEXT://[::1]:9092", "controller.listener.names=CONTROLLER",
				"advertised.listeners=PLAINTEXT://[fd00::1]:443",
			},
			bound: []string{":9093", "[::1]:9092"}, advertised: "[fd00::1]:443",
		},
		{
			name: "a later listener fails", refusals: map[string]error{":2": syscall.EADDRINUSE},
			set: []string{"listeners=A://:1,B://:2", "listener.security.protocol.map=A:PLAINTEXT,B:PLAINTEXT"},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			network := &network{refusals: test.refusals}
			n, err := Start(t.Context(), options(t, vfs.NewMem(0), network, test.set...))
			if !slices.Equal(network.open(), test.bound) {
				t.Errorf("bound %q, want %q", network.open(), test.bound)
			}
			if test.advertised == "" {
				if !errors.Is(err, syscall.EADDRINUSE) {
					t.Errorf("got %v, want a port in use", err)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			if n.Addr() != test.advertised {
				t.Errorf("advertises %s, want %s", n.Addr(), test.advertised)
			}
			if err := n.Close(); err != nil || network.open() != nil {
				t.Errorf("Close = %v, and %q are open", err, network.open())
			}
		})
	}
}

func TestAStartCanBeAbandonedAtAnyPoint(t *testing.T) {
	disk := vfs.NewMem(0)
	for k := 1; ; k++ {
		ctx, cancel := context.WithCancel(t.Context())
		countdown := make(chan struct{}, k)
		disk.Intercept(func(vfs.Op) error {
			select {
			case countdown <- struct{}{}:
			default:
				cancel()
			}
			return nil
		})
		network := new(network)
		opts := options(t, disk, network)
		opts.Topics = []Topic{{Name: "t", Partitions: 2}}
		n, err := Start(ctx, opts)
		cancel()
		if err == nil {
			if err := n.Close(); err != nil || k == 1 {
				t.Errorf("started after %d operations, and closed with %v", k, err)
			}
			return
		}
		if !errors.Is(err, context.Canceled) || network.open() != nil {
			t.Fatalf("cancelled after %d operations: got %v, and %q are open", k, err, network.open())
		}
	}
}

func TestDataWithoutItsMetadataLogIsRefusedUntouched(t *testing.T) {
	disk := vfs.NewMem(0)
	n, err := Start(t.Context(), options(t, disk, new(network)))
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(n.Close(), disk.RemoveAll("/data/quorum")); err != nil {
		t.Fatal(err)
	}

	disk.Intercept(func(op vfs.Op) error {
		if op.Mutates() {
			t.Errorf("touched the disk: %v", op)
		}
		return nil
	})
	network := new(network)
	if _, err := Start(t.Context(), options(t, disk, network)); err == nil || !strings.Contains(err.Error(), "no metadata log") || network.sockets != nil {
		t.Errorf("got %v after binding %d sockets", err, len(network.sockets))
	}
}

func TestALostMetadataDirectoryIsTheReasonToStopWhoeverNoticesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(0)
		opts := options(t, disk, new(network))
		// The directory's own report is held up, so that the metadata log comes upon the failure first.
		failed := make(chan struct{})
		opts.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Value.String() == "a log directory failed and is offline" {
				close(failed)
				time.Sleep(time.Second)
			}
			return a
		}}))
		n, err := Start(t.Context(), opts)
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
		disk.Intercept(func(vfs.Op) error { return syscall.EIO })
		<-failed
		change := controller.ConfigChange{Type: kmsg.ConfigResourceTypeBroker, Edits: []config.Edit{{Name: "log.retention.ms", Value: new("1")}}}
		_, _ = n.member.AlterConfigs(t.Context(), []controller.ConfigChange{change}, false)
		<-n.Done()
		if err := n.Err(); err == nil || !strings.Contains(err.Error(), "which holds the metadata, failed") {
			t.Errorf("got %v", err)
		}
	})
}
