package diskfile_test

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/vfs"
)

const path = "/file"

var format = diskfile.Format{Magic: "TEST", Version: 2}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contents(t *testing.T, fsys vfs.FS) []byte {
	t.Helper()
	data, err := vfs.ReadFile(fsys, path)
	must(t, err)
	return data
}

// diskWith returns a disk on which the file holds data.
func diskWith(t *testing.T, data []byte) *vfs.Mem {
	t.Helper()
	mem := vfs.NewMem(0)
	f, err := mem.Create(path)
	must(t, err)
	_, err = f.WriteAt(data, 0)
	must(t, err)
	return mem
}

func flipped(data []byte, i int) []byte {
	data = slices.Clone(data)
	data[i] ^= 1 << (i % 8)
	return data
}

func isDamage(err error) bool {
	damage, ok := errors.AsType[*diskfile.DamageError](err)
	return ok && strings.Contains(damage.Error(), path)
}

func open(fsys vfs.FS) (l *diskfile.Log, records []string, torn int64, err error) {
	l, torn, err = format.OpenLog(fsys, path, func(record []byte) error {
		records = append(records, string(record))
		return nil
	})
	return l, records, torn, err
}

func asBytes(records ...string) (b [][]byte) {
	for _, record := range records {
		b = append(b, []byte(record))
	}
	return b
}

// forEachFault runs work with a kill, a power cut and an I/O error at each of its
// operations in turn, and hands the disk to check.
func forEachFault(t *testing.T, work func(*vfs.Mem), check func(mem *vfs.Mem, fault string)) {
	faults := map[string]func(*vfs.Mem){
		"kill":      func(m *vfs.Mem) { m.Kill() },
		"power cut": func(m *vfs.Mem) { m.PowerCut() },
		"I/O error": func(*vfs.Mem) {},
	}
	for name, fault := range faults {
		for seed := range uint64(40) {
			for k, hit := 0, true; hit; k++ {
				mem, ops := vfs.NewMem(seed<<16+uint64(k)), 0
				mem.Intercept(func(vfs.Op) error {
					if ops++; ops-1 != k {
						return nil
					}
					fault(mem)
					return syscall.EIO
				})
				work(mem)
				hit = ops > k
				check(mem.Kill(), fmt.Sprintf("%s at operation %d, seed %d", name, k, seed))
				if t.Failed() {
					return
				}
			}
		}
	}
}

func TestReplaceLeavesTheOldOrTheNewWhateverFails(t *testing.T) {
	var acknowledged, attempted string
	forEachFault(t, func(mem *vfs.Mem) {
		acknowledged = ""
		for _, attempted = range []string{strings.Repeat("long", 400), "short"} {
			if format.Replace(mem, path, []byte(attempted)) != nil {
				return
			}
			acknowledged = attempted
		}
	}, func(mem *vfs.Mem, fault string) {
		got, err := format.Read(mem.PowerCut(), path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) || string(got) != acknowledged && string(got) != attempted {
			t.Errorf("%s: read %q, %v", fault, got, err)
		}
	})
}

func TestReadFindsEveryFlippedBitAndMissingByte(t *testing.T) {
	mem := vfs.NewMem(0)
	must(t, format.Replace(mem, path, []byte("payload")))
	data := contents(t, mem)
	for i := range data {
		for _, damaged := range [][]byte{flipped(data, i), data[:i]} {
			if _, err := format.Read(diskWith(t, damaged), path); !isDamage(err) {
				t.Errorf("reading %q: got %v", damaged, err)
			}
		}
	}
}

func TestOlderVersionsAreReadAndNewerOnesRefused(t *testing.T) {
	for version, wantNewer := range map[uint16]bool{1: false, 3: true} {
		writer, whole, log := diskfile.Format{Magic: format.Magic, Version: version}, vfs.NewMem(0), vfs.NewMem(0)
		must(t, writer.Replace(whole, path, nil))
		_, _, err := writer.OpenLog(log, path, nil)
		must(t, err)

		_, readErr := format.Read(whole, path)
		_, _, _, openErr := open(log)
		for _, err := range []error{readErr, openErr} {
			if _, newer := errors.AsType[*diskfile.NewerError](err); newer != wantNewer || (err != nil) != wantNewer {
				t.Errorf("version %d: got %v", version, err)
			}
		}
	}
}

