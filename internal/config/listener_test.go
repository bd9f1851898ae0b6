package config

import (
	"strings"
	"testing"
)

const twoNames = "listener.security.protocol.map=A:PLAINTEXT,b:plaintext"

func TestListenersBindAndAdvertise(t *testing.T) {
	plain := func(host string, port int, advertisedHost string, advertisedPort int) Listener {
		return Listener{"PLAINTEXT", "PLAINTEXT", host, port, advertisedHost, advertisedPort, false}
	}
	for name, c := range map[string]struct {
		src  Sources
		want []Listener
	}{
		"any port":      {Sources{Set: []string{"listeners=plaintext://127.0.0.1:0"}}, []Listener{plain("127.0.0.1", 0, "127.0.0.1", 0)}},
		"no host":       {Sources{Set: []string{"listeners=PLAINTEXT://:1"}}, []Listener{plain("", 1, "", 1)}},
		"wildcard host": {Sources{Set: []string{"listeners=PLAINTEXT://0.0.0.0:1"}}, []Listener{plain("0.0.0.0", 1, "", 1)}},
		"one port for IPv4 and IPv6": {
			Sources{Set: []string{twoNames, "listeners=A://127.0.0.1:1, B://[::1]:1"}},
			[]Listener{{"A", "PLAINTEXT", "127.0.0.1", 1, "127.0.0.1", 1, false}, {"B", "PLAINTEXT", "::1", 1, "::1", 1, false}},
		},
		"a controller needs no protocol": {
			Sources{Set: []string{"listeners=C://h:0,PLAINTEXT://h:0", "controller.listener.names=C"}},
			[]Listener{{"C", "PLAINTEXT", "h", 0, "h", 0, true}, plain("h", 0, "h", 0)},
		},
		"only the advertised variable": {
			Sources{Env: []string{"KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://kafka:29092"}},
			[]Listener{plain("", 29092, "kafka", 29092)},
		},
		"--listen": {Sources{Listen: "[::1]:7"}, []Listener{plain("::1", 7, "::1", 7)}},
		"--listen moves a matching advertised port": {
			Sources{File: "testdata/server.properties", Listen: "127.0.0.1:0"},
			[]Listener{plain("127.0.0.1", 0, "localhost", 0), {"CONTROLLER", "PLAINTEXT", "", 9093, "localhost", 9093, true}},
		},
		"--listen keeps a forwarded port": {
			Sources{Set: []string{"advertised.listeners=PLAINTEXT://proxy:443"}, Listen: ":7"},
			[]Listener{plain("", 7, "proxy", 443)},
		},
	} {
		b, _ := mustLoad(t, c.src)
		expect(t, name, b.Listeners, c.want)
	}
}

func TestBadListenersAreRefused(t *testing.T) {
	for pairs, words := range map[string]string{
		"listeners=localhost:9092":                                              "want NAME://host:port",
		"listeners=PLAINTEXT://localhost":                                       "want host:port",
		"listeners=PLAINTEXT://:65536":                                          "from 0 to 65535",
		"listeners=PLAINTEXT://a/b:1":                                           "want a host name",
		"listeners=PLAINTEXT://:1,plaintext://:2":                               "two listeners are named",
		"listeners=A://:1":                                                      "add A:PLAINTEXT to listener.security.protocol.map",
		"listeners=":                                                            "no listener for clients",
		"controller.listener.names=PLAINTEXT":                                   "no listener for clients",
		twoNames + " listeners=A://:1,B://[::1]:1":                              "both use port 1",
		twoNames + " listeners=A://10.0.0.1:1,B://10.0.0.2:1":                   "both use port 1",
		"listener.security.protocol.map=PLAINTEXT:TLS":                          "want NAME:PROTOCOL",
		"listener.security.protocol.map=PLAINTEXT:SSL":                          "listener PLAINTEXT: ",
		"advertised.listeners=PLAINTEXT://0.0.0.0:9092":                         "clients cannot dial",
		"advertised.listeners=OTHER://h:1":                                      `"OTHER" is not in listeners`,
		"inter.broker.listener.name=OTHER":                                      "want a name from listeners",
		"inter.broker.listener.name=A security.inter.broker.protocol=PLAINTEXT": "keep one",
	} {
		expectFault(t, Sources{Set: strings.Fields(pairs)}, words)
	}
	expectFault(t, Sources{Listen: "9092"}, "--listen", "want host:port")
}
