package config

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/reject"
)

// Group holds the settings in force for one group of the consumer protocol.
type Group struct {
	SessionTimeout     time.Duration
	HeartbeatInterval  time.Duration
	AssignmentInterval time.Duration
	OffloadAssignor    bool
}

// Group returns the settings in force for a group with these overrides.
func (l *Live) Group(overrides map[string]string) Group {
	if len(overrides) == 0 {
		return l.plainGroup
	}
	return l.newGroup(overrides)
}

func (l *Live) newGroup(overrides map[string]string) Group {
	value := func(name string) string { return l.resolveGroup(groupKey(name), overrides).value }
	// The bounds may have been narrowed since an override was checked.
	bounded := func(name string) time.Duration {
		least, most := groupBounds("group." + name)
		return max(toDuration(l.value(least)), min(toDuration(value(name)), toDuration(l.value(most))))
	}
	return Group{
		SessionTimeout:     bounded("consumer.session.timeout.ms"),
		HeartbeatInterval:  bounded("consumer.heartbeat.interval.ms"),
		AssignmentInterval: bounded("consumer.assignment.interval.ms"),
		OffloadAssignor:    value("consumer.assignor.offload.enable") == "true",
	}
}

// resolveGroup returns the value of a group setting, given or inherited.
func (l *Live) resolveGroup(k *key, overrides map[string]string) sourced {
	if value, ok := k.given(overrides); ok {
		return sourced{value, kmsg.ConfigSourceGroupConfig}
	}
	if names := groupParents(k.name); names != nil {
		return l.resolve(brokerKey(names[0]))
	}
	return sourced{k.def, kmsg.ConfigSourceDefaultConfig}
}

// CheckGroup returns an error for the client unless a group may have these overrides.
func (l *Live) CheckGroup(overrides map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		k := groupKey(name)
		if k == nil {
			return reject.With(kerr.InvalidConfig, "%s is not a group setting%s", quote(name), suggestGroupKey(name))
		}
		err := k.check(overrides[name])
		if value, _ := k.given(overrides); err == nil {
			err = l.checkGroupRange("group."+name, value)
		}
		if err != nil {
			return reject.With(kerr.InvalidConfig, "%s: %v", name, err)
		}
	}
	if g := l.Group(overrides); g.HeartbeatInterval >= g.SessionTimeout {
		return reject.With(kerr.InvalidConfig, "consumer.session.timeout.ms: %d is not allowed: want more than consumer.heartbeat.interval.ms (%d)",
			g.SessionTimeout.Milliseconds(), g.HeartbeatInterval.Milliseconds())
	}
	return nil
}

// DescribeGroup returns a group's settings for DescribeConfigs, in order of name.
func (l *Live) DescribeGroup(overrides map[string]string) []Entry {
	entries := make([]Entry, 0, len(groupKeys))
	for i := range groupKeys {
		k := &groupKeys[i]
		v := l.resolveGroup(k, overrides)
		if k.is(hidden) && v.source == kmsg.ConfigSourceDefaultConfig {
			continue
		}
		e := Entry{Name: k.name, Type: k.typ, key: k}
		if v.value != null {
			e.Value = &v.value
		}
		if v.source == kmsg.ConfigSourceGroupConfig {
			if k.is(hidden) { // Kafka echoes these as they were written
				e.Value = new(overrides[k.name])
			}
			e.Synonyms = []Synonym{{e.Name, e.Value, v.source}}
		}
		if names := groupParents(k.name); names != nil {
			e.Synonyms = append(e.Synonyms, l.synonyms(names[0], names)...)
		} else if k.def != null {
			e.Synonyms = append(e.Synonyms, Synonym{e.Name, new(k.def), kmsg.ConfigSourceDefaultConfig})
		}
		e.settle()
		entries = append(entries, e)
	}
	return entries
}
