package stored

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/metadata"
)

var write = flag.Bool("write", false, "write the fixtures of the present format level, which must have none")

// presentLevel is where the fixtures of the format that this release writes are.
var presentLevel = fmt.Sprint("testdata/format-", metadata.FormatLevel)

// fixture is the disks of nodes that are down, and what to expect of them.
type fixture struct {
	name  string
	files tree

	Taken time.Time
	Nodes []settings
	Seen  view
	// Gone is the records that were written, and that clients no longer see.
	Gone view `json:",omitempty"`
	// Then is what the clients were about to ask, and Gained some lines that it adds to the view.
	Then   []request `json:",omitempty"`
	Gained view      `json:",omitempty"`
}

type settings struct{ Set, Join []string }

// request has to succeed and, if it is a Produce, to get its offset.
type request struct {
	Key, Version int16
	Body         []byte
	Offset       int64 `json:",omitempty"`
}

func (f *fixture) then(req kmsg.Request, offset int64) {
	f.Then = append(f.Then, request{req.Key(), req.GetVersion(), req.AppendTo(nil), offset})
}

// load returns the fixtures in the directories that match a pattern.
func load(t testing.TB, dirs string) (fixtures []*fixture) {
	archives, err := filepath.Glob(dirs + "/*.tar.gz")
	must(t, err)
	if len(archives) == 0 {
		t.Fatalf("%s has no fixtures; write them with: go test ./test/stored -run TestWrite -write", dirs)
	}
	for _, archive := range archives {
		fixtures = append(fixtures, loadOne(t, strings.TrimSuffix(archive, ".tar.gz")))
	}
	return fixtures
}

func loadOne(t testing.TB, stem string) *fixture {
	packed, err := os.ReadFile(stem + ".tar.gz")
	must(t, err)
	expected, err := os.ReadFile(stem + ".json")
	must(t, err)
	f := &fixture{name: strings.TrimPrefix(stem, "testdata/"), files: unpack(t, packed)}
	must(t, json.Unmarshal(expected, f))
	return f
}

// save fails if dir exists: a released format's fixtures are the only proof that it opens.
func save(t testing.TB, dir string, fixtures []*fixture) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return fmt.Errorf("fixtures are never overwritten; for a new format, raise metadata.FormatLevel: %w", err)
	}
	for _, f := range fixtures {
		var expected bytes.Buffer
		encoder := json.NewEncoder(&expected)
		encoder.SetIndent("", "\t")
		encoder.SetEscapeHTML(false)
		must(t, encoder.Encode(f))
		must(t, os.WriteFile(filepath.Join(dir, f.name+".json"), expected.Bytes(), 0o644))
		must(t, os.WriteFile(filepath.Join(dir, f.name+".tar.gz"), f.files.pack(t), 0o644))
	}
	return nil
}

// with runs a test on the fixture's nodes, with more settings, at the time that it was taken.
func (f *fixture) with(t *testing.T, files tree, more []string, test func(*cluster)) {
	var nodes []config.Sources
	for _, s := range f.Nodes {
		nodes = append(nodes, config.Sources{Set: slices.Concat(s.Set, more), Join: s.Join})
	}
	simulate(t, files, nodes, func(c *cluster) {
		time.Sleep(time.Until(f.Taken))
		test(c)
	})
}

// restricted returns the part of v that has the subjects of another view.
func (v view) restricted(to view) view {
	part := maps.Clone(v)
	maps.DeleteFunc(part, func(subject string, _ []string) bool { return to[subject] == nil })
	return part
}

// expect compares what clients see. A lone node has to show it at once; in a cluster, the
// watermarks take a round of fetches.
func (c *cluster) expect(when string, want view) {
	c.t.Helper()
	got := c.look()
	for deadline := time.Now().Add(requestPatience); len(c.machines) > 1 && !cmp.Equal(want, got.restricted(want)) && time.Now().Before(deadline); got = c.look() {
		time.Sleep(time.Second)
	}
	if diff := cmp.Diff(want, got.restricted(want)); diff != "" {
		c.t.Fatalf("%s, clients see something else (-want +got):\n%s\nfailed requests: %q", when, diff, got[failure])
	}
}

