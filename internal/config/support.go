package config

import (
	"context"
	"log/slog"
	"strings"
)

// support says what this broker does with a setting.
type support uint8

const (
	honoured support = iota

	// These are accepted with a notice, and have no effect.
	jvmOnly
	ownDesign
	noDelegation
	noKerberos
	noMetrics
	noShareGroups
	noStreamsGroups
	noTiering

	// These are refused unless they have their default value.
	refusePlugin
	refuseAssertions
	refuseDelegation
	refuseShareGroups
	refuseTiering
	refuseTwoPhase
	refuseZooKeeper
)

var reasons = [...]string{
	jvmOnly:         "it tunes the Java broker",
	ownDesign:       "it tunes a part of Kafka that Odradek builds another way",
	noDelegation:    "it tunes delegation tokens, which this release lacks",
	noKerberos:      "it tunes Kerberos, which this release lacks",
	noMetrics:       "it tunes Kafka's metrics, and Odradek has its own",
	noShareGroups:   "it tunes share groups, which this release lacks",
	noStreamsGroups: "it tunes streams groups, which this release lacks",
	noTiering:       "it tunes tiered storage, which this release lacks",

	refuseAssertions:  "nodes get their tokens by a client secret or from a file, not by a signed assertion",
	refusePlugin:      "Odradek cannot load Java plug-ins",
	refuseDelegation:  "this release has no delegation tokens",
	refuseShareGroups: "this release has no share groups",
	refuseTiering:     "this release has no tiered storage",
	refuseTwoPhase:    "this release has no two-phase commit",
	refuseZooKeeper:   "Odradek keeps its own metadata and cannot join a ZooKeeper cluster",
}

func (s support) refused() bool { return s >= refusePlugin }

func (s support) reason() string { return reasons[s] }

// A Notice tells the operator about a setting that was accepted but may not do
// what they expect. It never holds a secret.
type Notice struct {
	Level   slog.Level
	Key     string // "" if the text may not be a key at all
	Source  string // such as "server.properties:12", "KAFKA_NODE_ID" or "--set"
	Message string
}

// maxLoggedKey cuts an unknown key, which a client can make any length.
const maxLoggedKey = 200

// Log writes the notice to logger at its level.
func (n Notice) Log(ctx context.Context, logger *slog.Logger) {
	var attrs []slog.Attr
	if n.Key != "" {
		attrs = append(attrs, slog.String("setting", n.Key[:min(len(n.Key), maxLoggedKey)]))
	}
	logger.LogAttrs(ctx, n.Level, n.Message, append(attrs, slog.String("from", n.Source))...)
}

// TopicNotice returns the notice, if any, that setting a topic's key earns.
func TopicNotice(name, source string) (Notice, bool) {
	if k := topicKey(name); k != nil {
		return k.notice(name, source)
	}
	return Notice{}, false
}

// GroupNotice returns the notice, if any, that setting a group's key earns.
func GroupNotice(name, source string) (Notice, bool) {
	if k := groupKey(name); k != nil {
		return k.notice(name, source)
	}
	return Notice{}, false
}

// BrokerNotice returns the notice, if any, that setting a broker's key earns.
func BrokerNotice(name, source string) (Notice, bool) {
	if k := brokerKey(name); k != nil {
		return k.notice(name, source)
	}
	if k := listenerKey(name); k != nil {
		if k.support == honoured && !k.is(scoped) {
			return Notice{slog.LevelWarn, name, source, "setting has no effect: it cannot be set for one listener; set " + k.name}, true
		}
		return k.notice(name, source)
	}
	if strings.HasPrefix(name, providersKey+".") {
		return Notice{}, false
	}
	return Notice{slog.LevelWarn, name, source, "unknown setting, ignored" + suggestBrokerKey(name)}, true
}

// notice returns the line that a setting without effect earns.
func (k *key) notice(name, source string) (Notice, bool) {
	if k.support == honoured || k.support.refused() {
		return Notice{}, false
	}
	return Notice{slog.LevelInfo, name, source, "setting has no effect: " + k.support.reason()}, true
}
