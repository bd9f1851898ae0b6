package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

// parsed is the value of a flag that is checked as it is read, before any broker is asked.
type parsed struct {
	set   func(string) error
	given bool
	list  bool
}

func (*parsed) Type() string   { return "value" }
func (*parsed) String() string { return "" }

// Set takes no repeat, which would drop the earlier value in silence. Nor does it take an empty
// value, as that of a shell variable that was not set is, which would select the default.
func (p *parsed) Set(value string) error {
	switch {
	case p.given && !p.list:
		return errors.New("it may be given only once")
	case value == "":
		return errors.New("it is empty: give it a value or leave it out")
	}
	p.given = true
	return p.set(value)
}

// one is the value of a flag that may be given once.
func one[T any](to *T, parse func(string) (T, error)) pflag.Value {
	return &parsed{set: func(s string) (err error) {
		*to, err = parse(s)
		return err
	}}
}

// many is the value of a flag that may be repeated.
func many[T any](to *[]T, parse func(string) (T, error)) pflag.Value {
	return &parsed{list: true, set: func(s string) error {
		item, err := parse(s)
		*to = append(*to, item)
		return err
	}}
}

// commas is many for items that have no comma, so that they may also be given as a list.
func commas[T any](to *[]T, parse func(string) (T, error)) pflag.Value {
	each := many(to, parse)
	return &parsed{list: true, set: func(s string) (err error) {
		for item := range strings.SplitSeq(s, ",") {
			err = cmp.Or(err, each.Set(strings.TrimSpace(item)))
		}
		return err
	}}
}

func anyText(s string) (string, error) { return s, nil }

func number[T int16 | int32 | int64](least T) func(string) (T, error) {
	return func(s string) (T, error) {
		n, err := strconv.ParseInt(s, 10, 64)
		switch {
		case errors.Is(err, strconv.ErrRange), int64(T(n)) != n:
			return 0, errors.New("the number is too large")
		case err != nil || T(n) < least:
			return 0, fmt.Errorf("want a whole number from %d up", least)
		}
		return T(n), nil
	}
}

func nodeID(s string) (int32, error) {
	id, err := number[int32](0)(s)
	if err != nil {
		return 0, fmt.Errorf("want a node's id, not %q", s)
	}
	return id, nil
}

func duration(s string) (time.Duration, error) {
	if d, err := time.ParseDuration(s); err == nil && d > 0 {
		return d, nil
	}
	return 0, errors.New("want a time above zero, such as 30s")
}

func position(s string) (admin.Position, error) { return admin.ParsePosition(s, time.Now()) }

// byteRate takes "none" for 0.
func byteRate(s string) (int64, error) {
	if s == "none" {
		return 0, nil
	}
	n, err := humanize.ParseBytes(strings.TrimSuffix(s, "/s"))
	if err != nil || n == 0 || n > math.MaxInt64 {
		return 0, errors.New("want bytes a second, such as 50MiB, or none")
	}
	return int64(n), nil
}

// oneOf takes a word in any case.
func oneOf(words ...string) func(string) (string, error) {
	return func(s string) (string, error) {
		if i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, s) }); i >= 0 {
			return words[i], nil
		}
		return "", fmt.Errorf("want one of %s", strings.Join(words, ", "))
	}
}

// choiceFlag adds a flag that takes one of some words, and completes them.
func choiceFlag(cmd *cobra.Command, to *string, name, usage string, words ...string) {
	cmd.Flags().Var(one(to, oneOf(words...)), name, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // the flag is there
}

func partitionsFlag(cmd *cobra.Command, to *[]int32) {
	cmd.Flags().VarP(commas(to, number[int32](0)), "partition", "p", "only partition `N` (repeatable, or a list with commas)")
}

func dryRunFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("dry-run", false, "only show what would change")
}

// nodeFlag returns where its value goes, which is admin.AnyNode if it is left out.
func nodeFlag(cmd *cobra.Command, name, usage string) *int32 {
	node := new(int32(admin.AnyNode))
	cmd.Flags().Var(one(node, nodeID), name, usage)
	return node
}

func variableFor(flag string) string {
	return "ODRADEK_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// takeVariable gives a flag that was left out the value of its variable, unless that is empty.
func takeVariable(flag *pflag.Flag) error {
	if value := os.Getenv(variableFor(flag.Name)); value != "" && !flag.Changed {
		if err := flag.Value.Set(value); err != nil {
			return mistakef("%s: %w", variableFor(flag.Name), err)
		}
	}
	return nil
}
