package config

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A key is one row of the table of settings. Rows hold only constants, so the
// linker lays the table out and it costs nothing at start.
type key struct {
	name string
	typ  kmsg.ConfigType
	def  string // in normal form, or null
	// allowed lists alternatives, split by "|": a word, a number, or a range
	// "low..high" whose high end may be open. It applies to each member of a
	// list. Empty allows any value of the type.
	allowed string
	flags   flags
	support support
	doc     string
}

const (
	boolT   = kmsg.ConfigTypeBoolean
	int16T  = kmsg.ConfigTypeShort
	int32T  = kmsg.ConfigTypeInt
	int64T  = kmsg.ConfigTypeLong
	floatT  = kmsg.ConfigTypeDouble
	textT   = kmsg.ConfigTypeString
	listT   = kmsg.ConfigTypeList
	classT  = kmsg.ConfigTypeClass
	secretT = kmsg.ConfigTypePassword
)

const (
	null     = "\x00" // the default of a key that has none
	maxInt32 = "2147483647"
	maxInt64 = "9223372036854775807"

	// replicaList stands in key.allowed for the one form that it cannot spell.
	replicaList = "partition:broker pairs, or *"
)

type flags uint8

const (
	dynamic     flags = 1 << iota // may be altered at run time, for one broker or for all
	perBroker                     // may be altered at run time, for one broker only
	perListener                   // may be altered only under a listener's prefix
	hidden                        // described only when it is set
	anyCase                       // a word that may be written in either case
	scoped                        // may be given for one listener, under its prefix
)

func (k *key) is(f flags) bool { return k.flags&f != 0 }

func find(table []key, name string) *key {
	for i := range table {
		if table[i].name == name {
			return &table[i]
		}
	}
	return nil
}

// topicKey returns the topic setting of that name, or nil.
func topicKey(name string) *key { return find(topicKeys, name) }

// groupKey returns the group setting of that name, or nil.
func groupKey(name string) *key { return find(groupKeys, name) }

// brokerKey returns the broker setting of that name, or nil.
func brokerKey(name string) *key {
	for _, table := range brokerKeys {
		if k := find(table, name); k != nil {
			return k
		}
	}
	return nil
}

// listenerKey returns the broker setting that name overrides for one listener,
// or nil. Such a name is listener.name.LISTENER.KEY, and a SASL setting may
// have a mechanism before its KEY.
func listenerKey(name string) *key {
	rest, ok := strings.CutPrefix(name, listenerPrefix)
	if !ok {
		return nil
	}
	_, rest, _ = strings.Cut(rest, ".")
	if k := brokerKey(rest); k != nil {
		return k
	}
	_, rest, _ = strings.Cut(rest, ".")
	if k := brokerKey(rest); k != nil && (strings.HasPrefix(k.name, "sasl.") || k.name == "connections.max.reauth.ms") {
		return k
	}
	return nil
}

// inherited lists, for each topic setting, the broker settings that give it a
// value when the topic has none, strongest first.
var inherited = [...]struct {
	topic  string
	broker []string
}{
	{"cleanup.policy", []string{"log.cleanup.policy"}},
	{"compression.gzip.level", []string{"compression.gzip.level"}},
	{"compression.lz4.level", []string{"compression.lz4.level"}},
	{"compression.type", []string{"compression.type"}},
	{"compression.zstd.level", []string{"compression.zstd.level"}},
	{"delete.retention.ms", []string{"log.cleaner.delete.retention.ms"}},
	{"durability", []string{"log.durability"}},
	{"file.delete.delay.ms", []string{"log.segment.delete.delay.ms"}},
	{"flush.messages", []string{"log.flush.interval.messages"}},
	{"flush.ms", []string{"log.flush.interval.ms", "log.flush.scheduler.interval.ms"}},
	{"index.interval.bytes", []string{"log.index.interval.bytes"}},
	{"local.retention.bytes", []string{"log.local.retention.bytes"}},
	{"local.retention.ms", []string{"log.local.retention.ms"}},
	{"max.compaction.lag.ms", []string{"log.cleaner.max.compaction.lag.ms"}},
	{"max.decompressed.message.bytes", []string{"max.decompressed.message.bytes"}},
	{"max.message.bytes", []string{"message.max.bytes"}},
	{"message.timestamp.after.max.ms", []string{"log.message.timestamp.after.max.ms"}},
	{"message.timestamp.before.max.ms", []string{"log.message.timestamp.before.max.ms"}},
	{"message.timestamp.type", []string{"log.message.timestamp.type"}},
	{"min.cleanable.dirty.ratio", []string{"log.cleaner.min.cleanable.ratio"}},
	{"min.compaction.lag.ms", []string{"log.cleaner.min.compaction.lag.ms"}},
	{"min.insync.replicas", []string{"min.insync.replicas"}},
	{"preallocate", []string{"log.preallocate"}},
	{"remote.copy.lag.bytes", []string{"log.remote.copy.lag.bytes"}},
	{"remote.copy.lag.ms", []string{"log.remote.copy.lag.ms"}},
	{"retention.bytes", []string{"log.retention.bytes"}},
	{"retention.ms", []string{"log.retention.ms", "log.retention.minutes", "log.retention.hours"}},
	{"segment.bytes", []string{"log.segment.bytes"}},
	{"segment.index.bytes", []string{"log.index.size.max.bytes"}},
	{"segment.jitter.ms", []string{"log.roll.jitter.ms", "log.roll.jitter.hours"}},
	{"segment.ms", []string{"log.roll.ms", "log.roll.hours"}},
	{"unclean.leader.election.enable", []string{"unclean.leader.election.enable"}},
}

// parents returns the broker settings that a topic setting inherits from.
func parents(topicName string) []string {
	for _, row := range inherited {
		if row.topic == topicName {
			return row.broker
		}
	}
	return nil
}

// heir returns the topic setting that inherits from a broker setting, or "".
func heir(brokerName string) string {
	for _, row := range inherited {
		if slices.Contains(row.broker, brokerName) {
			return row.topic
		}
	}
	return ""
}

// description says what k is for and, unless it is honoured, what becomes of it.
func (k *key) description() string {
	doc := k.doc
	if topic := heir(k.name); doc == "" && topic != "" {
		doc = "Default for the topic setting " + topic + "."
	}
	switch {
	case k.support.refused():
		doc += " Refused unless left at its default: " + k.support.reason() + "."
	case k.support != honoured:
		doc += " No effect: " + k.support.reason() + "."
	}
	return strings.TrimSpace(doc)
}
