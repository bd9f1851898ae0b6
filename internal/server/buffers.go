package server

import (
	"math/bits"
	"sync"
)

// Pooled buffers come in the powers of two from minPooled to maxPooled. Larger
// ones are rare, and are left to the garbage collector.
const (
	minPooledLog2 = 13
	maxPooledLog2 = 23
	minPooled     = 1 << minPooledLog2
	maxPooled     = 1 << maxPooledLog2
)

// buffers recycles byte buffers. The zero value is ready.
type buffers struct {
	pools [maxPooledLog2 - minPooledLog2 + 1]sync.Pool // of *[]byte
}

// sizeClass returns the index of the pool for n bytes, at most maxPooled.
func sizeClass(n int) int { return bits.Len(uint(max(n, minPooled)-1)) - minPooledLog2 }

// bufferSize returns the length of the buffer that get returns for n bytes.
func bufferSize(n int) int {
	if n > maxPooled {
		return n
	}
	return minPooled << sizeClass(n)
}

// get returns a buffer of at least n bytes, which may hold old data.
func (b *buffers) get(n int) *[]byte {
	if n <= maxPooled {
		if buf, ok := b.pools[sizeClass(n)].Get().(*[]byte); ok {
			return buf
		}
	}
	return new(make([]byte, bufferSize(n)))
}

func (b *buffers) put(buf *[]byte) {
	if len(*buf) <= maxPooled {
		b.pools[sizeClass(len(*buf))].Put(buf)
	}
}
