// Bench measures Odradek, Apache Kafka and a bare loop in turn, as real processes
// with the same client, load, cores and durability, and prints their medians and
// ratios as Markdown. Progress goes to standard error. It needs Linux, and an
// otherwise idle machine.
//
// catalog.go lists the loads and rows.go the targets, and rounds.go has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/odradek-mq/odradek/bench/internal/host"
)

type options struct {
	loads              []string
	brokers            []string
	rounds, coldRounds int
	round              time.Duration
	warmUp             time.Duration
	binary             string
	dir                string
	results, chart     string
}

func main() {
	log.SetFlags(log.Ltime)
	opts, err := parseFlags(os.Args[1:])
	if err == nil {
		err = run(opts)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags(args []string) (options, error) {
	var opts options
	var names []string
	for _, l := range catalog() {
		names = append(names, l.name)
	}
	known := []string{odradekName, bareName, kafkaName}

	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	loads := flags.String("loads", strings.Join(names, ","), "the loads to run")
	brokers := flags.String("brokers", strings.Join(known, ","), "the brokers to measure")
	flags.IntVar(&opts.rounds, "rounds", 5, "measured rounds of each load; publish no fewer than 3")
	flags.IntVar(&opts.coldRounds, "cold-rounds", 3, "the same for loads that start new processes in each")
	flags.DurationVar(&opts.round, "round", 3*time.Second, "the length of a round")
	flags.DurationVar(&opts.warmUp, "warm-up", maxWarmUp, "the longest that a broker is warmed under one load")
	flags.StringVar(&opts.binary, "odradek", "", "the odradek binary (default: build it)")
	flags.StringVar(&opts.dir, "dir", "/var/tmp", "where the brokers keep their data: a real disk with 4 GB free")
	flags.StringVar(&opts.results, "results", "", "a file that keeps the figures, so that a later run can add to them or replace some")
	flags.StringVar(&opts.chart, "chart", "", "a file for a chart of the ratios, in SVG")
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	if flags.NArg() > 0 {
		return opts, fmt.Errorf("unexpected argument %q; see -help", flags.Arg(0))
	}
	if min(opts.rounds, opts.coldRounds) < 1 || opts.round < minRound {
		return opts, fmt.Errorf("-rounds and -cold-rounds must be at least 1, and -round at least %v", minRound)
	}

	var err error
	if opts.loads, err = choose("-loads", *loads, names); err != nil {
		return opts, err
	}
	if opts.brokers, err = choose("-brokers", *brokers, known); err != nil {
		return opts, err
	}
	return opts, opts.check()
}

// check finds, before an hour is spent, what would make a run useless.
func (o options) check() error {
	if !slices.ContainsFunc(catalog(), func(l load) bool {
		return slices.ContainsFunc(o.brokers, func(broker string) bool { return o.runs(broker, l) })
	}) {
		return errors.New("none of those brokers runs any of those loads")
	}
	for _, dir := range []string{o.dir, filepath.Dir(o.results), filepath.Dir(o.chart)} {
		if _, err := os.Stat(dir); err != nil {
			return err
		}
	}
	return nil
}

// runs reports whether a broker is put under a load: Odradek also runs the
// baselines of those that were chosen.
func (o options) runs(broker string, l load) bool {
	return l.suits(broker) && slices.ContainsFunc(catalog(), func(chosen load) bool {
		return slices.Contains(o.loads, chosen.name) && (l.name == chosen.name || l.name == chosen.baseline && broker == odradekName)
	})
}

// choose splits a flag's comma-separated list, all of which must be known.
func choose(flagName, list string, known []string) ([]string, error) {
	chosen := strings.Split(list, ",")
	for _, name := range chosen {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%s has %q; choose from %s", flagName, name, strings.Join(known, ", "))
		}
	}
	return chosen, nil
}

// run prints what it has measured even after a failure or an interrupt, because
// a full run is long.
func run(opts options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	machine, err := host.Describe(opts.dir)
	if err != nil {
		return fmt.Errorf("describe this machine, which must run Linux: %w", err)
	}
	scratch, err := os.MkdirTemp(opts.dir, "odradek-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()

	rep := report{machine: machine, options: opts}
	if rep.results, err = loadResults(opts.results); err != nil {
		return err
	}
	for _, name := range opts.brokers {
		c, err := prepare(ctx, name, opts.binary, scratch)
		if err != nil {
			return err
		}
		rep.contenders = append(rep.contenders, c)
	}
	defer func() { err = errors.Join(err, rep.publish()) }()
	for _, group := range groupBySetup(catalog()) {
		for _, c := range rep.contenders {
			loads := slices.DeleteFunc(slices.Clone(group), func(l load) bool { return !opts.runs(c.name, l) })
			s := session{contender: c, scratch: scratch, options: opts}
			err = errors.Join(err, s.run(ctx, loads, &rep))
			if ctx.Err() != nil {
				return err
			}
		}
	}
	return err
}
