package config

import (
	"fmt"
	"slices"
	"strings"
)

const (
	javaOptions  = "KAFKA_OPTS"
	jaasProperty = "java.security.auth.login.config"
	jaasSection  = "KafkaServer"
)

// jaasFile is the file that jaasProperty names. The zero value is no file.
type jaasFile struct {
	path       string
	sections   map[string][]loginModule
	properties map[string]string // Java's system properties, for ${name}
	err        error             // counts only once a listener looks here
}

// addJAASFile comes after addEnv.
func (ld *loader) addJAASFile(env []string) {
	f := jaasFile{properties: systemProperties(env)}
	// To Java a second = means that no other file counts, and it takes a URL too.
	f.path = strings.TrimPrefix(strings.TrimPrefix(f.properties[jaasProperty], "="), "file:")
	if f.path == "" {
		return
	}
	text, err := readFile(f.path)
	if f.err = err; err == nil {
		f.sections, f.err = parseJAASFile(string(text))
	}
	ld.jaasFile = f
	if i := slices.IndexFunc(ld.notices, func(n Notice) bool { return n.Source == javaOptions }); i >= 0 {
		ld.notices[i].Message = "only " + jaasProperty + " has an effect: the rest tunes the Java broker"
	}
}

// systemProperties returns each -Dname=value in javaOptions. Kafka's script splits that
// variable at white space.
func systemProperties(env []string) map[string]string {
	properties := map[string]string{}
	for _, variable := range env {
		if options, ok := strings.CutPrefix(variable, javaOptions+"="); ok {
			for option := range strings.FieldsSeq(options) {
				if property, ok := strings.CutPrefix(strings.Trim(option, jaasQuotes), "-D"); ok {
					name, value, _ := strings.Cut(property, "=")
					properties[name] = strings.Trim(value, jaasQuotes)
				}
			}
		}
	}
	return properties
}

func (f *jaasFile) String() string { return fmt.Sprintf("the JAAS file %q (%s)", f.path, javaOptions) }

// modules returns the listener's own section, or else the one for all listeners.
func (f *jaasFile) modules(listener string) ([]loginModule, error) {
	if f.err != nil {
		return nil, f.err
	}
	section, ok := f.sections[strings.ToLower(listener)+"."+jaasSection]
	if !ok {
		// Kafka would pass over this one, and give the listener users that are not meant for it.
		section, ok = f.sections[listener+"."+jaasSection]
	}
	if !ok {
		section = f.sections[jaasSection]
	}
	var modules []loginModule
	for _, m := range section {
		options := make(map[string]string, len(m.options))
		for key, value := range m.options {
			if options[key], ok = f.expand(value); !ok {
				return nil, fmt.Errorf("the value of %s has a ${...} that no -D in %s defines", quote(key), javaOptions)
			}
		}
		modules = append(modules, loginModule{m.class, options})
	}
	return modules, nil
}

// expand puts system properties in the place of each ${name}, if all are defined.
func (f *jaasFile) expand(value string) (string, bool) {
	var out strings.Builder
	for {
		before, after, _ := strings.Cut(value, "${")
		name, rest, found := strings.Cut(after, "}")
		if !found {
			return out.String() + value, true
		}
		property, ok := f.properties[name]
		if !ok {
			return "", false
		}
		out.WriteString(before + property)
		value = rest
	}
}
