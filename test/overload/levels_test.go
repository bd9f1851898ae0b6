//go:build overload && linux

package overload

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// gauge is something that a broker must give back.
type gauge int

const (
	heap gauge = iota // that is live after a collection
	resident
	goroutines
	files
	disk    // bytes, without the journal and the ordinary client's records
	entries // files and directories on disk, without the ordinary client's
	gauges
)

var gaugeNames = [gauges]string{"heap", "resident", "goroutines", "open files", "disk", "files on disk"}

// maxJournal is the bound on a journal, which keeps the size that it has grown to.
const maxJournal = 256 << 20

// levels has a value for each gauge.
type levels [gauges]int64

var (
	// The metadata log, in memory and on disk, is replaced only at 1 MiB, and the manifest at about
	// as much. The first wave also leaves buffers for reuse, the collector's tables,
	// and topics that are meant to last.
	firstSlack = levels{heap: 4 << 20, resident: 48 << 20, goroutines: 8, files: 24, disk: 2560 << 10, entries: 48}
	laterSlack = levels{heap: 1536 << 10, resident: 12 << 20, goroutines: 4, files: 4, disk: 2560 << 10, entries: 12}
)

// keptPerConnection is the heap that stays for each connection of the largest crowd so far.
// Go never frees the record of a goroutine, nor shrinks a map or its heap of timers.
const keptPerConnection = 1 << 10

func (l levels) plus(other levels) levels {
	for g := range gauges {
		l[g] += other[g]
	}
	return l
}

func (g gauge) format(value int64) string {
	if g == heap || g == resident || g == disk {
		return fmt.Sprintf("%.2f MiB", float64(value)/(1<<20))
	}
	return fmt.Sprint(value)
}

func (l levels) String() string {
	var parts []string
	for g := range gauges {
		parts = append(parts, gaugeNames[g]+" "+g.format(l[g]))
	}
	return strings.Join(parts, ", ")
}

// within names each gauge that is over its limit.
func (l levels) within(limits levels) (err error) {
	for g := range gauges {
		if l[g] > limits[g] {
			err = errors.Join(err, fmt.Errorf("%s: %s, which is over %s", gaugeNames[g], g.format(l[g]), g.format(limits[g])))
		}
	}
	return err
}

// awaitLevel waits until n is within limits, and returns its levels.
func (r *rig) awaitLevel(n *node, limits levels) (got levels) {
	r.Helper()
	err := eventually(func() error {
		got = r.measure(n)
		return got.within(limits)
	})
	r.keepProfiles(n)
	if err != nil {
		r.Fatalf("node %d has not returned to its level after %v:\n%v", n.ID, patience, err)
	}
	return got
}

// settle follows n's heap down from a level for as long as it falls. What has yet to
// expire would otherwise be room for the next wave to leak into.
func (r *rig) settle(n *node, level levels) levels {
	const calmLooks, noise = 8, 64 << 10
	for calm := 0; calm < calmLooks; calm++ {
		time.Sleep(pollInterval)
		if now := r.measure(n); now[heap] < level[heap]-noise {
			level, calm = now, 0
		}
	}
	return level
}

func (r *rig) keepProfiles(n *node) {
	for _, profile := range []string{"heap", "goroutine"} {
		r.keep(fmt.Sprintf("node-%d.%s", n.ID, profile), []byte(r.get(n, "/debug/pprof/"+profile)))
	}
}

// checkCap fails if n has ever been larger than the cap, and returns its peak.
func (r *rig) checkCap(n *node) int64 {
	r.Helper()
	peak := r.status(n, "VmHWM:")
	if peak > *capMiB<<20 {
		r.Fatalf("node %d had %d MiB resident, and a container of %d MiB would have killed it", n.ID, peak>>20, *capMiB)
	}
	return peak
}

// measure has n collect its garbage first, as an idle Go process does only every two minutes.
func (r *rig) measure(n *node) (l levels) {
	r.Helper()
	for range 2 { // a pool's content outlasts one collection
		l[heap] = r.number(r.get(n, "/debug/pprof/heap?gc=1&debug=1"), "# HeapAlloc = ")
	}
	metrics := r.get(n, "/metrics")
	l[goroutines] = r.number(metrics, "go_goroutines ")
	l[files] = r.number(metrics, "process_open_fds ")
	// The pages of the binary count towards the cap, but the kernel may drop them at will.
	l[resident] = r.status(n, "RssAnon:")

	var journal int64
	r.must(filepath.WalkDir(n.DataDir, func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case entry.IsDir() && strings.HasPrefix(entry.Name(), witnessPrefix):
			return fs.SkipDir
		case strings.HasPrefix(entry.Name(), "odradek.journal."):
			journal += info.Size()
		case entry.IsDir():
			l[entries]++
		default:
			l[entries]++
			l[disk] += info.Size()
		}
		return nil
	}))
	if journal > maxJournal {
		r.Fatalf("the journal of node %d has %d bytes, which is over its bound", n.ID, journal)
	}
	return l
}

// status returns a size, in bytes, from what the kernel says of n.
func (r *rig) status(n *node, field string) int64 {
	r.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.PID()))
	r.must(err)
	return r.number(string(text), field) << 10
}

// number returns the one that follows prefix at the start of a line.
func (r *rig) number(text, prefix string) int64 {
	r.Helper()
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			value, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
			r.must(err)
			return int64(value)
		}
	}
	r.Fatalf("no line begins with %q in:\n%s", prefix, text)
	return 0
}

// scraper asks for no compression, whose megabyte of tables would count as the broker's heap.
var scraper = &http.Client{Timeout: patience, Transport: &http.Transport{DisableCompression: true}}

func (r *rig) get(n *node, path string) string {
	r.Helper()
	resp, err := scraper.Get("http://" + n.http + path)
	r.must(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	r.must(err)
	if resp.StatusCode != http.StatusOK {
		r.Fatalf("%s of node %d: %s: %s", path, n.ID, resp.Status, body)
	}
	return string(body)
}
