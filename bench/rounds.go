package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/odradek-mq/odradek/bench/internal/host"
)

const (
	// minRound is long enough for every load to do something.
	minRound = 100 * time.Millisecond

	// A JVM is warm once no figure has beaten its best by improvement for
	// patientRounds rounds. Noise can pass for that, so its compilers must also
	// have taken less than quietCompilers of one core in the last round.
	improvement    = 0.03
	patientRounds  = 4
	quietCompilers = 0.05
	// maxWarmUp is the default bound on the wait for that. The report says if it was reached.
	maxWarmUp = 5 * time.Minute
	// minClusterWarmUp outlasts the false plateaus of JVMs that compile in turns on few cores.
	minClusterWarmUp = 4 * time.Minute
	// briefWarmUp is for a compiled broker, which has only buffers and caches to fill.
	briefWarmUp = 500 * time.Millisecond
)

// A session measures one contender under loads that have the same setup.
type session struct {
	contender contender
	scratch   string
	options

	warm *cluster // the running processes that warm loads share, or nil
}

// run adds the loads' figures to the report. A load that fails does not stop the others.
func (s *session) run(ctx context.Context, loads []load, rep *report) (failures error) {
	for _, l := range loads {
		if err := s.measure(ctx, l, rep); err != nil {
			err = fmt.Errorf("%s under load %s: %w", s.contender.name, l.name, err)
			log.Print(err)
			failures = errors.Join(failures, err, s.discardWarm())
		}
		if ctx.Err() != nil {
			break
		}
	}
	return errors.Join(failures, s.discardWarm())
}

func (s *session) measure(ctx context.Context, l load, rep *report) error {
	rep.drop(s.contender.name, l.name)
	if !l.cold {
		if err := s.prime(ctx, l, rep); err != nil {
			return err
		}
	}
	var samples []sample
	rounds := s.rounds
	if l.cold || l.kills {
		rounds = s.coldRounds
	}
	for i := range rounds {
		got, err := s.play(ctx, l, s.round, fmt.Sprintf("round %d of %d", i+1, rounds))
		if err != nil {
			return err
		}
		samples = append(samples, got)
	}
	rep.add(s.contender.name, l.name, samples)
	return nil
}

// prime starts the shared processes if need be, and works them until their figures
// stop improving. A ratio against a cold JVM would be false.
func (s *session) prime(ctx context.Context, l load, rep *report) (err error) {
	least, limit := time.Duration(0), s.warmUp
	if s.warm == nil {
		if l.replicated && s.contender.jit {
			least = minClusterWarmUp
		}
		if s.warm, err = newCluster(ctx, s.contender, l.setup, s.scratch); err != nil {
			return err
		}
		if err := s.warm.Start(ctx); err != nil {
			return err
		}
		for _, node := range s.warm.Nodes {
			log.Printf("%s node %d is process %d at %s", s.contender.name, node.ID, node.PID(), node.Addr)
		}
	} else if l.replicated {
		limit /= 2 // the load before has compiled most of what this one runs
	}
	if l.kills {
		return nil
	}
	if !s.contender.jit {
		// In a virtual machine, the first gigabytes of page cache cost up to three times as
		// much as later ones, which is all that a JVM gets by the time that it is warm.
		got, err := s.play(ctx, l, briefWarmUp, "warm-up")
		if _, bulky := got[writeCPU]; err != nil || !bulky {
			return err
		}
	}
	var history []sample
	var outcome warmUp
	for began := time.Now(); !outcome.Complete && outcome.Took < limit; outcome.Took = time.Since(began) {
		got, compiling, err := s.playWatchingCompilers(ctx, l)
		if err != nil {
			return err
		}
		history = append(history, got)
		outcome.Complete = plateaued(history) && compiling < quietCompilers && time.Since(began) >= least
	}
	if s.contender.jit {
		rep.WarmUps[l.name] = outcome
	}
	return nil
}

// playWatchingCompilers also returns the share of a core that each JVM spent compiling.
func (s *session) playWatchingCompilers(ctx context.Context, l load) (sample, float64, error) {
	before, err := s.warm.total(host.CompilerTime)
	if err != nil {
		return nil, 0, err
	}
	began := time.Now()
	got, err := s.play(ctx, l, s.round, "warm-up")
	if err != nil {
		return nil, 0, err
	}
	after, err := s.warm.total(host.CompilerTime)
	compiling := (after - before).Seconds() / time.Since(began).Seconds() / float64(len(s.warm.Nodes))
	if s.contender.jit {
		log.Printf("%s was compiling for %.0f%% of that round", s.contender.name, 100*compiling)
	}
	return got, compiling, err
}

// play runs one round and logs its figures.
func (s *session) play(ctx context.Context, l load, length time.Duration, label string) (got sample, err error) {
	c := s.warm
	if l.cold {
		if c, err = newCluster(ctx, s.contender, l.setup, s.scratch); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, c.discard()) }()
	}
	if got, err = l.round(ctx, c, length); err != nil {
		return nil, err
	}
	var figures []string
	for f, value := range got {
		figures = append(figures, fmt.Sprintf("%s %s %s", f.name, number(value), f.unit))
	}
	slices.Sort(figures)
	log.Printf("%s %s, %s: %s", s.contender.name, l.name, label, strings.Join(figures, "; "))
	return got, nil
}

func (s *session) discardWarm() error {
	if s.warm == nil {
		return nil
	}
	defer func() { s.warm = nil }()
	return s.warm.discard()
}

// plateaued reports whether the last patientRounds rounds have improved no
// figure on the best of those before them.
func plateaued(history []sample) bool {
	if len(history) <= patientRounds {
		return false
	}
	earlier, recent := history[:len(history)-patientRounds], history[len(history)-patientRounds:]
	for f := range history[0] {
		if !f.absolute && f.ratio(f.best(recent), f.best(earlier)) > 1+improvement {
			return false
		}
	}
	return true
}
