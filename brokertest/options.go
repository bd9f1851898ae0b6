package brokertest

import (
	"errors"
	"fmt"
	"maps"
	"strconv"

	"github.com/odradek-mq/odradek/internal/node"
)

// An Option changes how Start sets up a cluster.
type Option func(*options)

type options struct {
	nodes        int
	settings     map[string]string
	nodeSettings map[int]map[string]string
	topics       []node.Topic
}

// WithNodes sets the number of nodes, which is otherwise one. The node at index i
// has the id i+1. With three or more, any one of them may be down.
func WithNodes(n int) Option {
	return func(o *options) { o.nodes = n }
}

// WithSettings sets broker properties by Kafka's names, such as "num.partitions",
// on every node. The cluster chooses its own addresses, so "listeners" is not allowed.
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

// WithTopic creates a topic before Start returns. Unless the settings say
// otherwise, a partition has a replica on each node, up to three.
func WithTopic(name string, partitions int32) Option {
	return func(o *options) { o.topics = append(o.topics, node.Topic{Name: name, Partitions: partitions}) }
}

func newOptions(opts []Option) (*options, error) {
	o := &options{nodes: 1, settings: map[string]string{}, nodeSettings: map[int]map[string]string{}}
	for _, opt := range opts {
		opt(o)
	}
	if o.nodes < 1 {
		return nil, fmt.Errorf("a cluster cannot have %d nodes: want at least one", o.nodes)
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
	}
	return o, nil
}

func (o *options) settingsOf(node int) map[string]string {
	settings := maps.Clone(o.settings)
	maps.Copy(settings, o.nodeSettings[node])
	if o.nodes > 1 && !hasID(settings) {
		settings["node.id"] = strconv.Itoa(node + 1)
	}
	return settings
}

func hasID(settings map[string]string) bool {
	return settings["node.id"] != "" || settings["broker.id"] != ""
}
