//go:build overload && linux

package overload

import (
	"crypto/tls"
	encoding "encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// transport says which listener a connection goes to.
type transport bool

const plain, secured transport = false, true

// socketBuffer keeps the kernel from taking in what a client does not read, or the broker has not.
const socketBuffer = 16 << 10

// conn is a client with none of a library's manners.
type conn struct {
	net.Conn
	socket *net.TCPConn
}

func (w *wave) dial(over transport) (*conn, error) {
	addr := w.target.Addr
	if over == secured {
		addr = w.target.Listeners[tlsListener]
	}
	dialer := net.Dialer{Timeout: patience, Control: func(_, _ string, raw syscall.RawConn) (err error) {
		// The window is agreed in the handshake, so this cannot wait until after it.
		return errors.Join(raw.Control(func(fd uintptr) {
			err = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, socketBuffer)
		}), err)
	}}
	socket, err := dialer.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: socket, socket: socket.(*net.TCPConn)}
	w.mu.Lock()
	w.conns = append(w.conns, c)
	w.mu.Unlock()
	if over == plain {
		return c, nil
	}
	config := w.trust.Clone()
	config.ServerName, config.CurvePreferences = "127.0.0.1", []tls.CurveID{tls.X25519}
	client := tls.Client(socket, config)
	c.Conn = client
	return c, errors.Join(c.SetDeadline(time.Now().Add(patience)), client.Handshake())
}

// close resets the connection, so that thousands of them leave no ports waiting.
func (c *conn) close() {
	_ = c.socket.SetLinger(0) // these fail only if it is closed already
	_ = c.socket.Close()
}

func frame(req kmsg.Request) []byte { return frameFrom("overload", req) }

func frameFrom(clientID string, req kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(nil, req, 0)
}

func (c *conn) send(frames []byte) error {
	_ = c.SetDeadline(time.Now().Add(patience)) // if this fails, so does the write
	_, err := c.Write(frames)
	return err
}

// replySize waits for a reply to begin, and leaves the rest of it unread.
func (c *conn) replySize() (int64, error) {
	var size [4]byte
	_ = c.SetDeadline(time.Now().Add(patience)) // if this fails, so does the read
	_, err := io.ReadFull(c, size[:])
	return int64(encoding.BigEndian.Uint32(size[:])), err
}

// skip sends a frame and reads its reply, without keeping it.
func (c *conn) skip(frame []byte) error {
	if err := c.send(frame); err != nil {
		return err
	}
	size, err := c.replySize()
	if err == nil {
		_, err = io.CopyN(io.Discard, c, size)
	}
	return err
}

// ask sends req, and returns its reply.
func ask[R kmsg.Response](c *conn, req kmsg.Request) (R, error) {
	return exchange[R](c, req, frame(req))
}

// exchange is ask for a request that is already framed.
func exchange[R kmsg.Response](c *conn, req kmsg.Request, frame []byte) (none R, err error) {
	if err := c.send(frame); err != nil {
		return none, err
	}
	size, err := c.replySize()
	if err != nil {
		return none, err
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(c, body); err != nil {
		return none, err
	}
	resp, header := req.ResponseKind(), 4
	if resp.IsFlexible() {
		header++
	}
	if err := resp.ReadFrom(body[header:]); err != nil {
		return none, fmt.Errorf("the reply to %s: %w", kmsg.NameForKey(req.Key()), err)
	}
	return resp.(R), nil
}

// unlessClosed excuses an error that says that the broker hung up, which is one way to push
// back. To say nothing for all of the test's patience is not.
func unlessClosed(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	for _, closed := range []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE} {
		if errors.Is(err, closed) {
			return nil
		}
	}
	return err
}
