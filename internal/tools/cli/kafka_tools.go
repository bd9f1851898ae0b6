package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

// kafkaPatience is how long Kafka's admin client tries a broker that is not up. Init containers count on it.
const kafkaPatience = time.Minute

// standIn is remote for a command that takes the place of one of Kafka's scripts in the container
// image. It prints what that does, since scripts search it, and fails only with status 1.
func standIn(cmd *cobra.Command, wait time.Duration, run func(*session, []string) error) *cobra.Command {
	cmd.Hidden = true
	remote(cmd, run).wait = wait
	inner := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := inner(cmd, args); err != nil {
			return failure{error: errors.New(err.Error())}
		}
		return nil
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return failure{error: fmt.Errorf(`%w; this is a stand-in for a part of Kafka's tool, and "odradek --help" shows what else there is`, err)}
	})
	return cmd
}

func kafkaVersionsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "kafka-broker-api-versions", Short: "Stand in for kafka-broker-api-versions.sh"}
	return standIn(cmd, 0, func(s *session, _ []string) error {
		brokers, err := s.LiveBrokers(s.ctx, admin.AnyNode)
		if err != nil {
			return err
		}
		for _, b := range brokers {
			host, port, _ := net.SplitHostPort(b.Address)
			name := printable(fmt.Sprintf("%s:%s (id: %d rack: %s isFenced: false)", host, port, b.ID, cmp.Or(b.Rack, "null")))
			apis, err := s.APIs(s.ctx, b.ID)
			if err != nil { // which does not fail Kafka's either
				s.say("%s -> ERROR: %v", name, err)
				continue
			}
			fmt.Fprintf(s.out, "%s -> (\n\t%s\n)\n", name, strings.Join(describeAPIs(apis), ",\n\t"))
		}
		return nil
	})
}

func describeAPIs(apis []kmsg.ApiVersionsResponseApiKey) (lines []string) {
	for _, api := range apis {
		versions := fmt.Sprintf("%d to %d", api.MinVersion, api.MaxVersion)
		if api.MinVersion == api.MaxVersion {
			versions = fmt.Sprint(api.MaxVersion)
		}
		lines = append(lines, fmt.Sprintf("%s(%d): %s [usable: %d]", kmsg.NameForKey(api.ApiKey), api.ApiKey, versions, api.MaxVersion))
	}
	return lines
}

func kafkaClusterCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "kafka-cluster", Short: "Stand in for kafka-cluster.sh", Hidden: true}
	cmd.AddCommand(standIn(&cobra.Command{Use: "cluster-id", Short: "Print the cluster's id"}, kafkaPatience, func(s *session, _ []string) error {
		id, _, err := s.Brokers(s.ctx)
		return s.done(err, "Cluster ID: %s", id)
	}))
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(*cobra.Command, []string) error { return errors.New("the only command here is cluster-id") }
	return cmd
}
