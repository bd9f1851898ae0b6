package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

// table prints a row for each item, under a header of words with spaces between them.
func table[T any](w io.Writer, header string, items []T, row func(T) []any) {
	t := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(t, strings.ReplaceAll(header, " ", "\t"))
	for _, item := range items {
		var cells []string
		for _, value := range row(item) {
			cells = append(cells, cell(value))
		}
		fmt.Fprintln(t, strings.Join(cells, "\t"))
	}
	_ = t.Flush() // as with all that is for people, a closed pipe ends the process
}

// cell has a dash for nothing, so that awk finds as many fields in each row.
func cell(value any) (text string) {
	switch v := value.(type) {
	case nil:
	case *string:
		return cell(orNil(v))
	case *int32:
		return cell(orNil(v))
	case *int64:
		return cell(orNil(v))
	case []int32:
		text = joined(v)
	case []string:
		text = joined(v)
	case bool:
		text = map[bool]string{true: "yes", false: "no"}[v]
	case time.Time:
		text = v.Local().Format(time.RFC3339)
	default:
		text = fmt.Sprint(v)
	}
	if text == "" {
		return "-"
	}
	return printable(text)
}

func orNil[T any](p *T) any {
	if p == nil {
		return nil
	}
	return *p
}

func joined[T any](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return strings.Join(texts, ",")
}

func sizeCell(n *int64) any {
	if n == nil || *n < 0 {
		return nil
	}
	return byteSize(*n)
}

func leaderCell(node int32) any {
	if node == admin.NoLeader {
		return "none"
	}
	return node
}

func age(since time.Time) time.Duration { return max(time.Since(since), 0).Round(time.Second) }

// count writes a number of things, given the word for one.
func count[N int | int32 | int64](n N, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

func settingsTable(w io.Writer, settings admin.Settings) {
	table(w, "SETTING SOURCE VALUE", settings, func(s admin.Setting) []any {
		if s.Secret {
			return []any{s.Name, s.Source, "(secret)"}
		}
		return []any{s.Name, s.Source, s.Value}
	})
}

func shiftsTable(w io.Writer, shifts []admin.Shift) {
	table(w, "TOPIC PARTITION FROM TO", shifts, func(s admin.Shift) []any { return []any{s.Topic, s.Index, s.From, s.To} })
}
