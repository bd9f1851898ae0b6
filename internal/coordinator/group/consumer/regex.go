package consumer

import (
	"slices"
	"time"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/coordinator/pattern"
	"github.com/odradek-mq/odradek/internal/metadata"
)

const (
	// maxScanWork is how much of a scan one job does, in size times bytes of topic
	// names. It keeps a costly expression from holding a worker, or a shutdown, for long.
	maxScanWork = 20_000_000
	// minScanInterval lets a wave of new topics share one scan.
	minScanInterval = time.Second
)

// scanState says when a group's expressions are next matched against all topics.
type scanState struct {
	running   bool
	wanted    bool      // an expression is new
	lastFull  time.Time // when all were last scanned; never, after a reload
	newTopics bool      // since then
	// owesRebalance is set while a member has left topics for an expression that
	// is yet to be resolved. The target is out of date, whatever the scan finds.
	owesRebalance bool
}

func (c *Change) setScan(edit func(*scanState)) {
	old := c.g.scan
	edit(&c.g.scan)
	c.undo = append(c.undo, func() { c.g.scan = old })
}

// scanIfDue reports whether a scan is under way, or will be.
func (c *Change) scanIfDue(visible func(topic string) bool) bool {
	g := c.g
	if g.scan.running || g.regexes.Len() == 0 {
		return g.scan.running
	}
	// The periodic scan is for what no event tells of: a change in who may see a topic.
	age := c.op.Now().Sub(g.scan.lastFull).Abs()
	full := g.scan.newTopics && age >= minScanInterval || age > g.limits().RegexRefreshInterval
	if !full && !g.scan.wanted {
		return false
	}
	var patterns []string
	for text, r := range g.regexes.All() {
		if full || r.matches == nil {
			patterns = append(patterns, text)
		}
	}
	slices.Sort(patterns)
	running := len(patterns) > 0
	c.setScan(func(s *scanState) {
		s.running, s.wanted = running, false
		if full {
			s.lastFull, s.newTopics = c.op.Now(), false
		}
	})
	if running {
		c.OnCommit(func() { g.continueScan(c.op, &scan{image: g.env.Image, visible: visible, patterns: patterns}) })
	}
	return running
}

// scan matches some expressions against every topic, one after the other.
type scan struct {
	image    *metadata.Image
	visible  func(topic string) bool
	patterns []string
	found    [][]string // for each pattern that is done

	// The pattern in progress.
	compiled *pattern.Pattern
	from     string
	matched  []string
}

func (g *Group) continueScan(op *coordinator.Op, s *scan) {
	op.Go(func() func(*coordinator.Op) {
		done := s.step()
		return func(op *coordinator.Op) {
			switch {
			case g.retired || g.Len() == 0:
				g.scan.running = false
			case done:
				g.finishScan(op, s)
			default:
				g.continueScan(op, s)
			}
		}
	})
}

// step works on one pattern, for about maxScanWork, and reports whether all are done.
func (s *scan) step() (done bool) {
	if s.compiled == nil {
		s.compiled = compile(s.patterns[len(s.found)])
	}
	work := 0
	for topic := range s.image.TopicsFrom(s.from) {
		if work >= maxScanWork {
			s.from = topic.Name
			return false
		}
		work += s.compiled.Size * len(topic.Name)
		if s.compiled.Matches(topic.Name) && s.visible(topic.Name) {
			s.matched = append(s.matched, topic.Name)
		}
	}
	s.found = append(s.found, s.matched)
	s.compiled, s.from, s.matched = nil, "", nil
	return len(s.found) == len(s.patterns)
}

// compile takes an expression that another release let into the log, and this one
// refuses, to match nothing.
func compile(text string) *pattern.Pattern {
	compiled, err := pattern.Compile(text)
	if err != nil {
		return compile("")
	}
	return compiled
}

func (g *Group) finishScan(op *coordinator.Op, s *scan) {
	g.scan.running = false
	c := g.Begin(op)
	for i, text := range s.patterns {
		r, used := g.regexes.Get(text)
		if !used || r.matches != nil && same(r.matches.Topics, s.found[i]) {
			continue
		}
		if !same(g.existing(valueOf(r.matches).Topics), g.existing(s.found[i])) {
			c.cause = cause{what: "a regular expression matches other topics"}
		}
		c.setMatches(text, &record.Regex{Topics: s.found[i], ResolvedMs: op.Now().UnixMilli()})
	}
	c.raiseEpochIfDue()
	err := c.commit()
	if err == nil {
		return
	}
	g.logUnstored("the topics that a regular expression matches", err)
	// A later heartbeat tries again. It may never succeed, so nothing waits for it.
	g.scan.newTopics = true
	c = g.Begin(op)
	c.raiseEpochIfDue()
	_ = c.commit() // if this fails too the log takes nothing, and what is due stays due
}

// existing leaves out deleted topics, for which the group has rebalanced already.
func (g *Group) existing(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return g.env.Image.Topic(name) == nil })
}
