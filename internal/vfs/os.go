package vfs

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// OS is the operating system's file system.
var OS FS = osFS{}

// OpenFileLimit returns how many descriptors the process may hold.
func OpenFileLimit() int {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		const smallestDefault = 256
		return smallestDefault
	}
	return int(min(limit.Cur, math.MaxInt32))
}

// SameFile reports whether two results of Stat are of one file, under whatever names.
// It is false for those of a Mem, in which a file has one name.
func SameFile(a, b fs.FileInfo) bool { return os.SameFile(a, b) }

// ReadOnlyOS is OS for those who only read, and may have no right to write: files are
// opened accordingly.
var ReadOnlyOS FS = readOnlyFS{}

type readOnlyFS struct{ osFS }

func (readOnlyFS) Open(name string) (File, error) { return openFile(name, unix.O_RDONLY) }

type osFS struct{}

func (osFS) Create(name string) (File, error) {
	return openFile(name, unix.O_RDWR|unix.O_CREAT|unix.O_TRUNC)
}

func (osFS) Open(name string) (File, error) { return openFile(name, unix.O_RDWR) }

func (osFS) Mkdir(name string) error               { return os.Mkdir(name, 0o777) }
func (osFS) Rename(from, to string) error          { return os.Rename(from, to) }
func (osFS) Remove(name string) error              { return os.Remove(name) }
func (osFS) RemoveAll(name string) error           { return os.RemoveAll(name) }
func (osFS) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

func (osFS) List(dir string) ([]string, error) {
	d, err := openDir(dir)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	names, err := d.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	return names, nil
}

func (osFS) SyncDir(dir string) error {
	d, err := openDir(dir)
	if err != nil {
		return err
	}
	defer d.Close()
	return syncDir(d)
}

// Lock uses flock, which belongs to the descriptor and not to the process, so
// two nodes in one process exclude each other too.
func (osFS) Lock(dir string) (io.Closer, error) {
	d, err := openDir(dir)
	if err != nil {
		return nil, err
	}
	err = control(d, func(fd int) error { return unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) })
	if err != nil {
		_ = d.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = ErrLocked
		}
		return nil, &fs.PathError{Op: "lock", Path: dir, Err: err}
	}
	return d, nil
}

func (osFS) Space(dir string) (Space, error) {
	var st unix.Statfs_t
	if err := uninterrupted(func() error { return unix.Statfs(dir, &st) }); err != nil {
		return Space{}, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	block := blockSize(&st)
	return Space{Total: int64(st.Blocks) * block, Usable: int64(st.Bavail) * block}, nil
}

func (osFS) Reserve(name string, size int64) error {
	f, err := open(name, unix.O_RDWR|unix.O_CREAT)
	if err != nil {
		return err
	}
	defer f.Close()
	held, err := osFile{f}.Size()
	if err != nil {
		return err
	}
	if size <= held {
		return f.Truncate(size)
	}
	if err := allocate(f, size); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	// Zeros would take no room on a file system that compresses.
	_, err = io.CopyN(io.NewOffsetWriter(f, held), rand.Reader, size-held)
	return err
}

// open stands in for os.OpenFile, which spends five more system calls on
// finding out that the poller does not take regular files.
func open(name string, flags int) (*os.File, error) {
	var fd int
	err := uninterrupted(func() (err error) {
		fd, err = unix.Open(name, flags|unix.O_CLOEXEC, 0o666)
		return err
	})
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

func openDir(name string) (*os.File, error) { return open(name, unix.O_RDONLY|unix.O_DIRECTORY) }

func openFile(name string, flags int) (File, error) {
	f, err := open(name, flags)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

// control runs call on f's descriptor, which a concurrent Close cannot recycle
// in the meantime.
func control(f *os.File, call func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) {
		err = uninterrupted(func() error { return call(int(fd)) })
	}); closed != nil {
		return fs.ErrClosed
	}
	return err
}

func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// osFile gets Sync and StartWriteback from the file of each operating system.
type osFile struct{ file *os.File }

func (f osFile) ReadAt(p []byte, off int64) (int, error)  { return f.file.ReadAt(p, off) }
func (f osFile) WriteAt(p []byte, off int64) (int, error) { return f.file.WriteAt(p, off) }
func (f osFile) Truncate(size int64) error                { return f.file.Truncate(size) }
func (f osFile) Close() error                             { return f.file.Close() }

func (f osFile) Size() (int64, error) {
	info, err := f.file.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// SendTo leaves whatever sendfile does not send to the copy. An error from
// sendfile does not say which end failed, and the copy's separate read and
// write do; it also serves the file systems that lack sendfile.
func (f osFile) SendTo(w io.Writer, off, n int64) error {
	var sent int64
	if conn, ok := w.(syscall.Conn); ok {
		sent = f.sendfile(conn, off, n)
	}
	if sent == n {
		return nil
	}
	return CopyTo(w, f.file, f.file.Name(), off+sent, n-sent)
}

// maxSendfile keeps one call's length within what every kernel accepts.
const maxSendfile = 1 << 30

// sendfile sends as much of the range as it can, and returns how much that was.
// It waits for the socket in the poller, so the write deadline holds.
func (f osFile) sendfile(conn syscall.Conn, off, n int64) (sent int64) {
	socket, err := conn.SyscallConn()
	if err != nil {
		return 0
	}
	_ = control(f.file, func(src int) error {
		return socket.Write(func(dst uintptr) (done bool) {
			for sent < n {
				// Linux advances the position and Darwin does not.
				position := off + sent
				written, err := unix.Sendfile(int(dst), src, &position, int(min(n-sent, maxSendfile)))
				sent += int64(max(written, 0))
				switch {
				case errors.Is(err, unix.EINTR):
				case errors.Is(err, unix.EAGAIN):
					return false
				case err != nil || written == 0:
					return true
				}
			}
			return true
		})
	})
	return sent
}
