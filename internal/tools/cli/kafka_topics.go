package cli

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/tools/admin"
)

// kafkaTopics is the flags of kafka-topics.sh that compose files use.
type kafkaTopics struct {
	list, create, describe, alter, delete bool

	topic      string
	partitions int32
	replicas   int16
	edit       editFlags

	ifExists, ifNotExists, excludeInternal, underReplicated, unavailable bool
}

func kafkaTopicsCommand() *cobra.Command {
	var k kafkaTopics
	cmd := &cobra.Command{Use: "kafka-topics", Short: "Stand in for kafka-topics.sh"}
	flags := cmd.Flags()
	flags.BoolVar(&k.list, "list", false, "list topics")
	flags.BoolVar(&k.create, "create", false, "create a topic")
	flags.BoolVar(&k.describe, "describe", false, "describe topics")
	flags.BoolVar(&k.alter, "alter", false, "add partitions to topics")
	flags.BoolVar(&k.delete, "delete", false, "delete topics")
	flags.Var(one(&k.topic, anyText), "topic", "the topic's `NAME` or, except with --create, a regular expression")
	flags.Var(one(&k.partitions, number[int32](1)), "partitions", "`N` partitions")
	flags.Var(one(&k.replicas, number[int16](1)), "replication-factor", "`N` replicas")
	flags.StringArrayVar(&k.edit.set, "config", nil, "a setting of a new topic, as `KEY=VALUE` (repeatable)")
	flags.BoolVar(&k.ifExists, "if-exists", false, "succeed if no topic matches")
	flags.BoolVar(&k.ifNotExists, "if-not-exists", false, "succeed if the topic exists")
	flags.BoolVar(&k.excludeInternal, "exclude-internal", false, "leave out the cluster's own topics")
	flags.BoolVar(&k.underReplicated, "under-replicated-partitions", false, "describe only partitions with a replica that is out of sync")
	flags.BoolVar(&k.unavailable, "unavailable-partitions", false, "describe only partitions with no leader")
	cmd.MarkFlagsOneRequired("list", "create", "describe", "alter", "delete")
	cmd.MarkFlagsMutuallyExclusive("list", "create", "describe", "alter", "delete")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case k.topic == "" && (k.create || k.alter || k.delete):
			return errors.New("--topic is missing")
		case k.alter && k.partitions == 0:
			return errors.New("--partitions is missing")
		case !k.create && (len(k.edit.set) > 0 || k.replicas > 0):
			return errors.New(`--config and --replication-factor go only with --create; "odradek topic alter" changes them`)
		}
		return nil
	}
	return standIn(cmd, kafkaPatience, func(s *session, _ []string) error {
		if k.create {
			return k.createTopic(s)
		}
		topics, err := k.matching(s)
		for i := 0; i < len(topics) && err == nil; i++ {
			err = k.do(s, topics[i])
		}
		return err
	})
}

func (k *kafkaTopics) createTopic(s *session) error {
	settings, err := k.edit.edits()
	if err == nil {
		_, err = s.CreateTopic(s.ctx, k.topic, k.partitions, k.replicas, settings)
	}
	if k.ifNotExists && errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	return s.done(err, "Created topic %s.", k.topic)
}

func (k *kafkaTopics) matching(s *session) ([]admin.Topic, error) {
	// Kafka takes commas for alternatives.
	pattern, err := regexp.Compile("^(?:" + strings.NewReplacer(",", "|", " ", "").Replace(cmp.Or(k.topic, ".*")) + ")$")
	if err != nil {
		return nil, fmt.Errorf("--topic: %w", err)
	}
	topics, err := s.Topics(s.ctx)
	topics = slices.DeleteFunc(topics, func(t admin.Topic) bool { return !pattern.MatchString(t.Name) || t.Internal && k.excludeInternal })
	if err == nil && len(topics) == 0 && k.topic != "" && !k.list && !k.ifExists {
		return nil, fmt.Errorf("topic %q does not exist", k.topic)
	}
	return topics, err
}

func (k *kafkaTopics) do(s *session, topic admin.Topic) error {
	switch {
	case k.alter:
		return s.GrowTopic(s.ctx, topic.Name, k.partitions)
	case k.delete:
		return s.DeleteTopic(s.ctx, topic.Name)
	case k.describe:
		return k.describeTopic(s, topic)
	}
	s.say("%s", topic.Name)
	return nil
}

func (k *kafkaTopics) describeTopic(s *session, topic admin.Topic) error {
	all, name := !k.underReplicated && !k.unavailable, printable(topic.Name)
	if all {
		settings, err := s.Settings(s.ctx, admin.OfTopic(topic.Name))
		if err != nil {
			return err
		}
		var pairs []string
		for _, setting := range settings.NotDefault() {
			pairs = append(pairs, setting.Name+"="+settings.Value(setting.Name))
		}
		fmt.Fprintf(s.out, "Topic: %s\tTopicId: %s\tPartitionCount: %d\tReplicationFactor: %d\tConfigs: %s\n",
			name, ids.FormatUUID(topic.ID), len(topic.Partitions), topic.Summary().Replicas, printable(joined(pairs)))
	}
	for _, p := range topic.Partitions {
		if all || k.underReplicated && len(p.Lagging()) > 0 || k.unavailable && p.Leader == admin.NoLeader {
			fmt.Fprintf(s.out, "\tTopic: %s\tPartition: %d\tLeader: %v\tReplicas: %s\tIsr: %s\tElr: N/A\tLastKnownElr: N/A\n",
				name, p.Index, leaderCell(p.Leader), joined(p.Replicas), joined(p.ISR))
		}
	}
	return nil
}
