package config

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
)

// maxFileBytes bounds the settings file, so that a wrong path fails quickly.
const maxFileBytes = 1 << 20

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxFileBytes:
		return nil, fmt.Errorf("%s has over %d bytes, which is too many for a properties file", path, maxFileBytes)
	case bytes.IndexByte(text, 0) >= 0:
		return nil, fmt.Errorf("%s is UTF-16 or is not text: save it as UTF-8", path)
	}
	return text, nil
}

// addFile takes the settings of a properties file. The library parses one entry
// at a time, because on a whole file it keeps no line numbers, hides repeated
// keys and ends a continued line at CRLF.
func (ld *loader) addFile(path, text string) {
	seen := map[string]string{}
	for _, e := range entries(text) {
		source := fmt.Sprintf("%s:%d", path, e.line)
		if !utf8.Valid(e.text) {
			ld.faults = append(ld.faults, fmt.Errorf("%s: the line is not UTF-8: save the file as UTF-8", source))
			continue
		}
		parsed, err := e.parse()
		if err != nil { // its text quotes the line, which may hold a secret
			ld.faults = append(ld.faults, fmt.Errorf(`%s: want key=value, with \\ for a backslash`, source))
			continue
		}
		for name, value := range parsed.Map() {
			name = strings.TrimSpace(name)
			if !mayBeKey(name, value) {
				ld.notices = append(ld.notices, Notice{slog.LevelWarn, "", source, "the line is not a setting and is ignored"})
				continue
			}
			ld.setOnce(seen, name, value, source)
		}
	}
}

// setOnce is set, with a warning if seen has the name from the same kind of source.
func (ld *loader) setOnce(seen map[string]string, name, value, source string) {
	if earlier, ok := seen[name]; ok {
		ld.notices = append(ld.notices, Notice{slog.LevelWarn, name, source, "setting repeated, replacing the value at " + earlier})
	}
	seen[name] = source
	ld.set(name, value, source)
}

// An entry is one key and its value, with continued lines joined.
type entry struct {
	line int
	text []byte
}

func (e entry) parse() (*properties.Properties, error) {
	return (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes(e.text)
}

func entries(text string) []entry {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(text)
	var all []entry
	continued := false
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimLeft(line, " \t\f\u00a0")
		if !continued {
			if line == "" || line[0] == '#' || line[0] == '!' {
				continue
			}
			all = append(all, entry{line: i + 1})
		}
		backslashes := len(line) - len(strings.TrimRight(line, `\`))
		if continued = backslashes%2 == 1; continued {
			line = line[:len(line)-1]
		}
		last := &all[len(all)-1]
		last.text = append(last.text, line...)
	}
	return all
}

// mayBeKey tells a name, even a misspelt one, from stray text. Stray text is
// never repeated in a message: it is often the rest of a multi-line secret.
func mayBeKey(name, value string) bool {
	if strings.Contains(name, ".") {
		return !strings.ContainsAny(name, `"';/+`) && (value != "" || brokerKey(name) != nil || suggestBrokerKey(name) != "")
	}
	return brokerKey(name) != nil || suggestBrokerKey(name) != "" ||
		value != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz_-") == ""
}

// addEnv takes the KAFKA_* variables as the official image maps them, and
// CLUSTER_ID. Bitnami's image has KAFKA_CFG_* for the same, and these win.
func (ld *loader) addEnv(env []string) {
	var official, bitnami []string
	// In sorted order KAFKA_CLUSTER_ID follows CLUSTER_ID, and so wins.
	for _, variable := range slices.Sorted(slices.Values(env)) {
		if strings.HasPrefix(variable, "KAFKA_CFG_") {
			bitnami = append(bitnami, variable)
		} else {
			official = append(official, variable)
		}
	}
	seen := map[string]string{}
	for _, variable := range append(official, bitnami...) {
		variable, value, _ := strings.Cut(variable, "=")
		if variable == "CLUSTER_ID" && value != "" {
			ld.set("cluster.id", value, variable)
		}
		name, ok := strings.CutPrefix(variable, "KAFKA_")
		if !ok {
			continue
		}
		name = strings.NewReplacer("___", "-", "__", "_", "_", ".").Replace(strings.ToLower(strings.TrimPrefix(name, "CFG_")))
		switch {
		case brokerKey(name) != nil || listenerKey(name) != nil:
			ld.setOnce(seen, name, value, variable)
		case isServiceLink(variable, value):
		case isLauncherVariable(variable):
			ld.notices = append(ld.notices, Notice{slog.LevelInfo, "", variable, "setting has no effect: " + jvmOnly.reason()})
		default:
			ld.set(name, value, variable)
		}
	}
}

// isServiceLink recognises the variables that Kubernetes gives every pod for a
// service whose name starts with "kafka". Nobody meant them as settings.
func isServiceLink(variable, value string) bool {
	if strings.HasSuffix(variable, "_PORT") && strings.Contains(value, "://") {
		return true
	}
	_, afterPort, _ := strings.Cut(variable, "_PORT_")
	port, _, _ := strings.Cut(afterPort, "_")
	return isDigits(port) || strings.HasSuffix(variable, "_SERVICE_HOST") || strings.Contains(variable, "_SERVICE_PORT")
}

// isLauncherVariable recognises the variables that Kafka's start scripts read.
func isLauncherVariable(variable string) bool {
	return variable == "KAFKA_VERSION" || variable == "KAFKA_HOME" || strings.HasSuffix(variable, "_OPTS") ||
		strings.Contains(variable, "_LOG4J_") || strings.HasPrefix(variable, "KAFKA_JMX_")
}

// addFlags takes the arguments of --set, whose form the command has checked.
func (ld *loader) addFlags(pairs []string) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		ld.set(strings.TrimSpace(name), value, "--set")
	}
}
