//go:build overload && linux

package overload

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// crowd is how many connections a broker must bear.
const crowd = 5000

var connectionLoads = []load{
	{name: "connections", run: func(w *wave) { activeThenIdle(w, plain) }},
	{name: "tls-connections", run: func(w *wave) { activeThenIdle(w, secured) }},
}

var readerLoads = []load{
	{name: "stalled-fetches", run: func(w *wave) { stallFetches(w, plain, 2, fullBatch) }},
	{name: "stalled-small-fetches", run: func(w *wave) { stallFetches(w, plain, 32, 16<<10) }, short: 1},
	{name: "stalled-tls-fetches", run: func(w *wave) { stallFetches(w, secured, 2, fullBatch) }},
	{name: "stalled-metadata", run: stallMetadata},
	{name: "stalled-descriptions", run: stallDescriptions},
	{name: "pipelines", run: func(w *wave) { pipelineWithoutReading(w, plain) }},
	{name: "tls-pipelines", run: func(w *wave) { pipelineWithoutReading(w, secured) }},
}

// activeThenIdle has every connection write and read, fall silent, and be served again.
func activeThenIdle(w *wave, over transport) {
	busy, quiet := w.topic(1), w.topic(8)
	conns := w.connect(w.scaled(crowd), over)
	write, poll := produceTo(busy, 1, plainBatch(8<<10)), fetchFrom(quiet, 8)
	poll.MaxWaitMillis = 500
	w.together(conns, func(c *conn) error {
		return errors.Join(c.skip(frame(metadataOf(busy))), c.produce(write), c.skip(frame(poll)))
	})

	w.stillServes()
	if open := w.measure(w.target)[files]; open < int64(len(conns)) {
		w.Fatalf("the broker has %d files open, too few for %d idle connections", open, len(conns))
	}
	w.together(conns, func(c *conn) error { return c.skip(frame(metadataOf(busy))) })
}

// stall has each connection ask, and then read no more than the reply's size, which must be at least atLeast.
func (w *wave) stall(conns []*conn, frames []byte, atLeast int) {
	w.Helper()
	w.together(conns, func(c *conn) error {
		if err := c.send(frames); err != nil {
			return err
		}
		size, err := c.replySize()
		if err == nil && size < int64(atLeast/w.dilution) {
			return fmt.Errorf("a reply of %d bytes is too small to stall", size)
		}
		return unlessClosed(err)
	})
	w.stillServes()
}

// stallFetches has a crowd stop reading records, while a few who read slowly get all of theirs.
func stallFetches(w *wave, over transport, partitions, size int) {
	topic, records := w.topic(partitions), plainBatch(size)
	slow := w.connect(w.scaled(20), over)
	w.must(slow[0].produce(produceTo(topic, partitions, records)))
	req := fetchFrom(topic, partitions)
	w.stall(w.connect(w.scaled(crowd)-len(slow), over), frame(req), partitions*size)

	w.together(slow, func(c *conn) error {
		resp, err := ask[*kmsg.FetchResponse](&conn{Conn: dawdler{c}}, req)
		if err != nil {
			return err
		}
		const assigned = 16 // bytes of a batch's header that the broker fills in
		for _, p := range resp.Topics[0].Partitions {
			if len(p.RecordBatches) != len(records) || !bytes.Equal(p.RecordBatches[assigned:], records[assigned:]) {
				return fmt.Errorf("a slow reader of partition %d got error %d and %d bytes that are not what was written", p.Partition, p.ErrorCode, len(p.RecordBatches))
			}
		}
		return nil
	})
}

// dawdler reads a little at a time.
type dawdler struct{ *conn }

func (d dawdler) Read(p []byte) (int, error) {
	time.Sleep(5 * time.Millisecond)
	return d.conn.Read(p[:min(len(p), socketBuffer)])
}

func stallMetadata(w *wave) {
	for range 2 {
		w.topic(w.scaled(10_000))
	}
	w.stall(w.connect(w.scaled(600), plain), frame(metadataOf()), 400<<10)
}

// stallDescriptions asks for megabytes in a request so small that it needs no share of any budget.
func stallDescriptions(w *wave) {
	topics := w.manyTopics(w.scaled(400), 1, nil)
	w.stall(w.connect(w.scaled(300), plain), frame(settingsOf(topics)), 1<<20)
}

// pipelineWithoutReading piles up replies of which none is large.
func pipelineWithoutReading(w *wave, over transport) {
	request := frame(metadataOf(w.topic(w.scaled(1000))))
	w.stall(w.connect(w.scaled(crowd), over), bytes.Repeat(request, 8), 20<<10)

	// The broker has to stop reading from a client that never stops writing.
	const endless = 256 << 20
	requests := bytes.Repeat(request, 1000)
	w.together(w.connect(w.scaled(4), over), func(c *conn) error {
		for sent := 0; sent < endless; sent += len(requests) {
			_ = c.SetWriteDeadline(time.Now().Add(time.Second)) // if this fails, so does the write
			if _, err := c.Write(requests); errors.Is(err, os.ErrDeadlineExceeded) {
				return nil
			} else if err != nil {
				return unlessClosed(err)
			}
		}
		return fmt.Errorf("the broker took %d bytes of requests from a client that read no reply", endless)
	})
}
