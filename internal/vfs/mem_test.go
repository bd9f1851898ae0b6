package vfs_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/odradek-mq/odradek/internal/vfs"
)

const seeds = 400

// outcomes runs before on a fresh disk for each seed, cuts the power, and counts
// what describe makes of the remains.
func outcomes(t *testing.T, before func(fixture, *vfs.Mem) *vfs.Mem, describe func(fixture) string) map[string]int {
	counts := map[string]int{}
	for seed := range uint64(seeds) {
		mem := vfs.NewMem(seed)
		mem = before(fixture{mem, t, "/"}, mem).PowerCut()
		outcome := describe(fixture{mem, t, "/"})
		if again := describe(fixture{mem.PowerCut(), t, "/"}); again != outcome {
			t.Fatalf("seed %d: a second power cut turned %q into %q", seed, outcome, again)
		}
		counts[outcome]++
	}
	return counts
}

func wantOutcomes(t *testing.T, counts map[string]int, want ...string) {
	t.Helper()
	slices.Sort(want)
	if got := slices.Sorted(maps.Keys(counts)); !slices.Equal(got, want) {
		t.Errorf("outcomes are %q, want %q", got, want)
	}
}

// tree describes every file under the root as path=contents.
func tree(x fixture) string {
	var walk func(dir string) []string
	walk = func(dir string) (files []string) {
		for _, name := range x.list(dir) {
			info, err := x.Stat(dir + name)
			x.must(err)
			if info.IsDir() {
				files = append(files, walk(dir+name+"/")...)
			} else {
				files = append(files, dir+name+"="+x.read(dir+name))
			}
		}
		return files
	}
	return strings.Join(walk(""), " ")
}

func (x fixture) durable(name, data string) vfs.File {
	f := x.create(name, data)
	x.must(f.Sync())
	x.must(x.SyncDir(name + "/.."))
	return f
}

func TestAPowerCutTearsAnAppendInEveryWayButSparesSyncedBytes(t *testing.T) {
	synced, tail := noise(700), strings.Repeat("x", 3000)
	counts := outcomes(t, func(x fixture, mem *vfs.Mem) *vfs.Mem {
		x.write(x.durable("f", synced), tail, 700)
		return mem
	}, func(x fixture) string {
		got, ok := strings.CutPrefix(x.read("f"), synced)
		switch {
		case !ok || len(got) > len(tail):
			return "harmed"
		case got == "":
			return "lost"
		case got == tail:
			return "kept"
		case strings.HasPrefix(tail, got) && (700+len(got))%512 == 0:
			return "cut at a sector"
		case strings.Trim(got, "x\x00") != "":
			return "garbage"
		case strings.Contains(got, "\x00x"):
			return "hole"
		default:
			return "zeros at the end"
		}
	})
	wantOutcomes(t, counts, "lost", "kept", "cut at a sector", "garbage", "hole", "zeros at the end")
}

func TestLosingAllAndKeepingAllAreCommonOnABusyDisk(t *testing.T) {
	var all string
	counts := outcomes(t, func(x fixture, mem *vfs.Mem) *vfs.Mem {
		for i := range 30 {
			x.create(fmt.Sprint(i), "data")
		}
		all = tree(x)
		return mem
	}, tree)
	if counts[""] < seeds/5 || counts[all] < seeds/5 {
		t.Errorf("of %d cuts, %d lost all and %d kept all", seeds, counts[""], counts[all])
	}
}

