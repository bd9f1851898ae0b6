// Package broker runs an Odradek node inside a Go program. It is what the
// odradek command runs. For tests, package brokertest adds a disk in memory and
// faults.
//
// A node touches only its directories, its listeners and the nodes of its cluster.
// It reads no environment variable, handles no signal and keeps no global state, so
// a process may run several. A Node is safe for concurrent use.
//
// Two things reach the whole process. The Prometheus client imports expvar, so a program
// that serves [net/http.DefaultServeMux] shows its command line and memory statistics at
// /debug/vars. And the setting http.pprof turns on Go's mutex and block profiles.
package broker

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/node"
	"github.com/odradek-mq/odradek/internal/vfs"
	"github.com/odradek-mq/odradek/internal/web"
)

// Config describes a node. The zero value listens on localhost:9092 and keeps
// its data in ./odradek-data, with its console at 127.0.0.1:9680.
//
// The first six fields are sources of settings, from the weakest to the strongest.
type Config struct {
	// SettingsFile is the path of a file in the format of Kafka's server.properties.
	SettingsFile string
	// Environ holds variables in the form of os.Environ. CLUSTER_ID and those
	// that start with KAFKA_ are read as Kafka's container image reads them.
	Environ []string
	// Settings go by Kafka's property names, such as "num.partitions".
	Settings map[string]string
	// DataDir is the one directory for all of the node's data. It is created if
	// it is missing.
	DataDir string
	// Listen is the host:port of the first listener for clients. With port 0 the
	// system picks one, which Node.Addr reports.
	Listen string
	// Join holds the host:port of other nodes, whose cluster this one is to be part
	// of. Every node may be given the same list, with its own address in it.
	Join []string

	// Topics are created before the node serves. One that exists is left as it is.
	Topics []Topic
	// Logger receives the node's log. If it is nil, slog.Default does.
	Logger *slog.Logger
	// LogLevel is the level that Logger's handler was given, if admin clients may change
	// it as that of the logger "root". If it is nil, they may not.
	LogLevel *slog.LevelVar
}

// Check reports a mistake in Listen or Topics, and touches nothing. Start refuses
// the same mistakes, and judges the settings too.
func (cfg Config) Check() error {
	return cmp.Or(config.CheckListen(cfg.Listen), node.CheckTopics(cfg.topics()))
}

func (cfg Config) topics() []node.Topic {
	topics := make([]node.Topic, len(cfg.Topics))
	for i, topic := range cfg.Topics {
		topics[i] = node.Topic(topic)
	}
	return topics
}

// Topic is a topic to create at the start.
type Topic struct {
	Name string
	// Partitions is the number of partitions, or 0 for the num.partitions setting.
	Partitions int32
}

// Node is a running broker.
type Node struct {
	node *node.Node
	web  *web.Server
}

// Start recovers the node's data, or lays out a new directory, and returns once
// the node serves clients. In a cluster that takes a majority of the voters, so start
// several nodes concurrently. Cancelling ctx abandons the start; it has no effect on
// a node that has started, which runs until Close.
func Start(ctx context.Context, cfg Config) (*Node, error) {
	logger := cmp.Or(cfg.Logger, slog.Default())
	settings, err := node.LoadSettings(ctx, config.Sources{
		File: cfg.SettingsFile, Env: cfg.Environ, Set: node.Pairs(cfg.Settings), DataDir: cfg.DataDir, Listen: cfg.Listen,
		Join: cfg.Join,
	}, logger)
	if err != nil {
		return nil, err
	}
	n := new(Node)
	n.node, err = node.Start(ctx, node.Options{
		Settings: settings, Topics: cfg.topics(),
		FS: vfs.OS, Listen: new(net.ListenConfig).Listen, Dial: new(net.Dialer).DialContext, Now: time.Now,
		Logger: logger, LogLevel: cfg.LogLevel,
		Attach: func(starting *node.Node) (_ func(), err error) {
			n.web, err = web.Start(starting, settings, logger)
			return n.web.Close, err
		},
	})
	if err != nil {
		return nil, err
	}
	return n, nil
}

// Addr returns the host:port to give to clients: the address that the first
// listener for clients advertises.
func (n *Node) Addr() string { return n.node.Addr() }

// HTTPAddr returns the host:port of the console, the probes and the metrics, which the
// setting http.listen gives. It is empty if that is off, or its default port was taken.
func (n *Node) HTTPAddr() string { return n.web.Addr }

// ID returns the node's id in its cluster.
func (n *Node) ID() int32 { return int32(n.node.ID()) }

// Close hands the node's leadership to others, answers the requests in flight, syncs
// the data, and releases the ports and directories. It returns what Err then does,
// and may be called more than once.
func (n *Node) Close() error { return n.node.Close() }

// Done returns a channel that is closed once the node has stopped: after Close,
// or by itself on losing its metadata log, its last log directory or its node id.
func (n *Node) Done() <-chan struct{} { return n.node.Done() }

// Err returns the failure that stopped the node or that spoiled its stop. It is
// nil while the node runs, and after a clean stop.
func (n *Node) Err() error { return n.node.Err() }
