package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// An Entry is one setting as a client is shown it.
type Entry struct {
	Name      string
	Value     *string // nil if there is none, or if it is sensitive
	Source    kmsg.ConfigSource
	Type      kmsg.ConfigType
	ReadOnly  bool
	Sensitive bool
	// Synonyms are the places that give the setting a value, strongest first.
	Synonyms []Synonym

	key *key // nil for a name that we do not know
}

// A Synonym is a value as it was given, under the name that it was given.
type Synonym struct {
	Name   string
	Value  *string // nil if it is sensitive
	Source kmsg.ConfigSource
}

// Doc returns a short description of the setting, or nil for an unknown one.
func (e *Entry) Doc() *string {
	if e.key == nil {
		return nil
	}
	return new(e.key.description())
}

// DescribeTopic returns a topic's settings for DescribeConfigs, in order of name.
func (l *Live) DescribeTopic(overrides map[string]string) []Entry {
	entries := l.topicEntries(overrides)
	for i := range entries {
		e := &entries[i]
		if e.Source == kmsg.ConfigSourceDynamicTopicConfig {
			e.Synonyms = []Synonym{{e.Name, e.Value, e.Source}}
		}
		if names := parents(e.Name); names != nil {
			e.Synonyms = append(e.Synonyms, l.synonyms(names[0], names)...)
		}
		e.settle()
	}
	return entries
}

// DescribeNewTopic returns a topic's settings for the reply to CreateTopics, in
// order of name. As in Kafka they differ from DescribeTopic's: they have no
// synonyms, echo overrides as they were written, and name the true source of a
// value that was given in hours or minutes.
func (l *Live) DescribeNewTopic(overrides map[string]string) []Entry {
	entries := l.topicEntries(overrides)
	for i := range entries {
		if raw, ok := overrides[entries[i].Name]; ok {
			entries[i].Value = &raw
		}
	}
	return entries
}

func (l *Live) topicEntries(overrides map[string]string) []Entry {
	entries := make([]Entry, 0, len(topicKeys))
	for i := range topicKeys {
		k := &topicKeys[i]
		if v := l.resolveTopic(k, overrides); v.value != null {
			entries = append(entries, Entry{Name: k.name, Value: &v.value, Source: v.source, Type: k.typ, key: k})
		}
	}
	return entries
}

// DescribeBroker returns this broker's settings, in order of name: all that are
// not hidden, and any other that has been given.
func (l *Live) DescribeBroker() []Entry {
	var names []string
	for _, table := range brokerKeys {
		for i := range table {
			if !table[i].is(hidden) {
				names = append(names, table[i].name)
			}
		}
	}
	for _, layer := range l.layers() {
		names = slices.AppendSeq(names, maps.Keys(layer.settings))
	}
	slices.Sort(names)
	return l.describeBroker(slices.Compact(names))
}

// DescribeCluster returns the dynamic settings that every broker shares, in
// order of name.
func (l *Live) DescribeCluster() []Entry {
	cluster := &Live{Broker: &Broker{}, dynamic: Dynamic{Cluster: l.dynamic.Cluster}}
	entries := cluster.describeBroker(slices.Sorted(maps.Keys(l.dynamic.Cluster)))
	for i := range entries {
		e := &entries[i]
		e.Synonyms = slices.DeleteFunc(e.Synonyms, func(s Synonym) bool { return s.Source == kmsg.ConfigSourceDefaultConfig })
		e.Value = e.Synonyms[0].Value // as it was written
	}
	return entries
}

func (l *Live) describeBroker(names []string) []Entry {
	entries := make([]Entry, len(names))
	for i, name := range names {
		k := cmp.Or(brokerKey(name), listenerKey(name))
		// What we do not know may be a plug-in's secret.
		e := Entry{Name: name, ReadOnly: true, Sensitive: k == nil || k.typ == secretT, key: k}
		family := []string{name}
		switch {
		case k == nil:
		case k.name != name:
			family = append(family, k.name)
		case heir(name) != "" && !strings.HasPrefix(name, "log.flush.scheduler."):
			family = parents(heir(name))
		}
		e.Synonyms = l.synonyms(name, family)
		e.settle()

		if k != nil {
			e.Type = k.typ
			e.ReadOnly = k.name != name || !k.is(dynamic|perBroker)
		}
		switch {
		case e.Sensitive:
			for j := range e.Synonyms {
				e.Synonyms[j].Value = nil
			}
		case k.name != name:
			e.Value = e.Synonyms[0].Value
		default:
			if v := l.resolve(k); v.value != null {
				e.Value = &v.value
			}
		}
		entries[i] = e
	}
	return entries
}

// synonyms returns the values given to a family of broker settings, strongest
// first, from the first that is given under name. So, as in Kafka, it is empty
// for log.retention.ms while only log.retention.hours has a value.
func (l *Live) synonyms(name string, family []string) []Synonym {
	var found []Synonym
	add := func(member, value string, source kmsg.ConfigSource) {
		if member == name || len(found) > 0 {
			found = append(found, Synonym{member, &value, source})
		}
	}
	for _, layer := range l.layers() {
		for _, member := range family {
			if raw, ok := layer.settings[member]; ok {
				add(member, raw, layer.source)
			}
		}
	}
	for _, member := range family {
		if k := brokerKey(member); k != nil && k.def != null {
			add(member, k.def, kmsg.ConfigSourceDefaultConfig)
		}
	}
	return found
}

// settle takes the source from the strongest synonym.
func (e *Entry) settle() {
	e.Source = kmsg.ConfigSourceDefaultConfig
	if len(e.Synonyms) > 0 {
		e.Source = e.Synonyms[0].Source
	}
}
