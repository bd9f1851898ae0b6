package vfs_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/internal/vfs"
)

// fixture is an empty directory, with helpers that take names relative to it and
// fail the test on any error.
type fixture struct {
	vfs.FS
	t    *testing.T
	root string
}

// onBoth runs a test of the contract against each implementation.
func onBoth(t *testing.T, test func(*testing.T, fixture)) {
	t.Run("OS", func(t *testing.T) { test(t, fixture{vfs.OS, t, t.TempDir()}) })
	t.Run("Mem", func(t *testing.T) { test(t, fixture{vfs.NewMem(1), t, "/"}) })
}

func (x fixture) path(name string) string { return filepath.Join(x.root, name) }

func (x fixture) must(err error) {
	x.t.Helper()
	if err != nil {
		x.t.Fatal(err)
	}
}

func (x fixture) create(name, data string) vfs.File {
	x.t.Helper()
	f, err := x.Create(x.path(name))
	x.must(err)
	x.t.Cleanup(func() { _ = f.Close() })
	x.write(f, data, 0)
	return f
}

func (x fixture) write(f vfs.File, data string, off int64) {
	x.t.Helper()
	_, err := f.WriteAt([]byte(data), off)
	x.must(err)
}

func (x fixture) read(name string) string {
	x.t.Helper()
	data, err := vfs.ReadFile(x, x.path(name))
	x.must(err)
	return string(data)
}

func (x fixture) list(dir string) []string {
	x.t.Helper()
	names, err := x.List(x.path(dir))
	x.must(err)
	return names
}

func (x fixture) wantFile(name, want string) {
	x.t.Helper()
	if got := x.read(name); got != want {
		x.t.Fatalf("%s holds %q, want %q", name, got, want)
	}
}

func (x fixture) wantNames(dir string, want ...string) {
	x.t.Helper()
	if got := x.list(dir); !slices.Equal(got, want) {
		x.t.Fatalf("%s lists %q, want %q", dir, got, want)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func noise(n int) string {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func TestWritesOverwriteExtendAndLeaveHolesOfZeros(t *testing.T) {
	onBoth(t, func(t *testing.T, x fixture) {
		f := x.create("f", "hello")
		x.write(f, "p me", 3)
		x.write(f, "!", 9)
		x.write(f, "", 100)
		f.StartWriteback(0, 10)
		x.must(f.Sync())
		x.wantFile("f", "help me\x00\x00!")

		x.must(f.Truncate(2))
		x.must(f.Truncate(4))
		x.wantFile("f", "he\x00\x00")
		if info, err := x.Stat(x.path("f")); err != nil || info.Size() != 4 || info.IsDir() || info.Name() != "f" {
			t.Errorf("Stat = %v, %v", info, err)
		}
	})
}

func TestAReadPastTheEndReturnsWhatIsThereAndEOF(t *testing.T) {
	onBoth(t, func(t *testing.T, x fixture) {
		f := x.create("f", "abcd")
		for off, want := range map[int64]int{0: 3, 1: 3, 2: 2, 4: 0, 9: 0} {
			if n, err := f.ReadAt(make([]byte, 3), off); n != want || errors.Is(err, io.EOF) != (want < 3) {
				t.Errorf("ReadAt(%d) = %d, %v; want %d bytes", off, n, err, want)
			}
		}
	})
}

func TestCreateEmptiesTheFileUnderItsOtherHandles(t *testing.T) {
	onBoth(t, func(t *testing.T, x fixture) {
		first := x.create("f", "a long text")
		x.create("f", "new")
		if size, err := first.Size(); size != 3 || err != nil {
			t.Errorf("Size = %d, %v; want 3", size, err)
		}
	})
}

func TestHandlesOutliveTheirNames(t *testing.T) {
	onBoth(t, func(t *testing.T, x fixture) {
		removed, replaced := x.create("removed", "1"), x.create("replaced", "1")
		moved := x.create("moved", "moved")
		x.must(x.Remove(x.path("removed")))
		x.must(x.Rename(x.path("moved"), x.path("replaced")))
		x.write(moved, "!", 5)
		x.wantNames(".", "replaced")
		x.wantFile("replaced", "moved!")
		for _, f := range []vfs.File{removed, replaced} {
			x.write(f, "2", 1)
			if data, err := vfs.ReadAll(f); string(data) != "12" || err != nil {
				t.Errorf("read %q, %v; want 12", data, err)
			}
		}
	})
}

func TestDirectoriesAreMadeMovedAndRemovedWithTheirContents(t *testing.T) {
	onBoth(t, func(_ *testing.T, x fixture) {
		x.must(vfs.MkdirAll(x, x.path("a/b/c")))
		x.must(vfs.MkdirAll(x, x.path("a/b")))
		x.create("a/b/z", "z")
		x.create("a/b/a", "a")
		x.must(x.Rename(x.path("a/b"), x.path("moved")))
		x.wantNames("a")
		x.wantNames("moved", "a", "c", "z")
		for _, name := range []string{"moved/z", "moved", "missing/too"} {
			x.must(x.RemoveAll(x.path(name)))
		}
		x.wantNames(".", "a")
	})
}

func TestErrorsMatchThoseOfIOFS(t *testing.T) {
	onBoth(t, func(t *testing.T, x fixture) {
		missing, dir, file := x.path("missing"), x.path("dir"), x.path("dir/file")
		x.must(x.Mkdir(dir))
		x.must(x.Mkdir(x.path("other")))
		f := x.create("dir/file", "data")

		for _, err := range []error{
			errorOf(x.Open(missing)), errorOf(x.Create(missing + "/f")), x.Mkdir(missing + "/d"),
			x.Rename(missing, file), x.Rename(file, missing+"/f"), x.Remove(missing), x.SyncDir(missing),
			errorOf(x.List(missing)), errorOf(x.Stat(missing)), errorOf(x.Lock(missing)), errorOf(x.Space(missing)),
		} {
			wantError(t, err, fs.ErrNotExist)
		}
		for _, err := range []error{x.Mkdir(dir), x.Mkdir(file), x.Mkdir(x.root), x.Remove(dir), x.Rename(x.path("other"), dir)} {
			wantError(t, err, fs.ErrExist)
		}
		for i, err := range []error{
			errorOf(x.Open(dir)), errorOf(x.Create(dir)), errorOf(x.List(file)), errorOf(x.Lock(file)), x.SyncDir(file),
			vfs.MkdirAll(x, file), x.Rename(dir, dir+"/inside"), x.Rename(x.path("other"), file),
			errorOf(f.ReadAt(make([]byte, 1), -1)), errorOf(f.WriteAt([]byte{1}, -1)), f.Truncate(-1),
		} {
			if err == nil {
				t.Errorf("misuse %d succeeded", i)
			}
		}

		x.must(f.Close())
		for _, err := range []error{
			errorOf(f.ReadAt(make([]byte, 1), 0)), errorOf(f.WriteAt([]byte{1}, 0)), errorOf(f.Size()),
			f.Truncate(0), f.Sync(), f.SendTo(io.Discard, 0, 1), f.Close(),
		} {
			wantError(t, err, fs.ErrClosed)
		}
	})
}

func TestALockExcludesOthersAndWritesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, x fixture) {
		for range 2 {
			lock, err := x.Lock(x.root)
			x.must(err)
			wantError(t, errorOf(x.Lock(x.root+"/.")), vfs.ErrLocked)
			x.wantNames(".")
			x.must(lock.Close())
		}
	})
}

