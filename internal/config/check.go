package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/reject"
)

// CheckTopic returns an error for the client unless a topic may have these overrides.
func (l *Live) CheckTopic(overrides map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		k := topicKey(name)
		if k == nil {
			return reject.With(kerr.InvalidConfig, "%s is not a topic setting%s", quote(name), suggestTopicKey(name))
		}
		if err := k.check(overrides[name]); err != nil {
			return reject.With(kerr.InvalidConfig, "%s: %v", name, err)
		}
	}
	if err := l.checkCompactionLag(overrides); err != nil {
		return reject.With(kerr.InvalidConfig, "min.compaction.lag.ms: %v", err)
	}
	return nil
}

func (l *Live) checkCompactionLag(overrides map[string]string) error {
	shortest := toInt(l.resolveTopic(topicKey("min.compaction.lag.ms"), overrides).value)
	longest := toInt(l.resolveTopic(topicKey("max.compaction.lag.ms"), overrides).value)
	if shortest > longest {
		return fmt.Errorf("%d is not allowed: want at most the maximum compaction lag, %d", shortest, longest)
	}
	return nil
}

// checkTopicDefaults applies the rules that concern what topics inherit rather
// than one value, and names the broker setting at fault.
func (l *Live) checkTopicDefaults() (name string, err error) {
	if l.plainTopic.RetentionMs == 0 {
		for _, name = range parents("retention.ms") {
			if l.resolve(brokerKey(name)).value == "0" {
				break
			}
		}
		return name, errors.New("0 would delete every topic's records at once: want at least 1, or -1 for no limit")
	}
	return "log.cleaner.min.compaction.lag.ms", l.checkCompactionLag(nil)
}

// These bound the dynamic settings of a broker or of the cluster, which as in
// Kafka may include names that we do not know.
const (
	maxBrokerOverrides     = 1000
	maxBrokerOverrideBytes = 256 << 10
)

// CheckBroker returns an error for the client unless overrides may replace the
// dynamic settings of this broker or, if clusterWide, those of every broker.
// Kafka calls most faults here an invalid request, not an invalid setting.
// It leaves out [Live.Gates], since a controller applies it to other brokers, whose
// listeners and stores may differ from its own.
func (l *Live) CheckBroker(overrides map[string]string, clusterWide bool) error {
	size := 0
	for name, value := range overrides {
		size += len(name) + len(value)
	}
	if len(overrides) > maxBrokerOverrides || size > maxBrokerOverrideBytes {
		return reject.With(kerr.InvalidConfig, "a broker takes at most %d dynamic settings, of %d bytes in all",
			maxBrokerOverrides, maxBrokerOverrideBytes)
	}
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		if err := checkDynamic(name, overrides[name], clusterWide); err != nil {
			return err
		}
	}
	next := l.With(overrides, clusterWide)
	if name, err := next.checkTopicDefaults(); err != nil {
		return reject.With(kerr.InvalidRequest, "%s: %v", name, err)
	}
	if _, err := next.ConnectionLimits(); err != nil {
		return reject.With(kerr.InvalidRequest, "%v", err)
	}
	if value, ok := brokerKey(assignmentInterval).given(overrides); ok {
		if err := l.checkGroupRange(assignmentInterval, value); err != nil {
			return reject.With(kerr.InvalidRequest, "%s: %v", assignmentInterval, err)
		}
	}
	return nil
}

func checkDynamic(name, value string, clusterWide bool) error {
	if len(name) > maxValueBytes || len(value) > maxValueBytes {
		return reject.With(kerr.InvalidConfig, "%s: a name or a value may have at most %d bytes", quote(name), maxValueBytes)
	}
	// Whoever could change these could have the node fetch any URL, and send its secret there.
	if strings.HasSuffix(name, keysURLKey) || strings.HasSuffix(name, tokenURLKey) {
		return errNeedsRestart(name)
	}
	k := cmp.Or(brokerKey(name), listenerKey(name))
	if k == nil {
		return nil
	}
	prefixed := name != k.name
	switch {
	case !prefixed && !k.is(dynamic|perBroker):
		return errNeedsRestart(name)
	case !prefixed && k.is(perListener):
		return reject.With(kerr.InvalidRequest, "%[1]s can change only for one listener, as listener.name.NAME.%[1]s", name)
	case clusterWide && (k.is(perBroker) || prefixed && !isListenerLimit(k.name)):
		return reject.With(kerr.InvalidRequest, "%s cannot be set for the whole cluster: name a broker", quote(name))
	}
	if k.typ == secretT && variables.MatchString(value) {
		return reject.With(kerr.InvalidRequest, "%s: ${...} is expanded only in the settings that a node starts with: give the value itself", name)
	}
	if err := k.check(value); isRefusal(err) {
		return reject.With(kerr.InvalidConfig, "%s: %v", name, err)
	} else if err != nil {
		return reject.With(kerr.InvalidRequest, "%s: %v", name, err)
	}
	if number, _ := k.normalise(value); number == "0" && isListenerLimit(k.name) {
		return reject.With(kerr.InvalidRequest, "%s: 0 would let nobody in to change it again", name)
	}
	// Kafka drops a repeated entry from a static setting, but refuses it here.
	if k.typ == listT && len(distinct(splitList(value))) < len(splitList(value)) {
		return reject.With(kerr.InvalidRequest, "%s: %s repeats an entry", name, quote(value))
	}
	return nil
}

func errNeedsRestart(name string) error {
	return reject.With(kerr.InvalidRequest, "%s cannot change while the broker runs: put it in the broker's settings and restart", name)
}

// isListenerLimit names the settings that may be cluster-wide under a listener's prefix.
func isListenerLimit(name string) bool {
	return name == maxConnectionsKey || name == connectionRateKey || name == "num.network.threads"
}