func TestWhatAPowerCutCanLeave(t *testing.T) {
	for _, test := range []struct {
		name   string
		before func(x fixture)
		want   []string
	}{
		{"a synced file's name is not durable", func(x fixture) {
			x.must(x.create("f", "1").Sync())
		}, []string{"", "f=1"}},
		{"names are independent", func(x fixture) {
			x.durable("old", "1")
			x.create("new", "")
			x.must(x.Remove("old"))
		}, []string{"", "old=1", "new=", "new= old=1"}},
		{"overwrites are independent", func(x fixture) {
			f := x.durable("f", "ab")
			x.write(f, "A", 0)
			x.write(f, "B", 1)
		}, []string{"f=ab", "f=Ab", "f=aB", "f=AB"}},
		{"a truncation is independent of a later write", func(x fixture) {
			f := x.durable("f", "abc")
			x.must(f.Truncate(1))
			x.write(f, "A", 0)
		}, []string{"f=abc", "f=a", "f=Abc", "f=A"}},
		{"a replacement is atomic", func(x fixture) {
			x.durable("f", "old")
			x.must(x.create("tmp", "new").Sync())
			x.must(x.Rename("tmp", "f"))
		}, []string{"f=old", "f=old tmp=new", "f=new"}},
		{"a file that moves keeps exactly one name", func(x fixture) {
			x.must(vfs.MkdirAll(x, "d"))
			x.durable("a", "1")
			x.must(x.Rename("a", "d/b"))
			x.must(x.Rename("d/b", "c"))
			x.create("a", "")
		}, []string{"a=1", "d/b=1", "c=1", "a= d/b=1", "a= c=1"}},
		{"syncing one end of a move settles both", func(x fixture) {
			x.must(vfs.MkdirAll(x, "d"))
			x.must(x.create("a", "1").Sync())
			x.must(x.Rename("a", "d/b"))
			x.must(x.SyncDir("d"))
		}, []string{"d/b=1"}},
		{"a directory's name is not made durable from inside", func(x fixture) {
			x.must(x.Mkdir("d"))
			x.durable("d/f", "1")
		}, []string{"", "d/f=1"}},
		{"a removed tree comes back in part", func(x fixture) {
			x.must(vfs.MkdirAll(x, "d"))
			x.durable("d/a", "1")
			x.durable("d/b", "2")
			x.must(x.RemoveAll("d"))
		}, []string{"", "d/a=1", "d/b=2", "d/a=1 d/b=2"}},
		{"MkdirAll finishes what a killed process began", func(x fixture) {
			x.must(x.Mkdir("a"))
			x.must(vfs.MkdirAll(x, "a/b/c"))
			x.durable("a/b/c/f", "1")
		}, []string{"a/b/c/f=1"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			wantOutcomes(t, outcomes(t, func(x fixture, mem *vfs.Mem) *vfs.Mem {
				test.before(x)
				return mem
			}, tree), test.want...)
		})
	}
}

func TestAKillKeepsUnsyncedStateUnsynced(t *testing.T) {
	wantOutcomes(t, outcomes(t, func(x fixture, mem *vfs.Mem) *vfs.Mem {
		x.write(x.durable("f", "a"), "b", 0)
		mem = mem.Kill()
		fixture{mem, t, "/"}.wantFile("f", "b")
		return mem
	}, tree), "f=a", "f=b")
}

func TestBytesOfAFailedSyncNeverBecomeDurable(t *testing.T) {
	wantOutcomes(t, outcomes(t, func(x fixture, mem *vfs.Mem) *vfs.Mem {
		f := x.durable("f", "old")
		x.write(f, "NEW", 2)
		mem.Intercept(func(vfs.Op) error { return syscall.EIO })
		wantError(t, f.Sync(), syscall.EIO)
		mem.Intercept(nil)
		x.write(f, "later", 5)
		x.must(f.Sync())
		return mem
	}, tree), "f=old\x00\x00later")
}

func TestRandomEditsNeverHarmUntouchedSyncedBytes(t *testing.T) {
	source := noise(4000)
	for seed := range uint64(seeds) {
		r, mem := rand.New(rand.NewPCG(seed, 1)), vfs.NewMem(seed)
		x := fixture{mem, t, "/"}
		f, safe := x.durable("f", ""), ""
		for range 20 {
			off := r.IntN(len(x.read("f")) + 100)
			switch r.IntN(4) {
			case 0:
				x.must(f.Sync())
				safe = x.read("f")
				continue
			case 1:
				x.must(f.Truncate(int64(off)))
			default:
				x.write(f, source[r.IntN(len(source)):], int64(off))
			}
			safe = safe[:min(off, len(safe))]
		}
		if got := (fixture{mem.PowerCut(), t, "/"}).read("f"); !strings.HasPrefix(got, safe) {
			t.Fatalf("seed %d: the first %d bytes changed", seed, len(safe))
		}
	}
}

