package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Cluster is a set of nodes, configured as Kafka's are.
type Cluster struct {
	// Nodes are the brokers: Nodes[i] has the id i+1. Each is a controller too,
	// unless there are separate ones.
	Nodes []*Broker
	// Controllers are the separate controllers, whose ids follow the brokers'.
	Controllers []*Broker
}

// An Option changes how NewCluster lays a cluster out.
type Option func(*layout)

type layout struct {
	controllers   int
	dynamicQuorum bool
	hosts         []string
	listeners     map[string]string // protocols by name
	nodeSettings  map[int32]map[string]string

	toBrokers, toControllers []kgo.Opt
}

// WithControllers adds n nodes that are only controllers, and makes the others only brokers.
func WithControllers(n int) Option {
	return func(l *layout) { l.controllers = n }
}

// WithDynamicQuorum names the controllers as bootstrap servers, not as static
// voters, so that Kafka lets them be removed and added. For Kafka it cannot be
// combined with WithControllers.
func WithDynamicQuorum() Option {
	return func(l *layout) { l.dynamicQuorum = true }
}

// WithHosts has each node listen on a host of its own, in order of id, at Kafka's usual ports.
// The Program must run it there. Listeners that WithListener adds stay on loopback.
func WithHosts(hosts ...string) Option {
	return func(l *layout) { l.hosts = hosts }
}

// WithListener gives each broker one more listener, whose address is in Broker.Listeners.
func WithListener(name, protocol string) Option {
	return func(l *layout) { l.listeners[name] = protocol }
}

// WithCredentials is for settings that secure the usual listeners. It gives the options
// with which Broker.Ask gets through that of a broker, and of a separate controller.
func WithCredentials(toBrokers, toControllers []kgo.Opt) Option {
	return func(l *layout) { l.toBrokers, l.toControllers = toBrokers, toControllers }
}

// WithNodeSettings gives one node settings of its own, such as broker.rack.
func WithNodeSettings(id int32, settings map[string]string) Option {
	return func(l *layout) { l.nodeSettings[id] = settings }
}

// NewCluster lays out nodes 1 to n under dir, on free loopback ports, without
// starting them. Settings add to those that make the cluster work, or replace
// them, on every node. They must leave node.id alone.
func NewCluster(program Program, dir string, nodes int, settings map[string]string, options ...Option) (*Cluster, error) {
	l := layout{listeners: map[string]string{}, nodeSettings: map[int32]map[string]string{}}
	for _, option := range options {
		option(&l)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	total := nodes + l.controllers
	addrs, err := FreeAddrs(2*total + nodes*len(l.listeners))
	if err != nil {
		return nil, err
	}
	for i, host := range l.hosts {
		addrs[i], addrs[total+i] = net.JoinHostPort(host, "9092"), net.JoinHostPort(host, "9093")
	}

	c, spare := new(Cluster), addrs[2*total:]
	for i := range total {
		home := filepath.Join(dir, fmt.Sprintf("node-%d", i+1))
		node := &Broker{
			ID:      int32(i + 1),
			DataDir: filepath.Join(home, "data"),
			Config:  filepath.Join(home, "server.properties"),
			program: program,
		}
		if i >= nodes || l.controllers == 0 {
			node.ControllerAddr = addrs[total+i]
		}
		if i < nodes {
			node.Addr, node.Listeners, node.credentials = addrs[i], map[string]string{}, l.toBrokers
			for name := range l.listeners {
				node.Listeners[name], spare = spare[0], spare[1:]
			}
			c.Nodes = append(c.Nodes, node)
		} else {
			node.credentials = l.toControllers
			c.Controllers = append(c.Controllers, node)
		}
		name := fmt.Sprintf("node %d at %s", node.ID, cmp.Or(node.Addr, node.ControllerAddr))
		node.Child = NewChild(name, filepath.Join(home, "broker.log"))
	}
	for _, node := range c.All() {
		own := c.settings(node, l)
		maps.Copy(own, settings)
		maps.Copy(own, l.nodeSettings[node.ID])
		if err := os.MkdirAll(filepath.Dir(node.Config), 0o755); err != nil {
			return nil, err
		}
		if err := os.WriteFile(node.Config, properties(own), 0o644); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Node returns the broker or controller with the given id.
func (c *Cluster) Node(id int32) *Broker { return c.All()[id-1] }

// Addrs returns the brokers' addresses for clients.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.Nodes))
	for i, node := range c.Nodes {
		addrs[i] = node.Addr
	}
	return addrs
}

// Start launches every node that is not running, all at once because none serves
// without a quorum, and waits until each broker lists them all. ctx bounds only
// the wait. After an error no process is left.
func (c *Cluster) Start(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err := each(c.All(), func(node *Broker) (err error) {
		if !node.Running() {
			err = node.Launch(ctx)
		}
		if err == nil {
			err = node.awaitServing(ctx, c.Nodes...)
		}
		if err != nil {
			cancel() // or the others would wait for this node
		}
		return err
	})
	if err != nil {
		c.Kill()
	}
	return err
}

// Kill ends every node as kill -9 does.
func (c *Cluster) Kill() {
	var all sync.WaitGroup
	for _, node := range c.All() {
		all.Go(node.Kill)
	}
	all.Wait()
}

// Stop shuts the brokers down cleanly, all at once, and then the separate
// controllers. A Kafka node that outlives its quorum may not stop in time.
func (c *Cluster) Stop() error {
	return errors.Join(each(c.Nodes, (*Broker).Stop), each(c.Controllers, (*Broker).Stop))
}

// All returns the brokers and the separate controllers, in order of id.
func (c *Cluster) All() []*Broker { return slices.Concat(c.Nodes, c.Controllers) }

// Output returns the end of what each node has printed, for the report of a failure.
func (c *Cluster) Output() string {
	var text strings.Builder
	for _, node := range c.All() {
		fmt.Fprintf(&text, "the output of node %d ends:\n%s\n", node.ID, node.Output())
	}
	return text.String()
}

// each calls do for all nodes concurrently.
func each(nodes []*Broker, do func(*Broker) error) error {
	errs := make([]error, len(nodes))
	var all sync.WaitGroup
	for i, node := range nodes {
		all.Go(func() { errs[i] = do(node) })
	}
	all.Wait()
	return errors.Join(errs...)
}