func TestSpaceIsPlausible(t *testing.T) {
	onBoth(t, func(t *testing.T, x fixture) {
		if s, err := x.Space(x.root); err != nil || s.Usable <= 0 || s.Usable > s.Total {
			t.Errorf("Space = %+v, %v", s, err)
		}
	})
}

// socketPair returns the ends of a TCP connection with small buffers, so that
// a sender soon has to wait.
func socketPair(x fixture) (sender, receiver *net.TCPConn) {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	x.must(err)
	defer l.Close()
	sender, err = net.DialTCP("tcp", nil, l.Addr().(*net.TCPAddr))
	x.must(err)
	receiver, err = l.AcceptTCP()
	x.must(err)
	x.t.Cleanup(func() { _, _ = sender.Close(), receiver.Close() })
	x.must(sender.SetWriteBuffer(128 << 10))
	x.must(receiver.SetReadBuffer(128 << 10))
	return sender, receiver
}

func TestSendToSendsExactlyTheRange(t *testing.T) {
	data := noise(4 << 20)
	want := data[7:len(data)-9] + data[:5]
	onBoth(t, func(t *testing.T, x fixture) {
		f := x.create("f", data)
		send := func(w io.Writer) error {
			return errors.Join(f.SendTo(w, 7, int64(len(data)-16)), f.SendTo(w, 3, 0), f.SendTo(w, 0, 5))
		}

		var buffer bytes.Buffer
		x.must(send(&buffer))
		if buffer.String() != want {
			t.Error("a buffer got other bytes")
		}

		sender, receiver := socketPair(x)
		sent := make(chan error)
		go func() { sent <- errors.Join(send(sender), sender.Close()) }()
		got, err := io.ReadAll(receiver)
		x.must(errors.Join(err, <-sent))
		if string(got) != want {
			t.Error("a socket got other bytes")
		}
	})
}

func TestSendToBlamesTheEndThatFailed(t *testing.T) {
	data := noise(4 << 20)
	onBoth(t, func(t *testing.T, x fixture) {
		f, size := x.create("f", data), int64(len(data))
		check := func(what string, err error, wantFile bool) {
			if _, isFile := errors.AsType[*fs.PathError](err); err == nil || isFile != wantFile {
				t.Errorf("%s: got %T %v", what, err, err)
			}
		}

		sender, _ := socketPair(x)
		check("short file to a socket", f.SendTo(sender, size-10, 11), true)
		check("short file to a buffer", f.SendTo(io.Discard, size-10, 11), true)

		x.must(sender.SetWriteDeadline(time.Now().Add(10 * time.Millisecond)))
		err := f.SendTo(sender, 0, size)
		check("reader that stopped", err, false)
		wantError(t, err, os.ErrDeadlineExceeded)

		sender, receiver := socketPair(x)
		x.must(receiver.Close())
		check("reader that left", f.SendTo(sender, 0, size), false)

		r, w, err := os.Pipe()
		x.must(err)
		defer w.Close()
		x.must(r.Close())
		check("broken pipe", f.SendTo(w, 0, size), false)
	})
}

func TestOpenFileLimitIsPositive(t *testing.T) {
	if limit := vfs.OpenFileLimit(); limit <= 0 {
		t.Errorf("limit is %d", limit)
	}
}

func TestAReserveGrowsAndShrinks(t *testing.T) {
	onBoth(t, func(t *testing.T, x fixture) {
		for _, size := range []int64{100_000, 300_000, 5, 0} {
			x.must(x.Reserve(x.path("reserve"), size))
			if info, err := x.Stat(x.path("reserve")); err != nil || info.Size() != size {
				t.Errorf("Stat = %v, %v; want %d bytes", info, err, size)
			}
		}
	})
}
