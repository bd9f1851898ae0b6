package queue

import (
	"regexp"
	"regexp/syntax"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// discoveryInterval is how often a consumer looks for new topics and partitions.
const discoveryInterval = 30 * time.Second

func (c *ConsumerConfig) checkSubscription(f *faults) {
	f.addIf(c.Group == "", "Group is empty")
	f.addIf(len(c.Topics) == 0 && c.Pattern == "", "set Topics or Pattern")
	for _, topic := range c.Topics {
		f.addIf(!c.isTopic(topic), "the topic %q %s", topic, topicNameRule)
	}
	_, err := syntax.Parse(c.Pattern, syntax.Perl)
	f.addIf(err != nil, "Pattern: %w", err)
}

// subscription returns the options that choose the topics.
func (c *ConsumerConfig) subscription() []kgo.Opt {
	opts := []kgo.Opt{kgo.MetadataMaxAge(discoveryInterval)}
	var topics []string
	pattern, err := syntax.Parse(c.Pattern, syntax.Perl)
	if c.Pattern == "" || err != nil {
		for _, topic := range c.Topics {
			topics = append(topics, c.qualify(topic))
		}
		return append(opts, kgo.ConsumeTopics(topics...))
	}

	exactly := func(topic string) string { return "^" + regexp.QuoteMeta(c.qualify(topic)) + "$" }
	for _, topic := range c.Topics {
		topics = append(topics, exactly(topic))
	}
	dropStartAnchors(pattern)
	topics = append(topics, "^"+regexp.QuoteMeta(c.prefix())+"(?:"+pattern.String()+")$")
	// With no dead-letter topic this excludes nothing, but any exclusion has the client do
	// the matching under both protocols, and a broker would match its internal topics too.
	return append(opts, kgo.ConsumeRegex(), kgo.ConsumeTopics(topics...), kgo.ConsumeExcludeTopics(exactly(c.DeadLetterTopic)))
}

// dropStartAnchors lets a pattern match behind a namespace.
func dropStartAnchors(pattern *syntax.Regexp) {
	if pattern.Op == syntax.OpBeginText || pattern.Op == syntax.OpBeginLine {
		pattern.Op = syntax.OpEmptyMatch
	}
	for _, sub := range pattern.Sub {
		dropStartAnchors(sub)
	}
}
