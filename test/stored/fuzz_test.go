package stored

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of random damage")
	seeds     = flag.Uint64("seeds", 50, "how many seeds to run")
)

const (
	// maxAllocated is many times what a sound start and a look at everything allocate.
	maxAllocated = 200 << 20
	// scrubTime lets a pass end. Until then, damage in an old segment can be sent to a client.
	scrubTime = 6 * time.Second
	// spinTime is real time. A node that waits for ever uses up the bubble's, and fails at once.
	spinTime = 3 * time.Minute
)

var eagerScrub = []string{"log.scrub.interval.ms=5000", "log.initial.task.delay.ms=0"}

// patients returns the fixtures to damage, the richer ones several times.
func patients(t testing.TB) (fixtures []*fixture) {
	for name, weight := range map[string]int{"stopped": 6, "killed": 6, "compacting": 1, "repairing": 1, "cluster": 2} {
		fixtures = append(fixtures, slices.Repeat([]*fixture{loadOne(t, presentLevel+"/"+name)}, weight)...)
	}
	slices.SortFunc(fixtures, func(a, b *fixture) int { return strings.Compare(a.name, b.name) })
	return fixtures
}

func choicesOf(seed uint64) []byte {
	choices, source := make([]byte, 64), rand.New(rand.NewPCG(seed, 0))
	for i := range choices {
		choices[i] = byte(source.Uint32())
	}
	return choices
}

func TestDamageIsRefusedOrReported(t *testing.T) {
	t.Setenv("GODEBUG", "tracebacklabels=1")
	fixtures := patients(t)
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			// The label shows the seed in the trace of a panic.
			pprof.Do(t.Context(), pprof.Labels("seed", fmt.Sprint(seed)), func(context.Context) { damage(t, fixtures, choicesOf(seed)) })
		})
	}
}

func FuzzStartOnDamagedFiles(f *testing.F) {
	fixtures := patients(f)
	for seed := range uint64(4) {
		f.Add(choicesOf(^seed))
	}
	f.Fuzz(func(t *testing.T, choices []byte) { damage(t, fixtures, choices) })
}

// damage wounds the first node of a fixture, and judges what it makes of that.
func damage(t *testing.T, fixtures []*fixture, choices []byte) {
	d := &dice{choices}
	tr := trial{fixture: pick(d, fixtures)}
	files := maps.Clone(tr.files)
	sound := slices.DeleteFunc(files.names(), func(name string) bool { return isDir(name) || !strings.HasPrefix(name, "/1/") })
	for want, tries := pick(d, []int{1, 1, 1, 2, 3}), 0; len(tr.wounds) < want && tries < 8; tries++ {
		if w, ok := d.wound(t, files, sound); ok {
			tr.wounds = append(tr.wounds, w)
			sound = slices.DeleteFunc(sound, func(name string) bool { return slices.Contains(w.files, name) })
		}
	}
	tr.run(t, files)
}

// trial is a start on a damaged fixture.
type trial struct {
	*fixture
	wounds []wound
}

func (tr trial) run(t *testing.T, files tree) {
	t.Logf("%s with %+v", tr.name, tr.wounds)
	defer time.AfterFunc(spinTime, func() { panic(fmt.Sprintf("%s spins with %+v", tr.name, tr.wounds)) }).Stop()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	tr.with(t, files, eagerScrub, func(c *cluster) {
		err := c.start(c.machines...)
		if time.Sleep(scrubTime * time.Duration(len(c.machines))); err == nil {
			err = c.machines[0].node.Err()
		}
		if err != nil {
			tr.judgeRefusal(c, err)
		} else {
			tr.judgeService(c)
			tr.goOn(c)
		}
	})
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > maxAllocated {
		t.Errorf("%d MiB were allocated", (after.TotalAlloc-before.TotalAlloc)>>20)
	}
}

// goOn has the node take records and start again, since absurd state may do its harm only then.
func (tr trial) goOn(c *cluster) {
	ends := map[partition]int64{}
	for _, p := range []partition{orders, ledger, profiles} {
		if resp, err := try[*kmsg.ProduceResponse](c, c.anonymous().request(p, batch.None, record("added", "later"))); err == nil {
			ends[p] = resp.Topics[0].Partitions[0].BaseOffset + 1
		}
	}
	if len(c.machines) > 1 || c.machines[0].node.Err() != nil {
		return
	}
	c.kill()
	if err := c.start(c.machines...); err != nil {
		tr.judgeRefusal(c, err)
		return
	}
	for p, end := range ends {
		if got, ok := (viewer{c, view{}}).offsetAt(p, latest, 0); end <= 0 || ok && got < end {
			c.t.Errorf("%v took a record at offset %d, and after a restart ends at %d", p, end-1, got)
		}
	}
}

// hit reports whether any damaged file matches.
func (tr trial) hit(match func(how, name string) bool) bool {
	return slices.ContainsFunc(tr.wounds, func(w wound) bool {
		return slices.ContainsFunc(w.files, func(name string) bool { return match(w.how, name) })
	})
}

