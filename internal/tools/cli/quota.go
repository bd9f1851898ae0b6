package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

const limitsHelp = `  producer_byte_rate        bytes a second, such as 10MiB
  consumer_byte_rate        bytes a second
  request_percentage        per cent of one thread's time
  controller_mutation_rate  partitions created or deleted a second
  connection_creation_rate  connections a second; only for --ip`

var limitName = oneOf("producer_byte_rate", "consumer_byte_rate", "request_percentage", "controller_mutation_rate", "connection_creation_rate")

func quotaCommand() *cobra.Command {
	return family("quota", "List, set and delete clients' quotas", quotaListCommand(), quotaSetCommand(), quotaDeleteCommand())
}

// entityFlags returns the entity that its flags fill in.
func entityFlags(cmd *cobra.Command, required bool) admin.Entity {
	entity, kinds := admin.Entity{}, []string{"user", "client-id", "ip"}
	part := func(kind string, name *string) error {
		if _, given := entity[kind]; given {
			return fmt.Errorf("the %s is given twice", kind)
		}
		entity[kind] = name
		return nil
	}
	for _, kind := range kinds {
		cmd.Flags().Var(&parsed{set: func(name string) error { return part(kind, &name) }}, kind, "for the "+kind+" `NAME`")
	}
	cmd.Flags().Var(commas(new([]string), func(s string) (string, error) {
		kind, err := oneOf(kinds...)(s)
		return kind, cmp.Or(err, part(kind, nil))
	}), "default", "for each `KIND` (user, client-id or ip) that has no quota of its own (repeatable)")
	if required {
		cmd.MarkFlagsOneRequired(append(kinds, "default")...)
	}
	return entity
}

func showQuotas(s *session, quotas []admin.Quota) error {
	var rows [][]any
	for _, q := range quotas {
		for _, name := range slices.Sorted(maps.Keys(q.Limits)) {
			rows = append(rows, []any{q.Entity, name, strconv.FormatFloat(q.Limits[name], 'f', -1, 64)})
		}
	}
	return s.show(quotas, func() { table(s.out, "FOR LIMIT VALUE", rows, func(row []any) []any { return row }) })
}

func quotaListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List quotas", Example: "  odradek quota list\n  odradek quota list --user alice"}
	entity := entityFlags(cmd, false)
	return remote(cmd, func(s *session, _ []string) error {
		quotas, err := s.Quotas(s.ctx)
		if err != nil {
			return err
		}
		return showQuotas(s, slices.DeleteFunc(quotas, func(q admin.Quota) bool { return !q.Entity.Has(entity) }))
	}).cmd
}

func quotaSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set LIMIT=VALUE...",
		Short: "Set limits for a user, a client id, both together, or an address",
		Long:  "Set limits for a user, a client id, both together, or an address. Each holds on each broker:\n\n" + limitsHelp,
		Example: `  odradek quota set --user alice producer_byte_rate=10MiB consumer_byte_rate=50MiB
  odradek quota set --default ip connection_creation_rate=20`,
	}
	q := admin.Quota{Entity: entityFlags(cmd, true), Limits: map[string]float64{}}
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		for _, arg := range args {
			name, value, err := parseLimit(arg)
			if err != nil {
				return fmt.Errorf("%q: %w", arg, err)
			}
			q.Limits[name] = value
		}
		return nil
	}
	return remote(cmd, func(s *session, _ []string) error {
		if err := s.AlterQuota(s.ctx, q, false); err != nil {
			return err
		}
		return showQuotas(s, []admin.Quota{q})
	}).cmd
}

func parseLimit(arg string) (name string, value float64, err error) {
	name, text, _ := strings.Cut(arg, "=")
	if name, err = limitName(name); err != nil {
		return "", 0, err
	}
	if strings.HasSuffix(name, "byte_rate") {
		bytes, _ := byteRate(text)
		value = float64(bytes)
	} else {
		value, _ = strconv.ParseFloat(text, 64)
	}
	if value > 0 {
		return name, value, nil
	}
	return "", 0, errors.New("want a value above zero after =")
}

func quotaDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete [LIMIT...]",
		Short:   "Remove some limits of a quota, or all",
		Example: "  odradek quota delete --user alice producer_byte_rate\n  odradek quota delete --default ip",
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			for i := 0; i < len(args) && err == nil; i++ {
				args[i], err = limitName(args[i])
			}
			return err
		},
	}
	entity := entityFlags(cmd, true)
	yesFlag(cmd)
	return remote(cmd, func(s *session, names []string) error {
		quotas, err := s.Quotas(s.ctx)
		if err != nil {
			return err
		}
		quotas = slices.DeleteFunc(quotas, func(q admin.Quota) bool {
			maps.DeleteFunc(q.Limits, func(name string, _ float64) bool { return !among(names, name) })
			return len(q.Limits) == 0 || !q.Entity.Has(entity) || !entity.Has(q.Entity)
		})
		if len(quotas) == 0 {
			return fmt.Errorf(`%v has no such limit; "odradek quota list" shows those that there are`, entity)
		}
		limits := count(len(quotas[0].Limits), "limit")
		if err := showQuotas(s, quotas); err != nil {
			return err
		}
		if err := s.confirm("remove %s", limits); err != nil {
			return err
		}
		return s.done(s.AlterQuota(s.ctx, quotas[0], true), "Removed %s.", limits)
	}).cmd
}
