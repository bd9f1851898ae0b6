// Package cli is the odradek command. It owns what belongs to the process: the
// arguments, the environment, the signals, the output and the exit status.
//
// It runs a broker only through the public package broker, talks to one only as a
// client, and reads the files of a stopped one through package offline. Main is
// called once in a process.
package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

const (
	exitFailure     = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitDenied      = 4
	exitUnsound     = 5
	// exitSignalled plus a signal's number is what shells report for a process that
	// the signal ended.
	exitSignalled = 128
)

type (
	// failure is an error of a command that was called correctly. Any other is a
	// mistake in the arguments.
	failure struct {
		error
		remote bool // the command talks to a cluster
	}
	// mistake is one in the arguments that shows only once a command runs.
	mistake struct{ error }
	// unsound is the verdict of a check that could be made.
	unsound struct{ error }
)

func (f failure) Unwrap() error { return f.error }

func mistakef(format string, args ...any) error { return mistake{fmt.Errorf(format, args...)} }

// Main runs the command that the process's arguments name, and returns the exit
// status.
func Main() int {
	cmd, err := rootCommand().ExecuteC()
	if err == nil {
		return 0
	}
	failed, ok := errors.AsType[failure](err)
	if !ok || is[mistake](err) {
		// cobra puts its suggestions on lines of their own.
		complain(cmd.ErrOrStderr(), strings.NewReplacer("\n\nDid you mean this?\n\t", "; did you mean: ", "\n\t", ", ").Replace(err.Error()))
		fmt.Fprintf(cmd.ErrOrStderr(), "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	if output, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(output, syscall.EPIPE) {
		return exitSignalled + int(syscall.SIGPIPE)
	}
	if errors.Is(err, errLogged) {
		return exitFailure
	}
	status, advice := judge(failed)
	complain(cmd.ErrOrStderr(), err.Error()+advice)
	return status
}

func rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "odradek",
		Short: "Odradek is a broker for Apache Kafka's clients",
		Long: `Odradek is a broker for Apache Kafka's clients, and the tools for it. The tools also
work on Apache Kafka, wherever its protocol suffices.

The exit status is 0 for success, 1 for a failure, 2 for a mistake in the arguments,
3 if no broker can be reached, 4 if a login or an action is refused, and 5 if a check
finds something wrong.`,
		Example: `  odradek serve
  odradek topic create greetings
  echo hello | odradek produce greetings
  odradek consume greetings`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("odradek {{.Version}}\n")
	root.SetUsageFunc(usage)
	root.AddCommand(
		serveCommand(), topicCommand(), produceCommand(), consumeCommand(), groupCommand(), txnCommand(),
		aclCommand(), userCommand(), quotaCommand(), clusterCommand(), clientsCommand(), doctorCommand(), logCommand(), versionCommand(),
		kafkaTopicsCommand(), kafkaVersionsCommand(), kafkaClusterCommand(),
	)
	return root
}

// family is a command that only has others.
func family(name, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, SuggestionsMinimumDistance: 2,
		// Otherwise a member's flags would be blamed in place of its misspelt name.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		// With nothing to run, cobra would answer such a name with help and success.
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return fmt.Errorf("%s has no command %q; did you mean %s?", name, args[0], strings.Join(near, " or "))
			}
			return fmt.Errorf("%s has no command %q", name, args[0])
		},
	}
	cmd.AddCommand(members...)
	return cmd
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// judge returns the exit status for a failure, and any advice that fits all of its kind.
func judge(err failure) (status int, advice string) {
	if by, ok := errors.AsType[interruption](err); ok {
		return exitSignalled + int(by.signal), ""
	}
	switch explained := is[*admin.ConnectError](err); {
	case is[unsound](err):
		return exitUnsound, ""
	case !err.remote:
	case admin.IsDenied(err) && explained:
		return exitDenied, ""
	case admin.IsDenied(err):
		return exitDenied, "\nthis user lacks a right; the broker's log says which, and \"odradek acl create\" grants it"
	case admin.IsUnreachable(err) && explained:
		return exitUnreachable, ""
	case admin.IsUnreachable(err):
		return exitUnreachable, "\na broker cannot be reached at the address that it advertises; \"odradek doctor\" says why"
	}
	return exitFailure, ""
}

func complain(w io.Writer, text string) {
	for line := range strings.SplitSeq(text, "\n") {
		if line = strings.TrimSpace(line); line != "" {
			fmt.Fprintln(w, "odradek:", printable(line))
		}
	}
}