func TestALogKeepsWhatItAcknowledgedOrShowedWhateverFails(t *testing.T) {
	long := strings.Repeat("x", 1500)
	var acknowledged, attempted []string
	forEachFault(t, func(mem *vfs.Mem) {
		acknowledged, attempted = nil, nil
		l, _, _, err := open(mem)
		for i, records := range [][]string{{"a"}, {long, "", "b"}, {"snapshot", long}, {"c", long}, {"d"}} {
			if err != nil {
				return
			}
			if i == 2 {
				attempted, err = records, l.Rewrite(asBytes(records...)...)
			} else {
				attempted, err = slices.Concat(acknowledged, records), l.Append(asBytes(records...)...)
			}
			if err == nil {
				acknowledged = attempted
			}
		}
	}, func(mem *vfs.Mem, fault string) {
		l, shown, _, err := open(mem)
		if err != nil || !slices.Equal(shown, acknowledged) && !slices.Equal(shown, attempted) {
			t.Fatalf("%s: got %.10q, %v; want %.10q or %.10q", fault, shown, err, acknowledged, attempted)
		}
		must(t, l.Append([]byte("more")))
		if _, got, torn, err := open(mem.PowerCut()); err != nil || torn != 0 || !slices.Equal(got, append(shown, "more")) {
			t.Errorf("%s: after showing %.10q, got %.10q, %d torn, %v", fault, shown, got, torn, err)
		}
	})
}

func TestOnlyTheLastAppendCanBeTakenForTorn(t *testing.T) {
	mem := vfs.NewMem(0)
	l, _, _, err := open(mem)
	must(t, err)
	must(t, l.Rewrite([]byte("snapshot")))
	rewritten := contents(t, mem)
	must(t, l.Append([]byte("first")))
	last := int(l.Size())
	must(t, l.Append([]byte("second"), []byte("third")))
	data := contents(t, mem)

	wantDamage := func(damaged []byte) {
		mem := diskWith(t, damaged)
		if _, _, _, err := open(mem); !isDamage(err) || !slices.Equal(contents(t, mem), damaged) {
			t.Errorf("opening %q: got %v, and it now holds %q", damaged, err, contents(t, mem))
		}
	}
	for i := range rewritten {
		wantDamage(flipped(rewritten, i))
		wantDamage(rewritten[:i])
	}
	for i := range last {
		wantDamage(flipped(data, i))
	}
	for i := last; i < len(data); i++ {
		for _, damaged := range [][]byte{flipped(data, i), data[:i]} {
			mem := diskWith(t, damaged)
			_, got, torn, err := open(mem)
			if err != nil || int(torn) != len(damaged)-last || len(contents(t, mem)) != last ||
				!slices.Equal(got, []string{"snapshot", "first"}) {
				t.Errorf("opening %q: got %q, %d torn, %v", damaged, got, torn, err)
			}
		}
	}
}

func TestALogOutlivesAFullDiskButNotAFailedOne(t *testing.T) {
	mem := vfs.NewMem(0)
	l, _, _, err := open(mem)
	must(t, err)
	mem.SetCapacity(l.Size() + 100)
	for _, write := range []func(...[]byte) error{l.Append, l.Rewrite} {
		if err := write(make([]byte, 200)); !vfs.IsFull(err) {
			t.Fatalf("got %v, want a full disk", err)
		}
		must(t, l.Append([]byte("fits")))
	}

	mem.Intercept(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync {
			mem.Intercept(nil)
			return syscall.EIO
		}
		return nil
	})
	for _, write := range []func(...[]byte) error{l.Append, l.Append, l.Rewrite} {
		if err := write([]byte("lost")); !errors.Is(err, syscall.EIO) {
			t.Errorf("got %v, want the failure of the sync", err)
		}
	}
	must(t, l.Close())
	if _, got, _, err := open(mem); err != nil || !slices.Equal(got, []string{"fits", "fits"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnErrorFromTheReaderEndsTheOpening(t *testing.T) {
	mem := vfs.NewMem(0)
	l, _, _, err := open(mem)
	must(t, err)
	must(t, l.Append([]byte("a")))
	refusal := errors.New("unknown record")
	if _, _, err := format.OpenLog(mem, path, func([]byte) error { return refusal }); !errors.Is(err, refusal) {
		t.Errorf("got %v", err)
	}
}