// rewritten reports whether the damage has made a file that a node could have written, and
// that no other file can contradict.
func (tr trial) rewritten(kinds ...string) bool {
	return tr.hit(func(how, name string) bool { return how == forge && slices.Contains(kinds, kindOf(name)) })
}

// derived reports whether a node can do without a file, or make it again.
func derived(name string) bool {
	return !slices.Contains([]string{"log", "odradek.id", "odradek.journal*", "*.log", "*.swap", "*.start"}, kindOf(name))
}

func (tr trial) judgeRefusal(c *cluster, err error) {
	switch {
	case tr.rewritten("log"):
	case !tr.hit(func(how, name string) bool { return how == obstruct || !derived(name) }):
		c.t.Errorf("the node can do without these files, and yet it fails: %v", err)
	case !tr.hit(func(_, name string) bool { return mentions(err.Error(), name) }):
		c.t.Errorf("the error names no damaged file: %v", err)
	}
}

// mentions reports whether a message has the path of a file, or of the directory for
// which it stands: odradek.id for a log directory, and any file for its partition.
func mentions(message, name string) bool {
	dir := path.Dir(name)
	return strings.Contains(message, name) ||
		(path.Base(name) == "odradek.id" || strings.Count(dir, "/") > 2) && strings.Contains(message, path.Base(dir))
}

func (tr trial) judgeService(c *cluster) {
	got := c.look()
	if err := c.machines[0].node.Err(); err != nil { // a read can be the first to meet the damage
		tr.judgeRefusal(c, err)
		return
	}
	if tr.rewritten("log", "*.log", "*.swap", "odradek.journal*") {
		return
	}
	tr.judgeRecords(c, got)
	want := maps.Clone(tr.Seen)
	if tr.rewritten("*.state", "*.idx", "odradek.manifest") {
		maps.DeleteFunc(want, func(subject string, _ []string) bool { return !strings.HasPrefix(subject, recordsOf) })
	}
	if tr.hit(func(_, name string) bool { return kindOf(name) == "*.log" || kindOf(name) == "*.swap" }) { // no checksum covers an epoch
		maps.DeleteFunc(want, func(subject string, _ []string) bool { return strings.HasPrefix(subject, "epochs of ") })
	}
	delete(want, "directories") // a move may begin again, or be given up
	switch diff := cmp.Diff(want, got.restricted(want)); {
	case diff == "":
	case !tr.hit(func(how, name string) bool { return how == obstruct || !derived(name) }) && !tr.rewritten("odradek.manifest"):
		c.t.Errorf("damage to derived files has changed what clients see (-want +got):\n%s\nfailed requests: %q", diff, got[failure])
	case len(c.machines) > 1 && tr.mendable() && !sameRecords(want, got):
		c.t.Errorf("the other replicas have not made up for the damage (-want +got):\n%s\nfailed requests: %q", diff, got[failure])
	case !tr.reported(c):
		c.t.Errorf("nothing in the log tells why clients see something else (-want +got):\n%s\nfailed requests: %q", diff, got[failure])
	}
}

// mendable reports whether other replicas can undo the damage. They cannot tell a segment that
// has another's name from a compacted one. And after all were killed they wait for one whose
// directory is offline, since it may have the longest log.
func (tr trial) mendable() bool {
	return !tr.hit(func(how, name string) bool {
		return how == obstruct || kindOf(name) == "odradek.id" || kindOf(name) == "*.log" && (how == swap || how == rename)
	})
}

func sameRecords(want, got view) bool {
	for subject, lines := range want {
		if strings.HasPrefix(subject, recordsOf) && !slices.Equal(lines, got[subject]) {
			return false
		}
	}
	return true
}

// judgeRecords requires that each record was written, at its offset. A segment does not say
// whose it is, so one that was swapped in passes for its new partition's.
func (tr trial) judgeRecords(c *cluster, got view) {
	for subject, lines := range got {
		name, ok := strings.CutPrefix(subject, recordsOf)
		if !ok || tr.hit(func(how, file string) bool { return how == swap && path.Base(path.Dir(file)) == name && !derived(file) }) {
			continue
		}
		for i, line := range lines {
			if !slices.Contains(tr.Seen[subject], line) && !slices.Contains(tr.Gone[subject], line) || i > 0 && line == lines[i-1] {
				c.t.Errorf("%s shows a record that was not written: %s", name, line)
			}
		}
	}
}

// reported reports whether a warning names some damaged file. Nothing records where a journal
// or a swap ended, so one that has lost whole writes or batches needs none.
func (tr trial) reported(c *cluster) bool {
	return tr.hit(func(how, name string) bool {
		return kindOf(name) == "odradek.journal*" || kindOf(name) == "*.swap" && (how == truncate || how == swap) ||
			slices.ContainsFunc(c.warnings.all(), func(line string) bool { return mentions(line, name) })
	})
}
