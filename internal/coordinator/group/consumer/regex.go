package consumer

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

const (
	// maxRegexBytes and maxRegexSize bound the cost of parsing and of matching.
	// The size counts what is left when repetitions such as x{100} are written out.
	maxRegexBytes = 8 << 10
	maxRegexSize  = 20_000
	// maxScanWork is how much of a scan one job does, in size times bytes of topic
	// names. It keeps a costly expression from holding a worker, or a shutdown, for long.
	maxScanWork = 20_000_000
	// minScanInterval lets a wave of new topics share one scan.
	minScanInterval = time.Second
)

// The parser folds the case of a range one character at a time, so a few wide
// ranges take it seconds.
var (
	foldsCase   = regexp.MustCompile(`\(\?[msU]*i`)
	beyondASCII = regexp.MustCompile(`[^[:ascii:]]|\\x\{`)
)

// checkRegex returns the size of an RE2 expression, or the error for its client.
func checkRegex(pattern string) (int, error) {
	if len(pattern) > maxRegexBytes {
		return 0, reject.With(kerr.InvalidRegularExpression, "a regular expression of %d bytes exceeds the limit of %d", len(pattern), maxRegexBytes)
	}
	if foldsCase.MatchString(pattern) && beyondASCII.MatchString(pattern) {
		return 0, reject.With(kerr.InvalidRegularExpression, "%q ignores case and has characters beyond ASCII, which no topic's name has; remove them", pattern)
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0, reject.With(kerr.InvalidRegularExpression, "%q is not an RE2 expression: %v", pattern, err)
	}
	size := regexSize(parsed)
	if size > maxRegexSize {
		return 0, reject.With(kerr.InvalidRegularExpression, "%q repeats too much: its size is %d, and the limit is %d", pattern, size, maxRegexSize)
	}
	return size, nil
}

// regexSize cannot overflow, since the parser lets nested repetitions multiply to 1000 at most.
func regexSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += regexSize(sub)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(re.Min, re.Max, 1)
	}
	return size
}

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
	for pattern, r := range g.regexes.All() {
		if full || r.matches == nil {
			patterns = append(patterns, pattern)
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
	compiled *regexp.Regexp
	size     int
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
		s.compiled, s.size = compile(s.patterns[len(s.found)])
	}
	work := 0
	for topic := range s.image.TopicsFrom(s.from) {
		if work >= maxScanWork {
			s.from = topic.Name
			return false
		}
		work += s.size * len(topic.Name)
		if slices.Equal(s.compiled.FindStringIndex(topic.Name), []int{0, len(topic.Name)}) && s.visible(topic.Name) {
			s.matched = append(s.matched, topic.Name)
		}
	}
	s.found = append(s.found, s.matched)
	s.compiled, s.from, s.matched = nil, "", nil
	return len(s.found) == len(s.patterns)
}

// compile returns an expression that finds a whole name if it can match one. Anchors
// pasted around the text would not do, since an open \Q swallows them.
func compile(pattern string) (*regexp.Regexp, int) {
	size, err := checkRegex(pattern)
	if err != nil { // another release let it into the log
		pattern, size = "^$", 1
	}
	compiled := regexp.MustCompile(pattern)
	compiled.Longest()
	return compiled, size
}

func (g *Group) finishScan(op *coordinator.Op, s *scan) {
	g.scan.running = false
	c := g.Begin(op)
	for i, pattern := range s.patterns {
		r, used := g.regexes.Get(pattern)
		if !used || r.matches != nil && same(r.matches.Topics, s.found[i]) {
			continue
		}
		if !same(g.existing(valueOf(r.matches).Topics), g.existing(s.found[i])) {
			c.cause = cause{what: "a regular expression matches other topics"}
		}
		c.setMatches(pattern, &record.Regex{Topics: s.found[i], ResolvedMs: op.Now().UnixMilli()})
	}
	c.raiseEpochIfDue()
	err := c.Commit()
	if err == nil {
		return
	}
	g.logUnstored("the topics that a regular expression matches", err)
	// A later heartbeat tries again. It may never succeed, so nothing waits for it.
	g.scan.newTopics = true
	c = g.Begin(op)
	c.raiseEpochIfDue()
	_ = c.Commit() // if this fails too the log takes nothing, and what is due stays due
}

// existing leaves out deleted topics, for which the group has rebalanced already.
func (g *Group) existing(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return g.env.Image.Topic(name) == nil })
}
