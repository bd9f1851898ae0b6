// Package send writes frames to a socket, with the records that are spliced into
// them going from their files by sendfile where that pays.
//
// It touches the socket that it is given, and files only through payloads. A
// Sender is used by one goroutine at a time.
package send

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/odradek-mq/odradek/internal/vfs"
	"github.com/odradek-mq/odradek/internal/wire"
)

const (
	// Timeout is how long a client may accept no bytes of a reply.
	Timeout = 30 * time.Second

	// StagingSize is the largest buffer through which payloads are copied, and so
	// all the record data that a client who stops reading keeps in memory. It is
	// also the most that is written under one deadline.
	StagingSize = vfs.LargeBuffer

	// SendfileFrom is the size at which saving a payload's two copies is worth
	// a write of its own.
	SendfileFrom = 32 << 10
)

var (
	// ErrBroken says that the connection was closed, at either end.
	ErrBroken = errors.New("the connection has ended")

	errNotReading = fmt.Errorf("the client has not read its reply for %v", Timeout)
)

// Sender writes to a socket, for as long as the other end keeps reading.
type Sender struct {
	socket net.Conn
	err    error // the socket's first failure
}

// To returns a Sender for socket.
func To(socket net.Conn) Sender { return Sender{socket: socket} }

// Send writes all of replies, and leaves their payloads to the caller to release.
func (s *Sender) Send(replies *wire.Replies) error {
	if len(replies.Splices) == 0 {
		_, err := s.Write(replies.Bytes)
		return err
	}
	staged := staging{to: s}
	defer staged.release()

	next := 0
	for _, splice := range replies.Splices {
		staged.addBytes(replies.Bytes[next:splice.At])
		next = splice.At
		err := staged.addPayload(splice.Payload)
		if s.err != nil {
			return s.err
		}
		if err != nil {
			// The frame's size is already told, so there is no way to go on.
			return fmt.Errorf("cannot read the records of a reply: %w", err)
		}
	}
	staged.addBytes(replies.Bytes[next:])
	staged.flush()
	return s.err
}

// Write implements io.Writer, renewing the deadline as the client reads.
func (s *Sender) Write(p []byte) (int, error) {
	written := 0
	for chunk := range slices.Chunk(p, StagingSize) {
		if s.err != nil {
			break
		}
		s.renewDeadline()
		n, err := s.socket.Write(chunk)
		written += n
		s.note(err)
	}
	return written, s.err
}

// renewDeadline fails only on a closed socket, which the write then reports.
func (s *Sender) renewDeadline() { _ = s.socket.SetWriteDeadline(time.Now().Add(Timeout)) }

func (s *Sender) note(err error) {
	switch {
	case err == nil:
	case errors.Is(err, os.ErrDeadlineExceeded):
		s.err = errNotReading
	default:
		s.err = ErrBroken
	}
}

// SyscallConn implements syscall.Conn, which is how a payload reaches sendfile.
func (s *Sender) SyscallConn() (syscall.RawConn, error) {
	socket, ok := s.socket.(syscall.Conn)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	return rawSender{RawConn: raw, sender: s}, nil
}

// rawSender renews the deadline each time that the socket has room again.
type rawSender struct {
	syscall.RawConn
	sender *Sender
}

func (r rawSender) Write(write func(fd uintptr) bool) error {
	r.sender.renewDeadline()
	err := r.RawConn.Write(func(fd uintptr) bool {
		if write(fd) {
			return true
		}
		r.sender.renewDeadline()
		return false
	})
	r.sender.note(err)
	return err
}

// staging joins headers and small payloads into few writes. A failure to write
// is left in the sender.
type staging struct {
	to       *Sender
	borrowed *vfs.Buffer // nil while a payload sends itself, which may take as long as the client likes
	buf      []byte      // what is staged, at the start of borrowed
}

// room returns the free part of the buffer, which is never empty.
func (s *staging) room() []byte {
	if s.borrowed == nil {
		s.borrowed = vfs.BorrowBuffer()
		s.buf = s.borrowed.Bytes[:0]
	}
	if len(s.buf) == cap(s.buf) {
		s.flush()
	}
	return s.buf[len(s.buf):cap(s.buf)]
}

func (s *staging) release() {
	if s.borrowed != nil {
		s.borrowed.Return()
		s.borrowed, s.buf = nil, nil
	}
}

func (s *staging) flush() {
	_, _ = s.to.Write(s.buf)
	s.buf = s.buf[:0]
}

func (s *staging) addBytes(b []byte) {
	for len(b) > 0 {
		n := copy(s.room(), b)
		s.buf, b = s.buf[:len(s.buf)+n], b[n:]
	}
}

func (s *staging) addPayload(p wire.Payload) error {
	size := p.Len()
	if size >= SendfileFrom {
		s.flush()
		s.release()
		return p.SendTo(s.to)
	}
	if size > len(s.room()) {
		s.flush() // rather than read it in two parts
	}
	for at := 0; at < size; {
		room := s.room()
		n := min(len(room), size-at)
		if got, err := p.ReadAt(room[:n], int64(at)); got < n {
			return err
		}
		s.buf, at = s.buf[:len(s.buf)+n], at+n
	}
	return nil
}
