package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/admin"
	"github.com/odradek-mq/odradek/internal/tools/plan"
)

// alteration is the flags of topic alter. A number that is left out is 0.
type alteration struct {
	edits      admin.Edits
	partitions int32
	replicas   int16
	moving     *moveFlags
}

func topicAlterCommand() *cobra.Command {
	var (
		a    alteration
		edit editFlags
	)
	cmd := &cobra.Command{
		Use:   "alter TOPIC",
		Short: "Change a topic's settings, partitions or number of replicas",
		Long: `Change a topic's settings, add partitions to it, or change its number of replicas.

More partitions send keys to other partitions than before, and cannot be taken back.
Replicas are added and removed as by "odradek cluster balance", spread over the racks.
A change of retention or cleanup may delete records, so it is confirmed like those two.`,
		Example: `  odradek topic alter orders --set retention.ms=86400000 --unset segment.bytes
  odradek topic alter orders --partitions 24
  odradek topic alter orders --replicas 3 --throttle 50MiB`,
		PreRunE: func(*cobra.Command, []string) (err error) {
			if a.edits, err = edit.edits(); err == nil && len(a.edits) == 0 && a.partitions == 0 && a.replicas == 0 {
				return errors.New("say what to change, with --set, --unset, --partitions or --replicas")
			}
			if err == nil && *a.moving.dryRun && (len(a.edits) > 0 || a.partitions > 0) {
				return errors.New("--dry-run shows the moves of --replicas, and goes with no other change")
			}
			return err
		},
	}
	edit.add(cmd.Flags())
	cmd.Flags().VarP(one(&a.partitions, number[int32](1)), "partitions", "p", "have `N` partitions in all")
	cmd.Flags().VarP(one(&a.replicas, number[int16](1)), "replicas", "r", "have `N` replicas of each")
	a.moving = addMoveFlags(cmd)
	return remote(cmd, func(s *session, args []string) error { return a.run(s, args[0]) }).completeTopics()
}

func (a *alteration) run(s *session, topic string) error {
	found, err := s.Topics(s.ctx, topic)
	if err != nil {
		return err
	}
	has := found[0].Summary().Partitions
	if a.partitions > 0 && a.partitions < has {
		return fmt.Errorf("topic %q has %d partitions, and none can be removed; create another topic", topic, has)
	}
	if risks := a.risks(has); len(risks) > 0 {
		if err := s.confirm("%s", strings.Join(risks, ", and ")); err != nil {
			return err
		}
	}
	if len(a.edits) > 0 {
		if err := s.done(s.AlterSettings(s.ctx, admin.OfTopic(topic), a.edits), "Altered %s of topic %s.", count(len(a.edits), "setting"), topic); err != nil {
			return err
		}
	}
	// The replicas come first, since new partitions get as many as the others have.
	moves := []plan.Move{}
	if a.replicas > 0 {
		if moves, err = a.resize(s, topic); err != nil {
			return err
		}
	}
	if a.partitions > has {
		err = s.GrowTopic(s.ctx, topic, a.partitions)
	}
	if err != nil {
		return err
	} else if a.partitions > 0 {
		s.say("Topic %s has %s.", topic, count(a.partitions, "partition"))
	}
	return s.show(moves, func() {})
}

const (
	uncleanKey  = "unclean.leader.election.enable"
	uncleanRisk = "allow unclean elections, which may lose committed records"
)

func isTrue(value *string) bool { return value != nil && strings.EqualFold(*value, "true") }

func (a *alteration) risks(partitions int32) (risks []string) {
	deleting := slices.DeleteFunc(slices.Sorted(maps.Keys(a.edits)), func(key string) bool {
		return key != "retention.ms" && key != "retention.bytes" && key != "cleanup.policy"
	})
	if len(deleting) > 0 {
		risks = append(risks, fmt.Sprintf("change %s, which may delete records", strings.Join(deleting, " and ")))
	}
	if isTrue(a.edits[uncleanKey]) {
		risks = append(risks, uncleanRisk)
	}
	if a.partitions > partitions {
		risks = append(risks, fmt.Sprintf("go from %d to %d partitions for good, which sends keys elsewhere", partitions, a.partitions))
	}
	return risks
}

func (a *alteration) resize(s *session, topic string) ([]plan.Move, error) {
	cluster, err := a.moving.survey(s)
	if err != nil {
		return nil, err
	}
	nodes, partitions := cluster.Layout()
	moves, err := plan.Resize(nodes, partitions, topic, int(a.replicas))
	if err != nil {
		return nil, err
	}
	if err := a.moving.carryOut(s, cluster, moves); err != nil || *a.moving.dryRun {
		return moves, err
	}
	s.say("Topic %s has %s of each partition.", topic, count(int(a.replicas), "replica"))
	return moves, nil
}
