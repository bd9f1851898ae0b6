package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"
)

const (
	// inboxSize is the one buffer that an idle connection holds. Requests that
	// fit are served from it, several to a read, and are outside the budget.
	inboxSize = 4 << 10

	// frameTimeout is how long a half-sent request may go without a byte.
	frameTimeout = 30 * time.Second

	// A large frame's buffer starts within firstBuffer and grows by growthFactor
	// as it fills, so announcing a size costs the broker next to nothing. It starts
	// larger, up to maxPooled, if the client has sent such a frame before.
	firstBuffer  = 64 << 10
	growthFactor = 4

	// While others starve for memory, a frame is checked every paceInterval, and
	// must have filled another 1/paceShare of its buffer since the last check.
	paceInterval = time.Second
	paceShare    = 8
)

var errHalfSent = fmt.Errorf("a request was left half sent for %v", frameTimeout)

// inbox is the receiving side of a connection.
type inbox struct {
	server *Server
	budget *budget
	socket net.Conn
	ctx    context.Context // ends reading; whoever cancels it calls interrupt

	buf        [inboxSize]byte
	start, end int // buf[start:end] is unread

	large   *[]byte // the frame that did not fit in buf, until release
	account account
	largest int // the size of the largest frame so far
}

func (in *inbox) buffered() int     { return in.end - in.start }
func (in *inbox) peek(n int) []byte { return in.buf[in.start : in.start+n : in.start+n] }
func (in *inbox) discard(n int)     { in.start += n }

// interrupt makes a read that is in progress time out.
func interrupt(socket net.Conn) { _ = socket.SetReadDeadline(time.Unix(1, 0)) }

// read waits until the deadline for some bytes. It returns none, and no error,
// if the deadline passes, and errEnded once ctx is done or the client has left.
func (in *inbox) read(ctx context.Context, p []byte, deadline time.Time) (int, error) {
	// In this order, an interrupt either follows the new deadline or is seen.
	if in.socket.SetReadDeadline(deadline) != nil || ctx.Err() != nil {
		return 0, errEnded
	}
	n, err := in.socket.Read(p)
	if n == 0 && (!isTimeout(err) || ctx.Err() != nil) {
		return 0, errEnded
	}
	return n, nil
}

func (in *inbox) compact() {
	in.start, in.end = 0, copy(in.buf[:], in.buf[in.start:in.end])
}

// patience returns how long the client may send nothing, and the error that
// follows. Half a request does not buy an idle connection more time.
func (in *inbox) patience(halfSent bool) (time.Duration, error) {
	idle := in.server.settings.ConnectionsMaxIdle
	if halfSent && (idle <= 0 || idle >= frameTimeout) {
		return frameTimeout, errHalfSent
	}
	return idle, errEnded
}

// fill reads until n bytes, at most inboxSize, are buffered.
func (in *inbox) fill(n int) error {
	in.compact()
	for in.end < n {
		patience, tooLate := in.patience(in.end > 0)
		var deadline time.Time
		if patience > 0 {
			deadline = time.Now().Add(patience)
		}
		got, err := in.read(in.ctx, in.buf[in.end:], deadline)
		if err != nil {
			return err
		}
		if got == 0 {
			return tooLate
		}
		in.end += got
	}
	return nil
}

// hungUp reads ahead until ctx is done or the buffer is full, and reports
// whether it met the end of the stream. Whoever cancels ctx calls interrupt.
func (in *inbox) hungUp(ctx context.Context) bool {
	in.compact()
	for in.end < inboxSize {
		n, err := in.read(ctx, in.buf[in.end:], time.Time{})
		if n == 0 {
			return err != nil && ctx.Err() == nil
		}
		in.end += n
	}
	return false
}

// readLarge reads a frame that does not fit in the inbox, charging the budget
// for it as it arrives, and at last for the overhead of serving it. The caller
// calls release, also after an error.
func (in *inbox) readLarge(size, overhead int) ([]byte, error) {
	var frame []byte
	for len(frame) < size {
		filled := len(frame)
		earned := max(firstBuffer, min(in.largest, maxPooled), growthFactor*filled)
		var err error
		if frame, err = in.grow(frame, stepTowards(size, earned)); err != nil {
			return nil, err
		}
		buffered := copy(frame[filled:], in.buf[in.start:in.end])
		in.discard(buffered)
		if err := in.readFull(frame, filled+buffered); err != nil {
			return nil, err
		}
	}
	in.largest = max(in.largest, size)
	return frame, in.charge(overhead)
}

// stepTowards returns the largest length within limit from which growth lands
// on size. Counting from the end keeps the last and dearest copy small.
func stepTowards(size, limit int) int {
	for size > limit {
		size = (size + growthFactor - 1) / growthFactor
	}
	return size
}

// grow moves frame to a buffer of at least n bytes.
func (in *inbox) grow(frame []byte, n int) ([]byte, error) {
	if err := in.charge(bufferSize(n) - cap(frame)); err != nil {
		return nil, err
	}
	if n <= cap(frame) {
		return frame[:n], nil
	}
	old := in.large
	in.large = in.server.buffers.get(n)
	copy(*in.large, frame)
	if old != nil {
		in.server.buffers.put(old)
	}
	return (*in.large)[:n], nil
}

func (in *inbox) charge(n int) error {
	if in.budget.take(in.ctx, &in.account, n) != nil {
		return errEnded
	}
	return nil
}

// readFull fills frame[filled:], as long as the client keeps pace.
func (in *inbox) readFull(frame []byte, filled int) error {
	var silent time.Duration
	patience, tooLate := in.patience(true)
	for filled < len(frame) {
		before, check := filled, time.Now().Add(paceInterval)
		for n := -1; n != 0 && filled < len(frame); filled += n {
			var err error
			if n, err = in.read(in.ctx, frame[filled:], check); err != nil {
				return err
			}
		}
		if silent += paceInterval; filled > before {
			silent = 0
		}
		switch {
		case filled == len(frame):
		case silent >= patience:
			return tooLate
		case filled-before < len(frame)/paceShare && in.budget.starved():
			return errors.New("a large request arrived too slowly while others waited for its memory; see queued.max.request.bytes")
		}
	}
	return nil
}

// release gives back what readLarge took.
func (in *inbox) release() {
	if in.large != nil {
		in.server.buffers.put(in.large)
		in.large = nil
	}
	in.budget.release(&in.account)
}