// check opens the fixture, goes on where its clients left off, and restarts it.
func (f *fixture) check(t *testing.T) {
	f.with(t, f.files, nil, func(c *cluster) {
		must(c.t, c.start(c.machines...))
		c.expect("after the start", f.Seen)
		if f.Seen["users"] != nil {
			for _, user := range users {
				c.logIn(user)
			}
		}
		f.resume(c)
		c.writeMore(f.Seen)

		time.Sleep(time.Second) // for followers to learn the watermarks
		want := c.look()
		delete(want, failure)
		c.stop(c.machines...)
		must(c.t, c.start(c.machines...))
		c.expect("after a restart", want)

		if progress := f.files.matching("/*/*/odradek.scrub"); len(progress) > 0 {
			time.Sleep(time.Minute) // within which a pass would begin, if its progress were lost
			now := readTree(c.t, c.disk)
			for _, name := range progress {
				if !bytes.Equal(now[name], f.files[name]) {
					c.t.Errorf("%s has changed, though no pass was due", name)
				}
			}
		}
	})
}

func (f *fixture) resume(c *cluster) {
	for _, r := range f.Then {
		req := kmsg.RequestForKey(r.Key)
		req.SetVersion(r.Version)
		must(c.t, req.ReadFrom(r.Body))
		if produce, ok := req.(*kmsg.ProduceRequest); !ok {
			c.do(req)
		} else if got := c.produce(produce); got != r.Offset {
			c.t.Errorf("a batch for %s got offset %d, want %d", produce.Topics[0].Topic, got, r.Offset)
		}
	}
	for subject, lines := range f.Gained {
		for _, line := range lines {
			c.await(line, func() bool { return slices.Contains(c.look()[subject], line) })
		}
	}
}

// writeMore adds a record to each partition that has any, by a new producer.
func (c *cluster) writeMore(seen view) {
	w := c.newWriter(nil)
	for subject, lines := range seen {
		name, ok := strings.CutPrefix(subject, recordsOf)
		if !ok {
			continue
		}
		if slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, fmt.Sprintf(" by %d,", w.producer.ID)) }) {
			c.t.Errorf("a new producer has id %d, which has written to %s", w.producer.ID, name)
		}
		var p partition
		_, err := fmt.Sscanf(strings.Replace(name, "-", " ", 1), "%s %d", &p.topic, &p.index)
		must(c.t, err)
		v := viewer{c, view{}}
		end, _ := v.offsetAt(p, latest, 0)
		if got := c.produce(w.request(p, batch.None, record("added", "later"))); got != end {
			c.t.Errorf("a record for %v got offset %d, want %d", p, got, end)
		}
	}
	c.createTopic("added", 1)
}

func TestTheDataOfEveryFormatOpensWhole(t *testing.T) {
	for _, f := range load(t, "testdata/format-*") {
		t.Run(f.name, f.check)
	}
}

func TestTheKilledNodeNeedsItsJournal(t *testing.T) {
	f := loadOne(t, presentLevel+"/killed")
	files := maps.Clone(f.files)
	for _, name := range files.matching("/*/*/odradek.journal.*") {
		delete(files, name)
	}
	f.with(t, files, nil, func(c *cluster) {
		must(c.t, c.start(c.machines...))
		const subject = recordsOf + "fresh-0"
		if got := c.look()[subject]; len(got) >= len(f.Seen[subject]) {
			c.t.Errorf("without the journal there are still %q", got)
		}
	})
}

// TestWriteTheFixtures keeps the scenes working, and without -write keeps nothing.
func TestWriteTheFixtures(t *testing.T) {
	played := scenes
	if *write {
		played = slices.Concat(scenes, slowScenes)
	}
	var taken []*fixture
	for _, s := range played {
		if !t.Run(s.name, func(t *testing.T) { taken = append(taken, s.take(t)) }) {
			return
		}
	}
	if *write {
		for _, f := range taken {
			if !t.Run("check "+f.name, f.check) {
				return
			}
		}
		must(t, save(t, presentLevel, taken))
	}
	stored := inventoryOf(t, load(t, presentLevel))
	for kind, version := range inventoryOf(t, taken) {
		if known, ok := stored[kind]; !ok || version != known {
			t.Errorf("this release writes %s at version %d, which its format level lacks; raise the level, and write its fixtures", kind, version)
		}
	}
	if save(t, presentLevel, nil) == nil {
		t.Error("the fixtures can be overwritten")
	}
}
