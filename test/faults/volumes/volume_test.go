//go:build volumes && linux

package volumes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	volumeBytes = 16 << 20
	blockBytes  = 4 << 10
)

// volume is a small file system, which keeps its contents while it is not mounted.
type volume struct {
	t    *testing.T
	path string

	// The other arguments of mount(2).
	source, kind, options string
	flags                 uintptr
}

// mountTmpfs binds the file system to path, since a tmpfs ends with its last mount.
func mountTmpfs(t *testing.T, path string) *volume {
	t.Helper()
	v := &volume{t: t, path: path, source: newTmpfs(t), flags: unix.MS_BIND}
	v.mount()
	return v
}

// newTmpfs returns the root of an empty tmpfs.
func newTmpfs(t *testing.T) string {
	t.Helper()
	v := &volume{t: t, path: t.TempDir(), source: "tmpfs", kind: "tmpfs", options: fmt.Sprintf("size=%d,mode=755", volumeBytes)}
	v.mount()
	return v.path
}

func (v *volume) mount() {
	v.t.Helper()
	must(v.t, os.MkdirAll(v.path, 0o755))
	if err := unix.Mount(v.source, v.path, v.kind, v.flags, v.options); err != nil {
		v.t.Fatalf("mount %s on %s: %v", v.source, v.path, err)
	}
	v.t.Cleanup(func() { _ = unix.Unmount(v.path, unix.MNT_DETACH) }) // The test may have unmounted it.
}

// unmount waits until no file on the volume is open, as umount(8) needs.
func (v *volume) unmount() {
	v.t.Helper()
	await(v.t, "the release of "+v.path, func() error { return unix.Unmount(v.path, 0) })
}

// vanish takes the volume away from under whoever has its files open.
func (v *volume) vanish() {
	v.t.Helper()
	must(v.t, unix.Unmount(v.path, unix.MNT_DETACH))
}

// remountReadOnly waits until no file is open for writing, or else the kernel refuses.
func (v *volume) remountReadOnly() {
	v.t.Helper()
	await(v.t, "the last writer on "+v.path, func() error { return unix.Mount("", v.path, "", unix.MS_REMOUNT|unix.MS_RDONLY, "") })
}

func (v *volume) remountReadWrite() {
	v.t.Helper()
	must(v.t, unix.Mount("", v.path, "", unix.MS_REMOUNT, ""))
}

// fill gives all the room that is left to a file which is not the broker's.
func (v *volume) fill() {
	v.t.Helper()
	f, err := os.OpenFile(filepath.Join(v.path, "ballast"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	must(v.t, err)
	defer f.Close()
	// A sync can give back room that the file system had set aside for it.
	for appendUntilFull(v.t, f) > 0 {
		must(v.t, f.Sync())
	}
}

func appendUntilFull(t *testing.T, f *os.File) (written int) {
	t.Helper()
	for block := make([]byte, blockBytes); ; {
		n, err := f.Write(block)
		if written += n; errors.Is(err, unix.ENOSPC) {
			return written
		}
		must(t, err)
		if written > volumeBytes {
			t.Fatalf("%s has taken more than a volume holds, so it is on none", f.Name())
		}
	}
}
