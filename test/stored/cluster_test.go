package stored

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/node"
	"github.com/odradek-mq/odradek/internal/vfs"
	"github.com/odradek-mq/odradek/test/sim"
)

const (
	clientPort, controllerPort, loginPort = 9092, 9093, 9094
	// The times are those of the bubble, so a slow machine does not use them up.
	startPatience   = time.Minute
	requestPatience = 10 * time.Second
	retryPause      = 200 * time.Millisecond
)

func host(id int) netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 1, byte(id)}) }

func address(id int, port uint16) string { return netip.AddrPortFrom(host(id), port).String() }

// cluster is some machines that share a disk, on which each has directories of its own.
type cluster struct {
	t        *testing.T
	disk     *vfs.Mem // as the test sees it
	machines []*machine
	network  *sim.Network
	client   *sim.Process
	warnings warnings
}

type machine struct {
	id      int
	sources config.Sources
	// before sees each operation on the disk, from the next start on.
	before func(vfs.Op) error

	disk    *vfs.Mem
	process *sim.Process
	node    *node.Node // nil while it is down
}

// warnings is what the nodes have logged as a warning or an error.
type warnings struct {
	mu    sync.Mutex
	lines []string
}

func (w *warnings) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, timeless, _ := strings.Cut(string(line), " ")
	w.lines = append(w.lines, timeless)
	return len(line), nil
}

func (w *warnings) all() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.lines)
}

// simulate runs a test in a bubble, on machines that have yet to be started. The first has the id 1.
func simulate(t *testing.T, files tree, nodes []config.Sources, test func(*cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t, disk: files.disk(t), network: sim.NewNetwork(1, 0)}
		c.client = c.network.Boot(host(100))
		for i, sources := range nodes {
			c.machines = append(c.machines, &machine{id: i + 1, sources: sources})
		}
		defer func() {
			if t.Failed() {
				t.Logf("the nodes logged:\n%s", strings.Join(c.warnings.all(), ""))
			}
			c.kill()
			c.client.Kill()
			time.Sleep(time.Minute) // A node does not wait for all that it has asked of its disks.
		}()
		test(c)
	})
}

// start starts machines together, since each may be waiting for the others.
func (c *cluster) start(machines ...*machine) error {
	ctx, cancel := context.WithTimeout(context.Background(), startPatience)
	defer cancel()
	errs := make([]error, len(machines))
	var starts sync.WaitGroup
	for i, m := range machines {
		settings, _, err := config.Load(m.sources)
		must(c.t, err)
		m.disk, m.process = c.disk.Outsider(), c.network.Boot(host(m.id))
		m.disk.Intercept(m.before)
		starts.Go(func() {
			m.node, errs[i] = node.Start(ctx, node.Options{
				Settings: settings, FS: m.disk, Listen: m.process.Listen, Dial: m.process.Dial, Now: time.Now,
				Logger: slog.New(slog.NewTextHandler(&c.warnings, &slog.HandlerOptions{Level: slog.LevelWarn})),
			})
			if errs[i] != nil {
				m.process.Kill()
			}
		})
	}
	starts.Wait()
	return errors.Join(errs...)
}

func (c *cluster) running() []*machine {
	return slices.DeleteFunc(slices.Clone(c.machines), func(m *machine) bool { return m.node == nil })
}

// stop stops machines cleanly, in turn.
func (c *cluster) stop(machines ...*machine) {
	c.t.Helper()
	for _, m := range machines {
		err := m.node.Close()
		m.process.Kill()
		m.node = nil
		must(c.t, err)
	}
}

// kill ends all nodes at once, as kill -9 does.
func (c *cluster) kill() {
	running := c.running()
	for _, m := range running {
		m.process.Kill()
		m.disk.Kill()
	}
	for _, m := range running {
		m.node.Abort()
		m.node = nil
	}
}

// await returns once a condition holds.
func (c *cluster) await(what string, holds func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(retryPause) {
		if time.Now().After(deadline) {
			c.t.Fatalf("waited in vain for %s", what)
		}
	}
}

// try offers a request, at the version that it has, to each node until one can answer it.
// The error is the first in the response.
func try[Response kmsg.Response](c *cluster, req kmsg.Request) (resp Response, err error) {
	for deadline := time.Now().Add(requestPatience); time.Now().Before(deadline); time.Sleep(retryPause) {
		for _, m := range c.running() {
			resp, err = tryAt[Response](c, m, req)
			if refusal, ok := errors.AsType[*kerr.Error](err); err == nil || ok && !refusal.Retriable && refusal != kerr.ConcurrentTransactions {
				return resp, err
			}
		}
	}
	return resp, err
}

func tryAt[Response kmsg.Response](c *cluster, m *machine, req kmsg.Request) (resp Response, err error) {
	conn, err := c.client.Dial(context.Background(), "tcp", address(m.id, clientPort))
	if err != nil {
		return resp, err
	}
	defer conn.Close()
	if resp, err = sim.Call[Response](conn, requestPatience, req.GetVersion(), req); err != nil {
		return resp, err
	}
	return resp, errorIn(reflect.ValueOf(resp).Elem())
}

// errorIn relies on kmsg, which names the field alike in every response.
func errorIn(v reflect.Value) error {
	for field, value := range v.Fields() {
		if field.Name == "ErrorCode" && value.Int() != 0 {
			return kerr.ErrorForCode(int16(value.Int()))
		}
		if value.Kind() != reflect.Slice || field.Type.Elem().Kind() != reflect.Struct {
			continue
		}
		for _, element := range value.Seq2() {
			if err := errorIn(element); err != nil {
				return err
			}
		}
	}
	return nil
}

// ask is try for a request that has to succeed.
func ask[Response kmsg.Response](c *cluster, req kmsg.Request) Response {
	c.t.Helper()
	resp, err := try[Response](c, req)
	if err != nil {
		must(c.t, fmt.Errorf("%s: %w in %+v", kmsg.NameForKey(req.Key()), err, resp))
	}
	return resp
}

func (c *cluster) do(req kmsg.Request) {
	c.t.Helper()
	ask[kmsg.Response](c, req)
}
