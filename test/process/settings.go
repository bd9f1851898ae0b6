package process

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
)

// Ports come from below the kernel's ephemeral range, so that no outgoing
// connection takes one while its broker is starting or down.
const (
	lowestPort   = 20000
	portCount    = 12000
	portAttempts = 100
)

// FreeAddrs returns n distinct loopback addresses on which nothing listens.
func FreeAddrs(n int) ([]string, error) {
	var addrs []string
	for range portAttempts {
		addr := fmt.Sprintf("127.0.0.1:%d", lowestPort+rand.IntN(portCount))
		if slices.Contains(addrs, addr) {
			continue
		}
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

// properties renders the server.properties of a cluster of one node.
func properties(client, controller, data string, overrides map[string]string) []byte {
	settings := map[string]string{
		"node.id":                        "1",
		"process.roles":                  "broker,controller",
		"listeners":                      "PLAINTEXT://" + client + ",CONTROLLER://" + controller,
		"advertised.listeners":           "PLAINTEXT://" + client,
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"controller.listener.names":      "CONTROLLER",
		"controller.quorum.voters":       "1@" + controller,
		"log.dirs":                       data,

		"offsets.topic.replication.factor":                 "1",
		"transaction.state.log.replication.factor":         "1",
		"transaction.state.log.min.isr":                    "1",
		"share.coordinator.state.topic.replication.factor": "1",
		"share.coordinator.state.topic.min.isr":            "1",
	}
	maps.Copy(settings, overrides)
	var text []byte
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		text = fmt.Appendf(text, "%s=%s\n", key, strings.ReplaceAll(settings[key], `\`, `\\`))
	}
	return text
}
