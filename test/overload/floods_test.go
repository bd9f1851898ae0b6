//go:build overload && linux

package overload

import (
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
)

var floodLoads = []load{
	{name: "large-produces", run: floodProduces, short: 1},
	{name: "compressed-produces", run: floodCompressed},
	{name: "large-lists", run: floodLists},
	{name: "wide-polls", run: floodPolls},
	{name: "half-sent", run: floodHalfSent},
	{name: "all-floods", run: floodWithEverything},
}

// flood is one request, and how many connections send it at once.
type flood struct {
	conns int
	send  func(*conn) error
}

func (w *wave) flood(floods ...flood) {
	w.Helper()
	var sends []func(*conn) error
	for _, f := range floods {
		for range w.scaled(f.conns) {
			sends = append(sends, f.send)
		}
	}
	conns := w.connect(len(sends), plain)
	w.each(len(conns), len(conns), func(i int) error { return sends[i](conns[i]) })
}

// producing stores a batch in so many partitions. On a starved machine the broker may take
// a sender for one that has stalled, so a connection may be closed, as long as not all are.
func (w *wave) producing(conns, partitions int, records []byte) flood {
	partitions = w.scaled(partitions)
	req := produceTo(w.topic(partitions), partitions, records)
	framed := frame(req)
	var closed atomic.Int64
	return flood{conns, func(c *conn) error {
		err := c.produceFramed(req, framed)
		if err != nil && unlessClosed(err) == nil && closed.Add(1) < int64(w.scaled(conns)) {
			return nil
		}
		return err
	}}
}

// zeros returns a small batch that unpacks to size bytes.
func (w *wave) zeros(codec batch.Codec, size int) []byte {
	return batchOf(batch.Anonymous(codec), make([]byte, w.scaled(size)))
}

// listing sends a request whose reply is of no interest, and may be too large to be kept for it.
func listing(conns int, req kmsg.Request) flood {
	framed := frame(req)
	return flood{conns, func(c *conn) error { return unlessClosed(c.skip(framed)) }}
}

// floodProduces sends twice the cap, in requests of up to the largest size that a broker takes.
func floodProduces(w *wave) {
	records := plainBatch(fullBatch)
	w.flood(w.producing(400, 1, records), w.producing(40, 8, records), w.producing(3, 100, records))
}

func floodCompressed(w *wave) {
	w.flood(
		w.producing(200, 1, w.zeros(batch.LZ4, fullBatch)),
		w.producing(50, 1, w.zeros(batch.Snappy, 7<<20)),
		w.producing(10, 1, w.zeros(batch.Gzip, 30<<20)),
		w.producing(6, 1, w.zeros(batch.Zstd, 99<<20)),
	)

	// One request that would unpack to gigabytes gets some way, and is told to send the rest again.
	const partitions = 128
	req := produceTo(w.topic(partitions), partitions, w.zeros(batch.Zstd, 30<<20))
	w.flood(flood{2, func(c *conn) error {
		resp, err := ask[*kmsg.ProduceResponse](c, req)
		if err != nil {
			return err
		}
		codes := map[int16]int{}
		for _, p := range resp.Topics[0].Partitions {
			codes[p.ErrorCode]++
		}
		if stored := codes[0]; stored == 0 || stored+codes[kerr.RequestTimedOut.Code] != partitions || (stored-1)*w.scaled(30<<20) > 256<<20 {
			return fmt.Errorf("the batches of a request that unpacks to too much got these codes: %v", codes)
		}
		return nil
	}})
}

// lists returns requests that each name tens of thousands of things.
func (w *wave) lists(conns int) []flood {
	names := make([]string, w.scaled(50_000))
	for i := range names {
		names[i] = fmt.Sprintf("something-that-does-not-exist-%d", i)
	}
	return []flood{
		listing(conns, metadataOf(names...)),
		listing(conns, settingsOf(names)),
		listing(conns, fetchFrom(w.topic(1), w.scaled(100_000))),
		listing(conns, &kmsg.DescribeGroupsRequest{Version: 5, Groups: names}),
	}
}

func floodLists(w *wave) { w.flood(w.lists(15)...) }

// polling waits for records in thousands of partitions, which takes memory for as long as it lasts.
func (w *wave) polling(conns int) flood {
	partitions := w.scaled(5000)
	req := fetchFrom(w.topic(partitions), partitions)
	req.MaxWaitMillis = int32(w.scaled(5000))
	return listing(conns, req)
}

func floodPolls(w *wave) { w.flood(w.polling(300)) }

// floodHalfSent leaves more than the cap announced and unfinished. A large request must still get through.
func floodHalfSent(w *wave) {
	topic, records := w.topic(100), plainBatch(fullBatch)
	half := func(conns, partitions, sent int) flood {
		framed := frame(produceTo(topic, w.scaled(partitions), records))
		return flood{conns, func(c *conn) error { return unlessClosed(c.send(framed[:w.scaled(sent)])) }}
	}
	w.flood(half(2000, 100, 1000), half(100, 1, fullBatch/2), half(3, 100, 50*fullBatch))
	w.flood(flood{1, func(c *conn) error { return c.produce(produceTo(topic, 1, records)) }})
}

// floodWithEverything fills every budget at once.
func floodWithEverything(w *wave) {
	records := plainBatch(fullBatch)
	topics := w.manyTopics(w.scaled(400), 1, nil)
	w.stall(w.connect(w.scaled(100), plain), frame(settingsOf(topics)), 1<<20)
	w.flood(append(w.lists(3),
		w.polling(100),
		w.producing(200, 1, records),
		w.producing(2, 100, records),
		w.producing(20, 1, w.zeros(batch.Snappy, 7<<20)),
		w.producing(4, 1, w.zeros(batch.Zstd, 99<<20)),
	)...)
}
