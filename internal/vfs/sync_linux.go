package vfs

import (
	"syscall"
	_ "unsafe" // for go:linkname
)

// The runtime keeps these two for programs outside it: see go.dev/issue/67401.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// awaitDisk makes a system call on a descriptor that is sure to wait for the disk.
//
// Go takes any call for a short one, and lets no other goroutine use its core until
// the monitor thread has seen it last for two of its turns. A few syncs at once then
// hold up every request on a small machine, and cannot overlap as far as the disk allows.
// This gives the core up first. Nothing may grow the stack until exitsyscall.
//
//go:nosplit
//go:norace
func awaitDisk(call uintptr, fd int) syscall.Errno {
	entersyscallblock()
	_, _, errno := syscall.RawSyscall6(call, uintptr(fd), 0, 0, 0, 0, 0)
	exitsyscall()
	return errno
}

// syncing returns a sync of the given kind, for control.
func syncing(call uintptr) func(fd int) error {
	return func(fd int) error {
		if errno := awaitDisk(call, fd); errno != 0 {
			return errno
		}
		return nil
	}
}
