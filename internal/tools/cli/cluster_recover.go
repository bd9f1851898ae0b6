package cli

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/offline"
)

func recoverCommand() *cobra.Command {
	var intact []ids.NodeID
	cmd := &cobra.Command{
		Use:   "recover DIR",
		Short: "Rebuild a lost quorum from one stopped node",
		Long: `Make one stopped node the only voter, once most voters are lost for good with their
disks. DIR is its metadata.log.dir: its --data, or the first of its log.dirs.

The node keeps the topics, settings, users, ACLs and records that it has. Each partition
is then served from its one copy, and regains the others as empty nodes take the lost
ids. The command first says what may be lost.

Do not use it while the other voters can be brought back: they would be a second cluster.`,
		Example: `  odradek cluster recover /var/lib/odradek --dry-run
  odradek cluster recover /var/lib/odradek --intact 4,5`,
	}
	cmd.Flags().Var(commas(&intact, func(s string) (ids.NodeID, error) {
		id, err := nodeID(s)
		return ids.NodeID(id), err
	}), "intact", "the node `ID` still has its records too (repeatable, or a list with commas)")
	dryRun := dryRunFlag(cmd)
	yesFlag(cmd)
	return local(cmd, func(s *session, args []string) error {
		r, err := offline.PlanRecovery(args[0], intact)
		if err != nil {
			return err
		}
		defer r.Close()
		if err := s.show(r, func() { writeLosses(s, r) }); err != nil || *dryRun {
			return err
		}
		if err := checkQuorumIsGone(s.ctx, r); err != nil {
			return err
		}
		if err := s.confirm("make node %d the only voter, and give up all that only the lost nodes had", r.Survivor); err != nil {
			return err
		}
		backup, err := r.Apply()
		if err == nil {
			writeNextSteps(s, r, backup)
		}
		return err
	}).cmd
}

func checkQuorumIsGone(ctx context.Context, r *offline.Recovery) error {
	const patience = 2 * time.Second
	var alive []ids.NodeID
	voters := r.Voters()
	for _, node := range slices.Sorted(maps.Keys(voters)) {
		if conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", voters[node]); err == nil {
			alive = append(alive, node)
			_ = conn.Close() // nothing was written
		}
	}
	if 2*len(alive) > len(voters) {
		return fmt.Errorf("the voters %s answer, and a recovery would make a second cluster; if they have lost their data, stop them first", joined(alive))
	}
	return ctx.Err()
}

func writeLosses(s *session, r *offline.Recovery) {
	s.say("Node %d of cluster %s is the survivor. Nodes taken for lost: %s.", r.Survivor, r.Cluster, cell(joined(r.Lost)))
	s.say("")
	s.say("By its own log, which lacks whatever happened while it was down or cut off:")
	s.say("- %s lost no committed record, unless the copy that is left lost power before it was synced.", count(r.Whole, "partition"))
	for _, kind := range []struct {
		what   string
		topics map[string][]int32
	}{
		{"- These may lack their latest records, since no copy that is left was in sync:", r.Behind},
		{"- These have no copy left, and stay offline:", r.Gone},
	} {
		if len(kind.topics) > 0 {
			s.say("%s", kind.what)
		}
		for _, topic := range slices.Sorted(maps.Keys(kind.topics)) {
			s.say("    %s: %s", topic, joined(kind.topics[topic]))
		}
	}
	s.say("")
}

func writeNextSteps(s *session, r *offline.Recovery, backup string) {
	s.say("Node %d is the only voter. Its old metadata log is kept as %s. Next:", r.Survivor, backup)
	if r.Controller {
		s.say("- Start node %d as before.", r.Survivor)
	} else {
		s.say("- Give node %d the controller role and a controller listener, make it every node's seed, and start it.", r.Survivor)
	}
	if len(r.Intact) > 0 {
		s.say("- On each of %s: stop the node, remove the directory quorum from its data, and start it with node %d among its seeds.", joined(r.Intact), r.Survivor)
	}
	if len(r.Lost) > 0 {
		s.say("- Start empty nodes with the ids or the addresses of %s, and node %d among their seeds. Until then there is a single copy.", joined(r.Lost), r.Survivor)
	}
	if len(r.Gone) > 0 {
		s.say(`- Then "odradek cluster elect --unclean" starts the partitions that have no copy again, empty.`)
	}
}
