package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

// runsAlone is the annotation of a command that does something itself, whether or not it has others.
const runsAlone = "runs-alone"

// session is one run of a command. Results go to out, and all else to err.
type session struct {
	ctx      context.Context
	cmd      *cobra.Command
	out, err io.Writer
	json     bool

	connection *connection // nil if the command needs no cluster
	// wait is how long to go on trying a cluster that cannot be reached.
	wait time.Duration
	*admin.Client
}

// local has a command run with a session, once cmd.PreRunE has checked its arguments.
func local(cmd *cobra.Command, run func(*session, []string) error) *session {
	s := &session{cmd: cmd, out: os.Stdout, err: os.Stderr}
	if !cmd.Hidden {
		cmd.Flags().BoolVar(&s.json, "json", false, "print JSON")
	}
	cmd.Args, cmd.Annotations = operands, map[string]string{runsAlone: "yes"}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var release func()
		s.ctx, release = interruptible(cmd.Context())
		defer release()
		err := run(s, args)
		if by := context.Cause(s.ctx); errors.Is(err, context.Canceled) && by != nil {
			err = by
		}
		if err != nil {
			return failure{err, s.connection != nil}
		}
		return nil
	}
	return s
}

// remote is local for a command that needs a cluster. The session has its Client when run is called.
func remote(cmd *cobra.Command, run func(*session, []string) error) *session {
	s := local(cmd, func(s *session, args []string) error {
		if err := s.connect(); err != nil {
			return err
		}
		defer s.Close()
		return run(s, args)
	})
	s.connection, cmd.ValidArgsFunction = connectionFlags(cmd), cobra.NoFileCompletions
	return s
}

func (s *session) connect() error {
	opts, err := s.connection.options(s)
	if opts.Wait = s.wait; err == nil {
		s.Client, err = admin.Connect(s.ctx, opts)
	}
	return err
}

// show prints a command's result: value as JSON, or else whatever forPeople does.
func (s *session) show(value any, forPeople func()) error {
	if s.json {
		return writeJSON(s.out, value)
	}
	forPeople()
	return nil
}

// say prints a line for people.
func (s *session) say(format string, args ...any) {
	if !s.json {
		fmt.Fprintln(s.out, printable(fmt.Sprintf(format, args...)))
	}
}

// done says what has been done unless that failed, and returns err.
func (s *session) done(err error, format string, args ...any) error {
	if err == nil {
		s.say(format, args...)
	}
	return err
}

// warn prints a line that is no part of the result.
func (s *session) warn(format string, args ...any) { complain(s.err, fmt.Sprintf(format, args...)) }

// each goes on after a failure, prints what has been done, and returns all failures.
func each[Item, T any](s *session, items []Item, do func(Item) (T, error), said func(T) string) error {
	done, failures := []T{}, []error{}
	for _, item := range items {
		if result, err := do(item); err != nil {
			failures = append(failures, err)
		} else {
			done = append(done, result)
			s.say("%s", said(result))
		}
	}
	return errors.Join(append(failures, s.show(done, func() {}))...)
}

// completing has the shell offer names from the cluster, if that answers at once.
func (s *session) completing(names func(*session) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		const patience = 2 * time.Second
		ctx, cancel := context.WithTimeout(cmd.Context(), patience)
		defer cancel()
		if s.ctx, s.err = ctx, io.Discard; s.connect() != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer s.Close()
		var offered []string
		for _, name := range names(s) {
			if printable(name) == name {
				offered = append(offered, name)
			}
		}
		return offered, cobra.ShellCompDirectiveNoFileComp
	}
}

func (s *session) completeTopics() *cobra.Command {
	s.cmd.ValidArgsFunction = s.completing(func(s *session) (names []string) {
		topics, _ := s.Topics(s.ctx)
		for _, topic := range topics {
			names = append(names, topic.Name)
		}
		return names
	})
	return s.cmd
}

func (s *session) completeGroups() *cobra.Command {
	s.cmd.ValidArgsFunction = s.completing(func(s *session) (names []string) {
		groups, _ := s.Groups(s.ctx)
		for _, group := range groups {
			names = append(names, group.Name)
		}
		return names
	})
	return s.cmd
}
