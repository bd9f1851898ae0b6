package cli

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

func clientsCommand() *cobra.Command {
	by, order := "", "bytes"
	cmd := &cobra.Command{
		Use:   "clients",
		Short: "List the connections to the brokers, with their traffic and errors",
		Long: `List the clients' open connections to the brokers, the busiest first. Counts are since
each was made. ERRORS counts the replies that had an error code, some of which are routine.`,
		Example: "  odradek clients\n  odradek clients --by user\n  odradek clients --sort errors --node 2",
	}
	choiceFlag(cmd, &by, "by", "add them up by `FIELD`: user, client-id, software, host or node", "user", "client-id", "software", "host", "node")
	choiceFlag(cmd, &order, "sort", "put those first with the most `COUNT`: bytes (default), requests or errors", "bytes", "requests", "errors")
	node := nodeFlag(cmd, "node", "only those to the broker `ID`")
	return remote(cmd, func(s *session, _ []string) error {
		answers, err := s.Connections(s.ctx, *node)
		if err != nil {
			return err
		}
		conns := []admin.Connection{}
		for _, answer := range answers {
			conns = append(conns, answer.Value...)
		}
		if err = admin.Failures(answers); len(conns) == 0 {
			return err
		}
		if by != "" {
			return errors.Join(err, showTotals(s, conns, by, order))
		}
		slices.SortFunc(conns, func(a, b admin.Connection) int {
			return cmp.Or(mostFirst(order, a.Traffic, b.Traffic), a.Since.Compare(b.Since))
		})
		return errors.Join(err, s.show(conns, func() {
			table(s.out, "NODE ADDRESS USER CLIENT-ID SOFTWARE AGE REQUESTS IN OUT ERRORS LAST-ERROR", conns, func(c admin.Connection) []any {
				return []any{c.Node, c.Address, c.User, c.ClientID, c.Software, age(c.Since), c.Requests, byteSize(c.BytesIn), byteSize(c.BytesOut), c.Errors, c.LastError}
			})
		}))
	}).cmd
}

func mostFirst(order string, a, b admin.Traffic) int {
	switch order {
	case "requests":
		return cmp.Compare(b.Requests, a.Requests)
	case "errors":
		return cmp.Compare(b.Errors, a.Errors)
	}
	return cmp.Compare(b.BytesIn+b.BytesOut, a.BytesIn+a.BytesOut)
}

func showTotals(s *session, conns []admin.Connection, by, order string) error {
	type total struct {
		Name        string `json:"name"`
		Connections int    `json:"connections"`
		admin.Traffic
	}
	byName := map[string]total{}
	for _, c := range conns {
		host, _, _ := net.SplitHostPort(c.Address)
		name := map[string]string{"user": c.User, "client-id": c.ClientID, "software": c.Software, "host": host, "node": cell(c.Node)}[by]
		byName[name] = total{name, byName[name].Connections + 1, byName[name].Plus(c.Traffic)}
	}
	totals := slices.SortedFunc(maps.Values(byName), func(a, b total) int {
		return cmp.Or(mostFirst(order, a.Traffic, b.Traffic), cmp.Compare(a.Name, b.Name))
	})
	return s.show(totals, func() {
		table(s.out, strings.ToUpper(by)+" CONNECTIONS REQUESTS IN OUT ERRORS", totals, func(t total) []any {
			return []any{t.Name, t.Connections, t.Requests, byteSize(t.BytesIn), byteSize(t.BytesOut), t.Errors}
		})
	})
}
