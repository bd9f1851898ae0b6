package vfs

import (
	"sync"
	"sync/atomic"
)

// A Buffer is held for as long as a client takes to read it, and thousands of clients may
// stall. So only so many are large. The others cost more system calls, and nobody waits.
const (
	// LargeBuffer is the size of a Buffer while there are few.
	LargeBuffer = 128 << 10
	// SmallBuffer is that of the others, and of a full TLS record.
	SmallBuffer = 16 << 10
	// MaxLargeBuffers is the process's bound, because so is the memory.
	MaxLargeBuffers = 128
)

var (
	largeBuffers = sync.Pool{New: func() any { return &Buffer{make([]byte, LargeBuffer)} }}
	smallBuffers = sync.Pool{New: func() any { return &Buffer{make([]byte, SmallBuffer)} }}
	largeInUse   atomic.Int32
)

// Buffer carries a file's bytes to a socket.
type Buffer struct{ Bytes []byte }

// BorrowBuffer returns a Buffer, which may hold old data.
func BorrowBuffer() *Buffer {
	if largeInUse.Add(1) <= MaxLargeBuffers {
		return largeBuffers.Get().(*Buffer)
	}
	largeInUse.Add(-1)
	return smallBuffers.Get().(*Buffer)
}

// Return ends the use of b.
func (b *Buffer) Return() {
	if len(b.Bytes) == SmallBuffer {
		smallBuffers.Put(b)
		return
	}
	largeBuffers.Put(b)
	largeInUse.Add(-1)
}
