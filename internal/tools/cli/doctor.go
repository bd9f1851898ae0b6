package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find out why clients cannot connect",
		Long: `Do what a client does: ask each bootstrap server for the brokers, dial the address that
each advertises, and check who answers there. Run it where the client runs, with the
client's settings. The exit status is 5 if any address is at fault.`,
		Example: "  odradek doctor -b kafka-1.example:9092\n  odradek doctor --command-config client.properties",
	}
	s := local(cmd, func(s *session, _ []string) error {
		opts, err := s.connection.options(s)
		if err != nil {
			return err
		}
		var all []admin.Diagnosis
		var failures []error
		for _, server := range opts.Servers {
			d, err := admin.Diagnose(s.ctx, opts, server)
			if all = append(all, d); err != nil {
				failures = append(failures, err)
			}
		}
		if len(failures) == len(all) && !s.json {
			return errors.Join(failures...)
		}
		if err := s.show(all, func() { writeDiagnoses(s, all) }); err != nil || len(failures) == len(all) {
			return errors.Join(append(failures, err)...)
		}
		return prognosis(all)
	})
	s.connection = connectionFlags(cmd)
	return cmd
}

func prognosis(all []admin.Diagnosis) error {
	switch {
	case slices.ContainsFunc(all, func(d admin.Diagnosis) bool { return !d.Sound() }):
		return unsound{errors.New("clients cannot use every address from here")}
	case slices.ContainsFunc(all, func(d admin.Diagnosis) bool { return d.Cluster != all[0].Cluster }):
		return unsound{errors.New("the servers are of different clusters, and a client may end up in either")}
	}
	return nil
}

func writeDiagnoses(s *session, all []admin.Diagnosis) {
	for i, d := range all {
		if i > 0 {
			s.say("")
		}
		if d.Problem != "" {
			s.say("Problem: %s.", d.Problem)
			continue
		}
		s.say("%s answers, for cluster %s. It sends clients to:", d.Server, d.Cluster)
		for _, node := range d.Nodes {
			if node.Problem == "" {
				s.say("%s", strings.TrimRight(fmt.Sprintf("  ok       %v. %s", node.Broker, node.Note), " "))
			} else {
				s.say("  PROBLEM  %v. %s", node.Broker, node.Problem)
			}
		}
	}
}
