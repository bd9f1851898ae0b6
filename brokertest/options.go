package brokertest

import (
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/odradek-mq/odradek/internal/node"
)

// An Option changes how Start sets up a cluster.
type Option func(*options)

type options struct {
	nodes, disks int
	settings     map[string]string
	nodeSettings map[int]map[string]string
	topics       []topic
	security     security
}

// WithNodes sets the number of nodes, which is otherwise one. The node at index i
// has the id i+1. With three or more, any one of them may be down.
func WithNodes(n int) Option {
	return func(o *options) { o.nodes = n }
}

// WithSettings sets broker properties by Kafka's names, such as "num.partitions",
// on every node. The cluster chooses its own addresses, so "listeners" is not allowed, nor is "http.*".
func WithSettings(settings map[string]string) Option {
	return func(o *options) { maps.Copy(o.settings, settings) }
}

// WithNodeSettings is WithSettings for the node at one index, and wins over it.
// It suits "broker.rack".
func WithNodeSettings(node int, settings map[string]string) Option {
	return func(o *options) {
		if o.nodeSettings[node] == nil {
			o.nodeSettings[node] = map[string]string{}
		}
		maps.Copy(o.nodeSettings[node], settings)
	}
}

// WithDisks gives each node n log directories, each a disk that can fail by itself.
// Disk 0 also holds the metadata.
func WithDisks(n int) Option {
	return func(o *options) { o.disks = n }
}

func newOptions(opts []Option) (*options, error) {
	o := &options{nodes: 1, disks: 1, settings: map[string]string{}, nodeSettings: map[int]map[string]string{}}
	o.security.users = map[string]string{}
	for _, opt := range opts {
		opt(o)
	}
	if err := o.security.check(); err != nil {
		return nil, err
	}
	secured := o.security.settings()
	maps.Copy(secured, o.settings)
	o.settings = secured
	if o.nodes < 1 {
		return nil, fmt.Errorf("a cluster cannot have %d nodes: want at least one", o.nodes)
	}
	if o.disks < 1 {
		return nil, fmt.Errorf("a node cannot have %d disks: want at least one", o.disks)
	}
	for i := range o.nodeSettings {
		if i < 0 || i >= o.nodes {
			return nil, noSuchNode(i, o.nodes)
		}
	}
	if o.nodes > 1 && hasID(o.settings) {
		return nil, errors.New("nodes cannot share an id: give each its own with WithNodeSettings")
	}
	for i := range o.nodes {
		if _, ok := o.settingsOf(i)["listeners"]; ok {
			return nil, errors.New(`"listeners" cannot be set: the cluster chooses its own addresses, which Addrs returns`)
		}
		for name := range o.settingsOf(i) {
			if strings.HasPrefix(name, "http.") {
				return nil, fmt.Errorf("%q cannot be set: these nodes serve no HTTP, unlike those of package broker", name)
			}
		}
	}
	topics := make([]node.Topic, len(o.topics))
	for i, t := range o.topics {
		topics[i] = node.Topic{Name: t.name, Partitions: t.partitions}
	}
	return o, node.CheckTopics(topics)
}

func (o *options) settingsOf(node int) map[string]string {
	settings := map[string]string{}
	if o.disks > 1 {
		dirs := make([]string, o.disks)
		for i := range dirs {
			dirs[i] = "/disk" + strconv.Itoa(i)
		}
		settings["log.dirs"] = strings.Join(dirs, ",")
	}
	maps.Copy(settings, o.settings)
	maps.Copy(settings, o.nodeSettings[node])
	if o.nodes > 1 && !hasID(settings) {
		settings["node.id"] = strconv.Itoa(node + 1)
	}
	return settings
}

func hasID(settings map[string]string) bool {
	return settings["node.id"] != "" || settings["broker.id"] != ""
}
