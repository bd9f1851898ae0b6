package logdir

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// scrubbing is a host whose scrubber runs, from a second after its start.
type scrubbing struct {
	*Scrubber
	stop func()

	mu     sync.Mutex
	opened []string // the topics whose segments were opened
}

// A log of scrubbedDisk takes a little over 50 seconds at this rate.
var slowScrub = config.Scrub{Interval: time.Hour, BytesPerSecond: 1000}

// scrubbedDisk has the logs a, b and c, with one segment each.
func scrubbedDisk(t *testing.T) *vfs.Mem {
	disk := vfs.NewMem(1)
	h := start(t, disk, "data")
	for i, topic := range []string{"a", "b", "c"} {
		h.writer(partition(topic, byte(i+1)), true).commit(t, strings.Repeat("x", 50_000-openCost))
	}
	if err := h.Close(); err != nil {
		t.Fatal(err)
	}
	return disk
}

func startScrubbing(t *testing.T, disk *vfs.Mem, settings config.Scrub) *scrubbing {
	h := start(t, disk, "data")
	s := &scrubbing{Scrubber: h.NewScrubber(settings)}
	disk.Intercept(func(op vfs.Op) error {
		if op.Kind == vfs.OpOpen && strings.HasSuffix(op.Path, ".log") {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.opened = append(s.opened, op.Path[len("data/"):][:1])
		}
		return nil
	})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx, time.Second) })
	s.stop = func() {
		cancel()
		running.Wait()
		h.Close()
	}
	t.Cleanup(s.stop)
	return s
}

// wantBegun checks the logs that the scrubber begins on within a time.
func (s *scrubbing) wantBegun(t *testing.T, within time.Duration, want ...string) {
	t.Helper()
	time.Sleep(within)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.opened, want) {
		t.Fatalf("it began on %v, want %v", s.opened, want)
	}
	s.opened = nil
}

func TestAPassKeepsToItsRateAndComesOnceInAnInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startScrubbing(t, scrubbedDisk(t), slowScrub)
		s.wantBegun(t, 50*time.Second, "a")
		s.wantBegun(t, 50*time.Second, "b")
		s.wantBegun(t, time.Hour-100*time.Second, "c")
		s.wantBegun(t, 10*time.Second, "a")
	})
}

func TestNewScrubSettingsTakeEffectAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startScrubbing(t, scrubbedDisk(t), slowScrub)
		s.wantBegun(t, 10*time.Second, "a")
		s.Configure(config.Scrub{Interval: time.Hour, BytesPerSecond: 1 << 30})
		s.wantBegun(t, time.Second, "b", "c")
		s.Configure(config.Scrub{Interval: 5 * time.Second, BytesPerSecond: 1000})
		s.wantBegun(t, 10*time.Second, "a")
		s.Configure(config.Scrub{Interval: -1, BytesPerSecond: 1 << 30})
		s.wantBegun(t, 2*time.Hour)
	})
}

func TestARestartResumesAPassAndDoesNotBringTheNextForward(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := scrubbedDisk(t)
		s := startScrubbing(t, disk, slowScrub)
		s.wantBegun(t, 120*time.Second, "a", "b", "c")
		disk = disk.PowerCut()
		s.stop()

		s = startScrubbing(t, disk, slowScrub)
		s.wantBegun(t, 80*time.Second, "c")
		s.stop()

		s = startScrubbing(t, disk, slowScrub)
		s.wantBegun(t, time.Hour-200*time.Second)
		s.wantBegun(t, 10*time.Second, "a")
	})
}

func TestTheScrubWritesNothingToADirectoryWithNoRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		startScrubbing(t, disk, slowScrub).wantBegun(t, 2*time.Hour)
		if _, err := disk.Stat("data/" + scrubName); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("its file gave %v", err)
		}
	})
}

func TestTheScrubGoesOnAsSoonAsADirectoryIsReadmitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, _ := usedDisk(t)
		h := startBound(t, disk)
		defer h.Close()
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		running.Go(func() { h.NewScrubber(config.Scrub{Interval: time.Second, BytesPerSecond: 1 << 20}).Run(ctx, 0) })

		_ = h.Dirs()[1].disk.Fail(syscall.EIO)
		time.Sleep(2 * time.Second)
		must(t, h.Readmit(t.Context(), h.Dirs()[1], false))
		h.acknowledge()
		readmitted := time.Now()
		time.Sleep(2 * time.Second)
		if began := h.Dirs()[1].loadScrubProgress().began; began.Before(readmitted) {
			t.Errorf("the last pass began %v before the readmission", readmitted.Sub(began))
		}
	})
}
