package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// usage is cobra's, but with the flags for reaching a cluster apart from a command's own.
func usage(cmd *cobra.Command) error {
	w := cmd.OutOrStderr()
	if fmt.Fprintln(w, "Usage:"); !cmd.HasSubCommands() || cmd.HasAvailableLocalFlags() && cmd.Annotations[runsAlone] != "" {
		fmt.Fprintln(w, " ", cmd.UseLine())
	}
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(w, "  %s COMMAND\n\nCommands:\n", cmd.CommandPath())
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				fmt.Fprintf(w, "  %-*s  %s\n", sub.NamePadding(), sub.Name(), sub.Short)
			}
		}
	}
	if cmd.HasExample() {
		fmt.Fprintf(w, "\nExamples:\n%s\n", cmd.Example)
	}
	own, reaching := new(pflag.FlagSet), new(pflag.FlagSet)
	cmd.Flags().SortFlags = false
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Annotations[reachesCluster] != nil {
			reaching.AddFlag(flag)
		} else if flag.Name != "help" {
			own.AddFlag(flag)
		}
	})
	if own.HasAvailableFlags() {
		fmt.Fprintf(w, "\nFlags:\n%s", own.FlagUsages())
	}
	if reaching.HasAvailableFlags() {
		fmt.Fprintf(w, "\nFlags for reaching the cluster, each also a variable such as %s:\n%s", variableFor("bootstrap-server"), reaching.FlagUsages())
	}
	return nil
}

// operands checks a command's arguments against the names in its Use, such as "TOPIC..." or "[LEVEL]".
func operands(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	required := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name[0] == '[' })
	switch {
	case len(args) < len(required):
		return fmt.Errorf("%s is missing", strings.TrimSuffix(required[len(args)], "..."))
	case len(args) > len(names) && !strings.Contains(cmd.Use, "..."):
		return fmt.Errorf("%q is one argument too many", args[len(names)])
	case slices.Contains(args, ""):
		return fmt.Errorf("argument %d is empty", slices.Index(args, "")+1)
	}
	return nil
}
