package logdir

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/vfs"
)

func TestDirectoriesTakeTheNodeIDThatTheyAreBoundTo(t *testing.T) {
	disk := vfs.NewMem(1)
	open := func(want ids.NodeID, paths ...string) *Set {
		opts := new(host).options(disk, paths...)
		opts.NodeID = ids.NoNode
		s, err := Open(opts)
		must(t, err)
		if s.NodeID() != want {
			t.Errorf("%q belong to node %d, want %d", paths, s.NodeID(), want)
		}
		return s
	}
	// An id that the cluster never accepted does not stick.
	refused, err := Open(new(host).options(disk, "a"))
	must(t, err)
	must(t, refused.Close())
	s := open(ids.NoNode, "a")
	must(t, s.Bind("cluster", 7))
	must(t, s.Close())
	s = open(7, "new", "a")
	defer s.Close()
	if err := s.Bind("cluster", 8); err == nil || !strings.Contains(err.Error(), "belongs to node 7") {
		t.Errorf("binding to another id gave %v", err)
	}
}

func TestKafkasToolsFindTheMetadataDirectorysID(t *testing.T) {
	disk := vfs.NewMem(1)
	for range 2 {
		h := start(t, disk, "a", "b")
		must(t, h.Bind(`é \`, 1))
		must(t, h.ShowToKafkaTools())
		text, err := vfs.ReadFile(disk, "a/meta.properties")
		must(t, err)
		want := fmt.Sprintf("\nversion=1\ncluster.id=\\u00e9\\u0020\\u005c\nnode.id=1\ndirectory.id=%s\n", ids.FormatUUID(h.Dirs()[0].ID()))
		if !strings.HasSuffix(string(text), want) || h.MetadataDirID() != h.Status().Online[0] {
			t.Errorf("got %q, want %q", text, want)
		}
		must(t, h.Close())
	}
}

func TestALogThatIsKnownToBeUnwantedIsDeletedAndNotSetAside(t *testing.T) {
	disk := vfs.NewMem(1)
	h := start(t, disk, "data")
	fates := map[ids.Partition]Fate{small: Keep, lazy: Delete, doomed: SetAside}
	for id := range fates {
		h.writer(id, true).commit(t, "<a")
	}
	must(t, h.Close())
	h = start(t, disk, "data")
	h.DisposeRest(func(id ids.Partition) Fate { return fates[id] })
	wantValues(t, h.writer(small, true), "<a")
	names := slices.DeleteFunc(list(t, disk, "data"), func(name string) bool { return strings.Contains(name, "odradek") })
	if len(names) != 2 || !strings.HasPrefix(names[0], "again-0.") {
		t.Errorf("the directory has %q", names)
	}
}

// stopMarked runs a node on a and b, with a record in each, and stops it with a mark.
func stopMarked(t *testing.T, disk *vfs.Mem, beforeClose func(*host)) {
	h := start(t, disk, "a", "b")
	h.writer(small, false).commit(t, "<a")
	h.writer(lazy, false).commit(t, "<b")
	h.MarkClean(42)
	beforeClose(h)
	_ = h.Close() // some cases make it fail
}

func TestAStartIsCleanOnlyIfNothingCanBeMissing(t *testing.T) {
	remove := func(path string) func(*testing.T, *vfs.Mem) {
		return func(t *testing.T, disk *vfs.Mem) { must(t, disk.RemoveAll(path)) }
	}
	for name, c := range map[string]struct {
		beforeClose func(*host)
		meanwhile   func(*testing.T, *vfs.Mem)
		paths       []string
		want        ids.BrokerEpoch
	}{
		"nothing happens":        {want: 42},
		"a directory is added":   {paths: []string{"c", "b", "a"}, want: 42},
		"a directory is dropped": {paths: []string{"a"}},
		"no mark is asked for":   {beforeClose: func(h *host) { h.MarkClean(0) }},
		"a directory failed":     {beforeClose: func(h *host) { _ = h.Dirs()[1].disk.Fail(syscall.EIO) }},
		"a log is deleted":       {meanwhile: remove("b/lazy-0")},
		"a manifest is deleted":  {meanwhile: remove("b/" + manifestName)},
		"a mark is deleted":      {meanwhile: remove("b/" + cleanName)},
		"a mark is damaged":      {meanwhile: func(t *testing.T, disk *vfs.Mem) { flipByte(t, disk, "a/"+cleanName, 10) }},
		"a record is damaged":    {meanwhile: func(t *testing.T, disk *vfs.Mem) { flipByte(t, disk, "a/small-0/00000000000000000000.log", 65) }},
		"another run crashed":    {meanwhile: func(t *testing.T, disk *vfs.Mem) { start(t, disk, "a", "b"); disk.PowerCut() }},
	} {
		t.Run(name, func(t *testing.T) {
			disk := vfs.NewMem(1)
			stopMarked(t, disk, func(h *host) {
				if c.beforeClose != nil {
					c.beforeClose(h)
				}
			})
			if c.meanwhile != nil {
				c.meanwhile(t, disk)
			}
			if c.paths == nil {
				c.paths = []string{"a", "b"}
			}
			if got := start(t, disk.Kill(), c.paths...).CleanEpoch(); got != c.want {
				t.Errorf("the clean epoch is %d, want %d", got, c.want)
			}
		})
	}
}

func TestAPowerCutDuringAStopNeverLeavesAMarkWithoutTheRecords(t *testing.T) {
	for k, more := 1, true; more; k++ {
		disk := vfs.NewMem(uint64(k))
		var reached func() bool
		stopMarked(t, disk, func(*host) { reached = at(disk, k, func() error { disk.PowerCut(); return nil }) })
		more = reached()
		h := start(t, disk.PowerCut(), "a", "b")
		if clean := h.CleanEpoch() != 0; clean || !more {
			wantValues(t, h.writer(small, false), "<a")
			wantValues(t, h.writer(lazy, false), "<b")
			if !clean {
				t.Error("a whole stop left no mark")
			}
		}
	}
}
