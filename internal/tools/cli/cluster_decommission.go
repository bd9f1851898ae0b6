package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/admin"
	"github.com/odradek-mq/odradek/internal/tools/plan"
)

func decommissionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "decommission NODE",
		Short: "Move everything off a node, and remove it from the cluster",
		Long: `Keep new replicas off a node, move those that it has to the others, and remove it from
the voters and the brokers. The node may be down. Afterwards stop it for good: if it
starts again, it is an empty broker.

` + movingHelp,
		Example: "  odradek cluster decommission 4 --dry-run\n  odradek cluster decommission 4",
	}
	node, f := nodeOperand(cmd), addMoveFlags(cmd)
	return remote(cmd, func(s *session, _ []string) error {
		d := decommission{session: s, flags: f, id: *node}
		if err := d.plan(); err != nil {
			return err
		}
		f.writePlan(s, d.cluster, d.moves)
		planned := d.moves
		if !*f.dryRun {
			if err := d.run(); err != nil {
				return err
			}
			s.say("Node %d holds nothing, and is out of the cluster. Stop it, and do not start it again.", d.id)
		}
		return s.show(planned, func() {})
	}).cmd
}

type decommission struct {
	*session
	flags *moveFlags
	id    int32

	cluster *admin.Cluster
	node    admin.Node
	moves   []plan.Move
}

func (d *decommission) plan() (err error) {
	if d.cluster, err = d.flags.survey(d.session); err != nil {
		return err
	}
	node := d.cluster.Node(d.id)
	if node == nil {
		return fmt.Errorf(`there is no node %d; "odradek cluster nodes" shows those that there are`, d.id)
	} else if len(d.cluster.Nodes) == 1 {
		return fmt.Errorf("node %d is the only one; to end the cluster, stop it", d.id)
	}
	d.node = *node
	if err := d.cluster.CheckRetirement(d.node); err != nil {
		return err
	}
	nodes, partitions := d.cluster.Layout()
	d.moves, err = plan.Vacate(nodes, partitions, d.id)
	if full, ok := errors.AsType[*plan.NoRoomError](err); ok && full.Closed == nil {
		return fmt.Errorf(`%w; add a node, or run "odradek topic alter %s --replicas %d"`, err, full.Topic, max(full.Nodes, 1))
	}
	return errors.Join(err, d.cluster.CheckMoves(d.moves))
}

func (d *decommission) run() (err error) {
	if err := d.confirm("move %s off node %d, and remove it", count(len(d.moves), "replica"), d.id); err != nil {
		return err
	}
	if d.node.IsBroker && d.node.Up {
		var undo func() error
		if undo, err = d.Cordon(d.ctx, d.id); err != nil {
			return err
		}
		defer func() {
			if err != nil {
				err = errors.Join(err, undo())
			}
		}()
	}
	// Topics may have been created on the node since the plan was shown.
	for {
		if err := d.plan(); err != nil {
			return err
		}
		if len(d.moves) == 0 {
			return d.Retire(d.ctx, d.node)
		}
		if err := d.flags.move(d.session, d.moves); err != nil {
			return err
		}
	}
}
