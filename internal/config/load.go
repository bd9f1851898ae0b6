package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
)

// Sources are the places that settings come from, weakest first. The zero value
// gives the defaults.
type Sources struct {
	File string   // path of a properties file
	Env  []string // as from os.Environ
	Set  []string // key=value

	// DataDir is where all data goes: it replaces log.dirs and metadata.log.dir.
	DataDir string
	// Listen is a host:port that replaces the address of the first listener
	// for clients, or of the first of all on a node that is only a controller.
	// An advertised port that matched the old one follows it.
	Listen string
	// Join says where the cluster is. Each entry is a host:port, or several
	// with commas between them.
	Join []string
}

// Load reads and checks the settings. The error names every fault, one on each
// line. Notices are returned with an error too, since they may explain it.
func Load(src Sources) (*Broker, []Notice, error) {
	ld := &loader{Broker: &Broker{static: map[string]string{}}, sources: map[string]string{}}
	if src.File != "" {
		text, err := readFile(src.File)
		if err != nil {
			return nil, nil, fmt.Errorf("read settings: %w", err)
		}
		ld.addFile(src.File, string(text))
	}
	ld.addEnv(src.Env)
	ld.addFlags(src.Set)

	ld.addJAASFile(src.Env)
	ld.resolveVariables()
	ld.checkEach()
	ld.mergeNodeID()
	ld.fill()
	ld.loadDirs(src.DataDir)
	ld.loadRoles()
	ld.loadDisks()
	ld.loadQuorum(src.Join)
	ld.loadListeners(src.Listen)
	ld.loadReplication()
	ld.checkNoDrain()
	ld.checkGates()
	ld.loadAuthorization()
	ld.loadQuotas()
	ld.loadHTTP()
	ld.checkLimits()
	ld.checkGroups()
	ld.noteShadowed()
	ld.noteTopicDefaults()
	ld.noteInternalTopics()
	ld.noteUnreachable()

	if len(ld.faults) > 0 {
		return nil, ld.notices, errors.Join(ld.faults...)
	}
	return ld.Broker, ld.notices, nil
}

// A loader builds a Broker and gathers all that there is to say about it.
type loader struct {
	*Broker
	sources map[string]string // where each setting was given
	notices []Notice
	faults  []error
}

func (ld *loader) set(name, value, source string) {
	ld.static[name], ld.sources[name] = value, source
}

func (ld *loader) isSet(name string) bool {
	_, ok := ld.static[name]
	return ok
}

// unsound reports whether any of the settings was dropped for its bad value.
// Rules that relate settings then keep quiet, so that one mistake is one line.
func (ld *loader) unsound(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return ld.sources[name] != "" && !ld.isSet(name) })
}

func (ld *loader) source(name string) string { return cmp.Or(ld.sources[name], "default") }

func (ld *loader) fail(name, format string, args ...any) {
	ld.faults = append(ld.faults, fmt.Errorf("%s (%s): %s", name, ld.source(name), fmt.Sprintf(format, args...)))
}

func (ld *loader) warn(name, format string, args ...any) {
	ld.notices = append(ld.notices, Notice{slog.LevelWarn, name, ld.source(name), fmt.Sprintf(format, args...)})
}

// checkEach judges each setting on its own, and drops those that fail.
func (ld *loader) checkEach() {
	for _, name := range slices.Sorted(maps.Keys(ld.static)) {
		if notice, ok := BrokerNotice(name, ld.sources[name]); ok {
			ld.notices = append(ld.notices, notice)
		}
		k := cmp.Or(brokerKey(name), listenerKey(name))
		if k == nil {
			continue
		}
		hint := literalHint(ld.static[name])
		if k.typ == secretT && hint != quotesHint {
			hint = "" // a password may hold any character
		}
		if err := k.check(ld.static[name]); err != nil {
			if hint != "" && !isRefusal(err) {
				err = fmt.Errorf("%w; %s", err, hint)
			}
			ld.fail(name, "%v", err)
			delete(ld.static, name)
		} else if hint != "" && k.support == honoured {
			ld.warn(name, "%s", hint)
		}
	}
}

const quotesHint = "the quotes are part of the value"

// literalHint points out the habits of other formats that, as in Kafka, end up
// inside a value.
func literalHint(raw string) string {
	value := strings.TrimSpace(raw)
	switch {
	case strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'"):
		return quotesHint
	case strings.Contains(value, " #") || strings.Contains(value, "\t#"):
		return "the text from # on is part of the value, since a comment needs a line of its own"
	case strings.Contains(value, "${"):
		return "${...} is not expanded unless it names one of config.providers"
	}
	return ""
}

// mergeNodeID makes node.id and its older name, broker.id, agree.
func (ld *loader) mergeNodeID() {
	switch node, broker := ld.isSet("node.id"), ld.isSet("broker.id"); {
	case ld.unsound("node.id", "broker.id"):
	case node && !broker:
		ld.set("broker.id", ld.static["node.id"], ld.sources["node.id"])
	case broker && !node:
		ld.set("node.id", ld.static["broker.id"], ld.sources["broker.id"])
	case ld.value("node.id") != ld.value("broker.id"):
		ld.fail("broker.id", "differs from node.id (%s), which is its newer name: set only node.id", ld.source("node.id"))
	}
}

func (ld *loader) loadDirs(dataDir string) {
	if dataDir != "" {
		for _, name := range []string{"log.dirs", "log.dir", "metadata.log.dir"} {
			if ld.isSet(name) {
				ld.warn(name, "setting ignored: --data or --dev puts all data in %q", dataDir)
				delete(ld.static, name)
			}
		}
		ld.set("log.dirs", dataDir, "--data")
		ld.LogDirs, ld.MetadataLogDir = []string{dataDir}, dataDir
		return
	}
	name := "log.dir"
	if ld.isSet("log.dirs") {
		name = "log.dirs"
	}
	if ld.LogDirs = splitList(ld.value(name)); len(ld.LogDirs) == 0 {
		ld.fail(name, "is empty: want at least one directory")
		return
	}
	ld.MetadataLogDir = cmp.Or(ld.value("metadata.log.dir"), ld.LogDirs[0])
}

func (ld *loader) checkLimits() {
	if queued := ld.QueuedMaxRequestBytes; queued > 0 && queued < int64(ld.SocketRequestMaxBytes) && !ld.unsound("socket.request.max.bytes") {
		ld.fail("queued.max.request.bytes", "%d would not hold one request: want -1, or at least socket.request.max.bytes (%d)",
			queued, ld.SocketRequestMaxBytes)
	}
	if name, err := ld.Live(Dynamic{}).checkTopicDefaults(); err != nil {
		ld.fail(name, "%v", err)
	}
}
