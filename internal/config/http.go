package config

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"
)

const (
	httpKey            = "http.listen"
	metricsKey         = "http.metrics.listen"
	consoleListenerKey = "http.console.listener"
	httpTLSKey         = "http.tls.listener"

	off = "off"
)

// httpKeys is the settings of the probes, the metrics and the console.
//
// Columns: name, type, default, allowed values, flags, support, description.
var httpKeys = []key{
	{consoleListenerKey, textT, null, "", hidden, honoured, "The listener at which the console reaches the cluster. If not set, one with SASL if there is any. Not a Kafka setting."},
	{"http.hosts", listT, "", "", hidden, honoured, "Names by which a browser may reach http.listen, besides addresses, localhost and the node's own. Not a Kafka setting."},
	{httpKey, textT, "127.0.0.1:9680", "", hidden, honoured, "The host:port of the console, the probes and the metrics, or off. Not a Kafka setting."},
	{"http.metrics.limit", int32T, "10000", "0..", hidden, honoured, "The most topics, partitions, groups or group offsets that each get metrics of their own. Not a Kafka setting."},
	{metricsKey, textT, off, "", hidden, honoured, "The host:port of only the probes and the metrics, or off. Not a Kafka setting."},
	{"http.pprof", boolT, "false", "", hidden, honoured, "Serve Go's profiles under /debug/pprof/ at http.listen, with no login. Not a Kafka setting."},
	{httpTLSKey, textT, null, "", hidden, honoured, "A listener with whose certificate http.listen serves HTTPS. Not a Kafka setting."},
}

// HTTP is the settings of the probes, the metrics and the console.
type HTTP struct {
	// Listen and MetricsListen are host:port, or empty for none.
	Listen, MetricsListen string
	// ListenSet says that Listen is no mere default, and so has to be had.
	ListenSet bool
	Hosts     []string // in lower case
	Profiles  bool
	// MetricsLimit bounds the series of each metric that users' names multiply.
	MetricsLimit int
	// ConsoleListener and TLSListener each name one of the node's, or are empty.
	ConsoleListener, TLSListener string
}

// On reports whether anything is served.
func (h HTTP) On() bool { return h.Listen != "" || h.MetricsListen != "" }

func (ld *loader) loadHTTP() {
	ld.HTTP = HTTP{
		Listen: ld.httpAddress(httpKey), MetricsListen: ld.httpAddress(metricsKey), ListenSet: ld.isSet(httpKey),
		Hosts: splitList(strings.ToLower(ld.value("http.hosts"))), Profiles: ld.value("http.pprof") == "true",
		MetricsLimit:    int(toInt(ld.value("http.metrics.limit"))),
		ConsoleListener: ld.listenerIn(consoleListenerKey, "for clients", func(l Listener) bool { return !l.Controller }),
		TLSListener:     ld.listenerIn(httpTLSKey, "with TLS", func(l Listener) bool { return l.Protocol.UsesTLS() }),
	}
	if h := &ld.HTTP; !h.ListenSet && portIn(h.MetricsListen) == portIn(h.Listen) {
		h.Listen = ""
		ld.warn(metricsKey, "there is no console, since this has its default port: give %s another", httpKey)
	}
	for _, name := range []string{consoleListenerKey, httpTLSKey, "http.hosts", "http.pprof"} {
		if ld.isSet(name) && ld.HTTP.Listen == "" {
			ld.warn(name, "setting has no effect: %s is off", httpKey)
		}
	}
	for _, host := range ld.HTTP.Hosts {
		if strings.ContainsAny(host, ":/*") {
			ld.fail("http.hosts", "%s is not allowed: want host names, with no port", quote(host))
		}
	}
}

func portIn(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

func (ld *loader) httpAddress(name string) string {
	if strings.EqualFold(cmp.Or(ld.value(name), off), off) {
		return ""
	}
	host, port, err := parseAddress(ld.value(name))
	if err != nil {
		ld.fail(name, "%s is not allowed: %v; or off", quote(ld.value(name)), err)
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

func (ld *loader) listenerIn(setting, kind string, fits func(Listener) bool) string {
	name := strings.ToUpper(ld.value(setting))
	if name != "" && len(ld.Listeners) > 0 && !slices.ContainsFunc(ld.Listeners, func(l Listener) bool { return l.Name == name && fits(l) }) {
		ld.fail(setting, "%s is not allowed: want the name of a listener %s", quote(name), kind)
	}
	return name
}
