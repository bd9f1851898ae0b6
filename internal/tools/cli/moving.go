package cli

import (
	"fmt"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/admin"
	"github.com/odradek-mq/odradek/internal/tools/plan"
)

const (
	defaultThrottle = 100 << 20
	// maxShownMoves is how many a table has, unless they are all that was asked for.
	maxShownMoves = 30
	// reportInterval is the time between two lines of progress where there is no terminal.
	reportInterval = 10 * time.Second
)

const movingHelp = `The moves are shown first. While they run, the command says what holds them up, and
waits for it. Ctrl-C cancels those under way, keeps those that are done, and removes
the throttle. If the command is killed, "odradek cluster moves" takes over.`

// moveFlags are those of every command that moves replicas.
type moveFlags struct {
	throttle int64
	dryRun   *bool
}

func addMoveFlags(cmd *cobra.Command) *moveFlags {
	f := &moveFlags{throttle: defaultThrottle}
	cmd.Flags().Var(one(&f.throttle, byteRate), "throttle", "copy at most `BYTES` a second to each node, or none (default 100MiB)")
	f.dryRun = dryRunFlag(cmd)
	yesFlag(cmd)
	return f
}

// survey returns the cluster to plan for, once the moves that are under way have ended.
func (f *moveFlags) survey(s *session) (*admin.Cluster, error) {
	for {
		cluster, err := s.Survey(s.ctx)
		switch {
		case err != nil:
			return nil, err
		case cluster.Controller == admin.NoLeader:
			return nil, fmt.Errorf(`no controller answers, so nothing can be moved; "odradek cluster health" says more`)
		case *f.dryRun || len(cluster.Moves()) == 0:
			return cluster, nil
		}
		s.warn(`first waiting for %s under way; "odradek cluster moves --cancel" would end that`, count(len(cluster.Moves()), "move"))
		if err := s.withProgress(func(report func(admin.Progress)) error { return s.AwaitMoves(s.ctx, report) }); err != nil {
			return nil, err
		}
	}
}

// carryOut shows a plan to people, and runs it if they agree.
func (f *moveFlags) carryOut(s *session, cluster *admin.Cluster, moves []plan.Move) error {
	if err := cluster.CheckMoves(moves); err != nil {
		return err
	}
	if f.writePlan(s, cluster, moves); *f.dryRun || len(moves) == 0 {
		return nil
	}
	if err := s.confirm("%s", describeMoves(moves)); err != nil {
		return err
	}
	return f.move(s, moves)
}

// describeMoves returns the action to confirm.
func describeMoves(moves []plan.Move) string {
	action, dropped := "move "+count(len(moves), "partition"), 0
	for _, m := range moves {
		dropped += max(len(m.From)-len(m.To), 0)
	}
	if dropped > 0 {
		action += fmt.Sprintf(", which leaves %d fewer copies", dropped)
	}
	return action
}

func (f *moveFlags) move(s *session, moves []plan.Move) error {
	signal.Ignore(syscall.SIGPIPE) // which would leave the throttle behind
	var last admin.Progress
	err := s.withProgress(func(report func(admin.Progress)) error {
		return s.Move(s.ctx, moves, f.throttle, func(p admin.Progress) {
			last = p
			report(p)
		})
	})
	if err != nil {
		s.warn("stopped after %d of %s; the others keep the replicas that they had", last.Done, count(len(moves), "move"))
	}
	return err
}

func (f *moveFlags) writePlan(s *session, cluster *admin.Cluster, moves []plan.Move) {
	if s.json || len(moves) == 0 {
		return
	}
	shown := moves
	if !*f.dryRun {
		shown = moves[:min(len(moves), maxShownMoves)]
	}
	table(s.out, "TOPIC PARTITION FROM TO COPIES", shown, func(m plan.Move) []any { return []any{m.Topic, m.Partition, m.From, m.To, byteSize(m.Bytes)} })
	if len(shown) < len(moves) {
		s.say("and %d more, which --dry-run lists", len(moves)-len(shown))
	}
	var copies int
	var bytes int64
	gained := map[int32]int{}
	for _, m := range moves {
		copies, bytes = copies+len(m.Added()), bytes+m.Bytes
		for _, node := range m.From {
			gained[node]--
		}
		for _, node := range m.To {
			gained[node]++
		}
	}
	s.say("")
	brokers := slices.DeleteFunc(slices.Clone(cluster.Nodes), func(n admin.Node) bool { return !n.IsBroker })
	table(s.out, "NODE RACK REPLICAS AFTERWARDS", brokers, func(n admin.Node) []any { return []any{n.ID, n.Rack, n.Replicas, n.Replicas + gained[n.ID]} })
	pace := "with no throttle"
	if f.throttle > 0 {
		pace = fmt.Sprintf("at up to %s a second to each node", byteSize(f.throttle))
	}
	s.say("")
	s.say("This copies %s of %s in all, %s.", count(copies, "replica"), byteSize(bytes), pace)
}

// withProgress shows what work reports: as a bar at a terminal, and otherwise as a line now and then.
func (s *session) withProgress(work func(report func(admin.Progress)) error) error {
	progress := s.newBar(0, "")
	defer progress.erase()
	var told []string
	lastLine := time.Now()
	return work(func(p admin.Progress) {
		for _, blocker := range p.Blockers {
			if !slices.Contains(told, blocker) {
				progress.erase()
				s.warn("waiting: %s", blocker)
			}
		}
		told = p.Blockers
		progress.Describe(fmt.Sprintf("%d/%d moved", p.Done, p.Total))
		if progress.set(p.Copied, p.Bytes); !isTerminal(s.err) && time.Since(lastLine) >= reportInterval {
			lastLine = time.Now()
			s.warn("%d of %s done, %s of %s copied", p.Done, count(p.Total, "move"), byteSize(p.Copied), byteSize(p.Bytes))
		}
	})
}
