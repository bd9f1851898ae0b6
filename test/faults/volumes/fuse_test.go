//go:build volumes && linux

package volumes

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// faultyVolume is a FUSE file system that passes requests on to a tmpfs, until it is
// told to fail or hang. The test serves it, and so must not use its files: a process
// that is killed while it waits for itself never ends.
type faultyVolume struct {
	*volume
	fuse.RawFileSystem

	status atomic.Int32
	gate   sync.RWMutex // held while the volume hangs
}

func mountFaulty(t *testing.T, path string) *faultyVolume {
	t.Helper()
	root, err := fs.NewLoopbackRoot(newTmpfs(t))
	must(t, err)
	// A child that inherited the device would keep the file system waiting for a dead test.
	device, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		t.Fatalf("open /dev/fuse: %v", err)
	}
	options := fmt.Sprintf("fd=%d,rootmode=%o,user_id=0,group_id=%d,allow_other", device, unix.S_IFDIR, unix.Getegid())
	v := &faultyVolume{
		volume:        &volume{t: t, path: path, source: "faulty", kind: "fuse", options: options},
		RawFileSystem: fs.NewNodeFS(root, &fs.Options{}),
	}
	v.mount()
	// With passthrough the kernel would read and write the tmpfs without asking.
	server, err := fuse.NewServer(v, fmt.Sprint("/dev/fd/", device), &fuse.MountOptions{DisabledCapabilities: fuse.CAP_PASSTHROUGH})
	must(t, err)
	go server.Serve() // until it is unmounted
	return v
}

// fail has reads, writes and syncs end in an error from now on. Names are still found,
// as they are in the kernel's cache of a disk that has died.
func (v *faultyVolume) fail(errno unix.Errno) { v.status.Store(int32(errno)) }

// hang holds up every read, write, sync and lookup until resume is called or the test ends.
func (v *faultyVolume) hang() (resume func()) {
	v.gate.Lock()
	resume = sync.OnceFunc(v.gate.Unlock)
	v.t.Cleanup(resume)
	return resume
}

func (v *faultyVolume) admit() fuse.Status {
	v.gate.RLock()
	defer v.gate.RUnlock()
	return fuse.Status(v.status.Load())
}

func (v *faultyVolume) Lookup(cancel <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	v.admit()
	return v.RawFileSystem.Lookup(cancel, in, name, out)
}

func (v *faultyVolume) Read(cancel <-chan struct{}, in *fuse.ReadIn, buf []byte) (fuse.ReadResult, fuse.Status) {
	if status := v.admit(); !status.Ok() {
		return nil, status
	}
	return v.RawFileSystem.Read(cancel, in, buf)
}

func (v *faultyVolume) Writev(cancel <-chan struct{}, in *fuse.WriteIn, data [][]byte) (uint32, fuse.Status) {
	if status := v.admit(); !status.Ok() {
		return 0, status
	}
	return v.RawFileSystem.Writev(cancel, in, data)
}

func (v *faultyVolume) Fsync(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	if status := v.admit(); !status.Ok() {
		return status
	}
	return v.RawFileSystem.Fsync(cancel, in)
}
