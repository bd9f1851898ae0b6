// Bare is the benchmark's measure of what a machine allows: a loop that only reads a
// request, checks and unpacks its batches, writes them to files one by one, and replies.
// It checks and encodes with Odradek's own packages, so it shows what the broker adds to
// those, and not whether they could be faster.
//
// It is no broker. It tracks no producer, syncs nothing, forgets everything when it
// ends, and answers only the requests that the benchmark's own client sends, at their
// versions. Each connection has one goroutine, and each partition a lock.
//
//	bare server.properties
package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"regexp"
	"slices"

	"github.com/magiconair/properties"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/wire"
	"github.com/odradek-mq/odradek/internal/wire/send"
)

const maxFrame = 100 << 20

func main() {
	settings := properties.MustLoadFile(os.Args[1], properties.UTF8)
	s, err := newStore(settings.MustGetString("log.dirs"))
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", regexp.MustCompile(`[\d.]+:\d+`).FindString(settings.MustGetString("listeners")))
	for err == nil {
		var socket net.Conn
		if socket, err = listener.Accept(); err == nil {
			c := &conn{store: s, in: bufio.NewReader(socket), out: send.To(socket)}
			go func() {
				defer socket.Close()
				log.Print(c.serve())
			}()
		}
	}
	log.Fatal(err)
}

// conn keeps its buffers from one request to the next.
type conn struct {
	store *store
	in    *bufio.Reader
	out   send.Sender

	frame    []byte
	replies  wire.Replies
	request  wire.ProduceRequest
	response wire.ProduceResponse
}

// serve sends its replies whenever no further request is at hand.
func (c *conn) serve() (err error) {
	for err == nil {
		if err = c.read(); err == nil {
			err = c.answer()
		}
		if err == nil && c.in.Buffered() == 0 {
			err = c.out.Send(&c.replies)
			c.replies.Reset()
		}
	}
	return err
}

func (c *conn) read() error {
	prefix, err := c.in.Peek(wire.SizeLen)
	if err != nil {
		return err
	}
	size, err := wire.FrameSize(prefix, maxFrame)
	if err != nil {
		return err
	}
	c.frame = slices.Grow(c.frame[:0], wire.SizeLen+size)[:wire.SizeLen+size]
	_, err = io.ReadFull(c.in, c.frame)
	return err
}

func (c *conn) answer() error {
	frame := c.frame[wire.SizeLen:]
	header, body, err := wire.SplitRequest(frame, true)
	if err != nil {
		return err
	}
	if kmsg.Key(header.Key) == kmsg.Produce {
		return c.produce(header, body)
	}
	req := kmsg.RequestForKey(header.Key)
	if req == nil {
		return fmt.Errorf("API %d is unknown", header.Key)
	}
	req.SetVersion(header.Version)
	if err := req.ReadFrom(body); err != nil {
		return err
	}
	var resp kmsg.Response
	switch req := req.(type) {
	case *kmsg.FetchRequest:
		c.fetch(header, req)
		return nil
	case *kmsg.OffsetCommitRequest:
		resp, err = c.store.commit(req, frame)
	default:
		resp, err = c.store.arrange(req)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("cannot answer %s", kmsg.NameForKey(header.Key)), err)
	}
	resp.SetVersion(header.Version)
	reply, err := wire.Frame(header.CorrelationID, resp)
	c.replies.Bytes = append(c.replies.Bytes, reply...)
	return err
}
