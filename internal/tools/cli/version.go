package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "odradek", version()) },
	}
}

func version() string {
	return fmt.Sprintf("%s %s %s/%s", stamp(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// stamp is what the go command put on the binary: a tag, or a commit and its date.
func stamp() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// softwareVersion is stamp in the characters that ApiVersions allows.
func softwareVersion() string {
	return strings.NewReplacer("(", "", ")", "", "+", "-").Replace(stamp())
}
