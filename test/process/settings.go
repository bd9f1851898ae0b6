package process

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
)

// Ports come from below the kernel's ephemeral range, so that no outgoing
// connection takes one while its broker is starting or down.
const (
	lowestPort   = 20000
	portCount    = 12000
	portAttempts = 100
)

// claims holds a UDP socket with the number of each port that was handed out. That keeps
// other tests, of any process, off the port of a node that has not started or is down.
var claims sync.Map

// FreeAddrs returns n loopback addresses on which nothing listens, and which nobody else is given.
func FreeAddrs(n int) ([]string, error) {
	var addrs []string
	for range portAttempts {
		addr := fmt.Sprintf("127.0.0.1:%d", lowestPort+rand.IntN(portCount))
		claim, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		claims.Store(addr, claim)
		listener, err := net.Listen("tcp", addr)
		if err != nil {
			continue
		}
		if err := listener.Close(); err != nil {
			return nil, err
		}
		if addrs = append(addrs, addr); len(addrs) == n {
			return addrs, nil
		}
	}
	return nil, fmt.Errorf("found fewer than %d free loopback ports in %d attempts", n, portAttempts)
}

// usualReplicas is Kafka's replication factor for its internal topics.
const usualReplicas = 3

// settings returns what Kafka needs to be told for node to be a member of c.
func (c *Cluster) settings(node *Broker, l layout) map[string]string {
	settings := map[string]string{
		"node.id":                        fmt.Sprint(node.ID),
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"controller.listener.names":      "CONTROLLER",
		"log.dirs":                       node.DataDir,
	}

	var roles, listeners []string
	if node.Addr != "" {
		roles, listeners = append(roles, "broker"), append(listeners, "PLAINTEXT://"+node.Addr)
	}
	for _, name := range slices.Sorted(maps.Keys(node.Listeners)) {
		listeners = append(listeners, name+"://"+node.Listeners[name])
		settings["listener.security.protocol.map"] += "," + name + ":" + l.listeners[name]
	}
	if listeners != nil {
		settings["advertised.listeners"] = strings.Join(listeners, ",")
	}
	if node.ControllerAddr != "" {
		roles, listeners = append(roles, "controller"), append(listeners, "CONTROLLER://"+node.ControllerAddr)
	}
	settings["process.roles"], settings["listeners"] = strings.Join(roles, ","), strings.Join(listeners, ",")

	var voters, servers []string
	for _, voter := range c.All() {
		if voter.ControllerAddr != "" {
			voters = append(voters, fmt.Sprintf("%d@%s", voter.ID, voter.ControllerAddr))
			servers = append(servers, voter.ControllerAddr)
		}
	}
	if l.dynamicQuorum {
		settings["controller.quorum.bootstrap.servers"] = strings.Join(servers, ",")
	} else {
		settings["controller.quorum.voters"] = strings.Join(voters, ",")
	}

	if brokers := len(c.Nodes); brokers < usualReplicas {
		for _, topic := range []string{"offsets.topic", "transaction.state.log", "share.coordinator.state.topic"} {
			settings[topic+".replication.factor"] = fmt.Sprint(brokers)
		}
		settings["transaction.state.log.min.isr"] = "1"
		settings["share.coordinator.state.topic.min.isr"] = "1"
	}
	return settings
}

// properties renders settings as a server.properties.
func properties(settings map[string]string) []byte {
	var text []byte
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		text = fmt.Appendf(text, "%s=%s\n", key, strings.ReplaceAll(settings[key], `\`, `\\`))
	}
	return text
}