func TestASeedFixesTheOutcome(t *testing.T) {
	run := func(seed uint64) string {
		mem := vfs.NewMem(seed)
		x := fixture{mem, t, "/"}
		for i := range 20 {
			x.must(vfs.MkdirAll(x, fmt.Sprint(i%5)))
			x.create(fmt.Sprint(i%5, "/", i), noise(2000))
		}
		return tree(fixture{mem.PowerCut(), t, "/"})
	}
	for seed := range uint64(20) {
		if first, second := run(seed), run(seed); first != second {
			t.Errorf("seed %d gave two outcomes", seed)
		}
	}
}

func TestADeadProcessCanDoNothingAndHoldsNoLocks(t *testing.T) {
	mem := vfs.NewMem(1)
	x := fixture{mem, t, "/"}
	f := x.create("f", "1")
	x.must(errorOf(mem.Lock("/")))

	var next *vfs.Mem
	mem.Intercept(func(vfs.Op) error {
		next = mem.Kill()
		return nil
	})
	wantError(t, errorOf(f.WriteAt([]byte("2"), 0)), vfs.ErrKilled)
	wantError(t, mem.Remove("f"), vfs.ErrKilled)
	if mem.PowerCut() != next {
		t.Error("the process died twice")
	}
	fixture{next, t, "/"}.wantFile("f", "1")
	x.must(errorOf(next.Lock("/")))
}

func TestAnOutsiderSharesTheFilesButNotTheFateOfAProcess(t *testing.T) {
	mem := vfs.NewMem(1)
	outsider := fixture{mem.Outsider(), t, "/"}
	fixture{mem, t, "/"}.durable("f", "old")
	mem.Intercept(func(vfs.Op) error { return syscall.EIO })
	mem = mem.PowerCut()

	outsider.wantFile("f", "old")
	outsider.create("g", "new")
	fixture{mem, t, "/"}.wantFile("g", "new")
}

func TestInterceptSeesEachOperationAndCanFailIt(t *testing.T) {
	mem := vfs.NewMem(1)
	x := fixture{mem, t, "/"}
	var seen []string
	mem.Intercept(func(op vfs.Op) error {
		seen = append(seen, fmt.Sprint(op, " ", op.Mutates()))
		if op.Kind == vfs.OpRename {
			return syscall.EIO
		}
		return nil
	})
	x.must(x.create("f", "1").Sync())
	err := mem.Rename("/f", "/g")
	if _, ok := errors.AsType[*fs.PathError](err); !ok || !errors.Is(err, syscall.EIO) {
		t.Errorf("Rename = %v", err)
	}
	x.wantNames(".", "f")
	if want := []string{"create /f true", "write /f true", "sync /f true", "rename /g true", "list / false"}; !slices.Equal(seen, want) {
		t.Errorf("saw %q, want %q", seen, want)
	}
}

func TestAFullDiskCutsWritesShortUntilSpaceIsFreed(t *testing.T) {
	mem := vfs.NewMem(1)
	mem.SetCapacity(10)
	x := fixture{mem, t, "/"}
	x.create("other", "1234")
	f := x.create("f", "ab")
	if n, err := f.WriteAt([]byte("cdefgh"), 2); n != 4 || !vfs.IsFull(err) {
		t.Fatalf("WriteAt = %d, %v; want 4 and a full disk", n, err)
	}
	x.write(f, "A", 0)
	x.must(x.Remove("other"))
	x.write(f, "gh", 6)
	x.wantFile("f", "Abcdefgh")
	if space, _ := mem.Space("/"); space != (vfs.Space{Total: 10, Usable: 2}) {
		t.Errorf("Space = %+v", space)
	}
}
