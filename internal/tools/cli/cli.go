// Package cli is the odradek command. It owns what belongs to the process: the
// arguments, the environment, the signals, the output and the exit status.
//
// It runs a broker only through the public package broker, and talks to one only
// as a client. Main is called once in a process.
package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// failure is an error of a command that was called correctly. Any other is a
// mistake in the arguments.
type failure struct{ error }

// Main runs the command that the process's arguments name, and returns the exit
// status.
func Main() int {
	root := &cobra.Command{
		Use:           "odradek",
		Short:         "Odradek is a broker for Apache Kafka's clients",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("odradek {{.Version}}\n")
	root.AddCommand(serveCommand(), disksCommand(), versionCommand())

	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if _, ok := errors.AsType[failure](err); !ok {
		fmt.Fprintf(root.ErrOrStderr(), "odradek: %s\nRun '%s --help' for usage.\n", strings.TrimSpace(err.Error()), cmd.CommandPath())
		return exitUsage
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(root.ErrOrStderr(), "odradek:", printable(line))
	}
	return exitFailure
}
