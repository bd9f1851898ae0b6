package consumer

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAnExpressionMatchesWholeVisibleNames(t *testing.T) {
	for pattern, want := range map[string][]string{
		"a":        {"a"},
		"a|ab":     {"a", "ab"},
		"a.*?":     {"a", "a.b", "ab"},
		"(?i)B":    {"b"},
		"^.*b$":    {"a.b", "ab", "b"},
		`\Qa.b`:    {"a.b"},
		"absent.*": nil,
	} {
		r := newRig(t)
		r.hidden = "ah"
		for _, name := range []string{"a", "a.b", "ab", "ah", "b", "ba"} {
			r.grow(name, 1)
		}
		r.expect(matching(join("x"), pattern), "2 {}")
		r.FinishJobs()
		if got := r.g.matches(pattern).Topics; !slices.Equal(got, want) {
			t.Errorf("%s matches %q, want %q", pattern, got, want)
		}
	}
}

func TestBadAndCostlyExpressionsAreRefused(t *testing.T) {
	r := shared(t)
	for _, pattern := range []string{"[", strings.Repeat(".{1000}", 20)} {
		r.expect(matching(beat("x", 3), pattern), "INVALID_REGULAR_EXPRESSION")
	}
	r.expect(matching(beat("x", 9), "["), "FENCED_MEMBER_EPOCH")
}

// byRegex is a join that leaves the choice of assignor to the broker.
func byRegex(member, pattern string) request {
	req := matching(join(member), pattern)
	req.SubscribedTopicNames, req.ServerAssignor = nil, nil
	return req
}

func TestAnExpressionFollowsTheTopics(t *testing.T) {
	r := newRig(t, atOnce)
	r.grow("a", 1)
	r.expect(byRegex("x", "a.*"), "1 {}")
	r.FinishJobs()
	r.expect(beat("x", 1), "2 {a:[0]}")

	r.grow("ab", 1)
	r.Advance(minScanInterval)
	r.expect(beat("x", 2), "2")
	r.FinishJobs()
	r.expect(beat("x", 2), "3 {a:[0] ab:[0]}")

	r.deleteTopic("ab")
	r.expect(r.owning(beat("x", 3), 0), "4 {a:[0]}")
	r.grow("other", 1)
	r.Advance(minScanInterval)
	r.expect(beat("x", 4), "4")
	r.FinishJobs()
	r.expectState("Stable", 4, 4)
	if r.g.Subscribed("ab") {
		t.Error("the deleted topic is still subscribed")
	}
}

func TestANewExpressionIsResolvedAtOnceAndAlone(t *testing.T) {
	r := newRig(t, atOnce)
	r.grow("a", 1)
	for i := range 3 {
		pattern := fmt.Sprint("a|", i)
		r.start(byRegex(fmt.Sprint(i), pattern))
		if jobs := r.FinishJobs(); jobs != 1 || r.g.matches(pattern) == nil {
			t.Fatalf("expression %d took %d jobs to match %v", i, jobs, r.g.matches(pattern))
		}
	}
}

func TestTopicsCreatedDuringARestartAreFound(t *testing.T) {
	r := newRig(t, atOnce)
	r.expect(byRegex("x", "a"), "1 {}")
	r.FinishJobs()
	r.grow("a", 1)
	r.restart(len(r.Log))
	r.expect(beat("x", 1), "1")
	r.FinishJobs()
	r.expect(beat("x", 1), "2 {a:[0]}")
}

func TestALostRightIsNoticedAtThePeriodicScan(t *testing.T) {
	r := newRig(t, atOnce, "group.consumer.regex.refresh.interval.ms=20000")
	r.grow("a", 1)
	r.expect(byRegex("x", "a"), "1 {}")
	r.FinishJobs()
	r.hidden = "a"
	r.Advance(20 * time.Second)
	r.expect(beat("x", 1), "2 {a:[0]}")
	if n := r.FinishJobs(); n != 0 {
		t.Fatalf("%d scans ran early", n)
	}
	r.Advance(time.Second)
	r.expect(beat("x", 2), "2")
	r.FinishJobs()
	r.expect(beat("x", 2), "2 {}")
}

func TestPartitionsLeftForAnExpressionThatMatchesNothingFindAnOwner(t *testing.T) {
	r := newRig(t, atOnce)
	r.grow("a", 2)
	r.expect(matching(join("x"), "a"), "2 {}")
	r.FinishJobs()
	r.expect(matching(join("y"), "a"), "4 {a:[1]}")
	r.expect(beat("x", 2), "4 {a:[0]}")

	r.expect(r.owning(matching(beat("y", 4), "none")), "4 {}")
	r.expectState("Stable", 4, 4)
	r.FinishJobs()
	r.expect(beat("x", 4), "5 {a:[0 1]}")
}

func TestMatchesThatTheLogCannotHoldStallNothingElse(t *testing.T) {
	r := newRig(t, atOnce)
	r.grow("a", 1)
	for i := range 10 {
		r.grow(fmt.Sprintf("t%0100d", i), 1)
	}
	r.MaxBatchBytes = 800
	r.expect(byRegex("x", "a"), "1 {}")
	r.FinishJobs()
	r.expect(beat("x", 1), "2 {a:[0]}")
	r.expect(r.owning(matching(beat("x", 2), "t.*")), "2 {}")
	r.FinishJobs()
	r.expect(beat("x", 2), "3")
	if !strings.Contains(r.lines.String(), "could not store") {
		t.Errorf("the log does not say why:\n%s", &r.lines)
	}
}

func TestACostlyScanIsSplitIntoJobs(t *testing.T) {
	const topics = 20
	r := newRig(t)
	for i := range topics {
		r.grow(fmt.Sprintf("t%0200d", i), 1)
	}
	pattern := "t.*|" + strings.Repeat("x{1000}", 9)
	r.expect(byRegex("x", pattern), "1 {}")
	if jobs, found := r.FinishJobs(), len(r.g.matches(pattern).Topics); jobs < 2 || found != topics {
		t.Errorf("%d jobs found %d topics, want several to find %d", jobs, found, topics)
	}
}
