package cli

import (
	"errors"
	"fmt"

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

// run changes nothing until all is planned and confirmed.
func (a *alteration) run(s *session, topic string) error {
	found, err := s.Topics(s.ctx, topic)
	if err != nil {
		return err
	}
	has, risks := found[0].Summary().Partitions, risksOf(a.edits)
	if a.partitions > has {
		risks = append(risks, fmt.Sprintf("go from %d to %d partitions for good, which sends keys elsewhere", has, a.partitions))
	} else if a.partitions > 0 && a.partitions < has {
		return fmt.Errorf("topic %q has %d partitions, and none can be removed; create another topic", topic, has)
	}
	moves, err := a.planReplicas(s, topic)
	if err != nil {
		return err
	} else if len(moves) > 0 {
		risks = append(risks, describeMoves(moves))
	}
	if !*a.moving.dryRun {
		if err := s.confirmAll(risks); err != nil {
			return err
		}
		if err := a.apply(s, topic, has, moves); err != nil {
			return err
		}
	}
	return s.show(moves, func() {})
}

// planReplicas shows its moves to people.
func (a *alteration) planReplicas(s *session, topic string) ([]plan.Move, error) {
	if a.replicas == 0 {
		return []plan.Move{}, nil
	}
	cluster, err := a.moving.survey(s)
	if err != nil {
		return nil, err
	}
	nodes, partitions := cluster.Layout()
	moves, err := plan.Resize(nodes, partitions, topic, int(a.replicas))
	if err = errors.Join(err, cluster.CheckMoves(moves)); err == nil {
		a.moving.writePlan(s, cluster, moves)
	}
	return moves, err
}

func (a *alteration) apply(s *session, topic string, partitions int32, moves []plan.Move) error {
	if len(a.edits) > 0 {
		if err := s.done(s.AlterSettings(s.ctx, admin.OfTopic(topic), a.edits), "Altered %s of topic %s.", count(len(a.edits), "setting"), topic); err != nil {
			return err
		}
	}
	// The replicas come first, since new partitions get as many as the others have.
	if len(moves) > 0 {
		if err := a.moving.move(s, moves); err != nil {
			return err
		}
	}
	if a.replicas > 0 {
		s.say("Topic %s has %s of each partition.", topic, count(int(a.replicas), "replica"))
	}
	if a.partitions > partitions {
		if err := s.GrowTopic(s.ctx, topic, a.partitions); err != nil {
			return err
		}
	}
	if a.partitions > 0 {
		s.say("Topic %s has %s.", topic, count(a.partitions, "partition"))
	}
	return nil
}
