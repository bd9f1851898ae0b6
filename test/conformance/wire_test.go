package conformance

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// header is the start of a frame that is not flexible, with no client id and a size yet to be set.
func header(api kmsg.Key, version int16) []byte {
	b := binary.BigEndian.AppendUint16(make([]byte, 4), uint16(api))
	b = binary.BigEndian.AppendUint16(b, uint16(version))
	return append(b, 0, 0, 0, 1, 0xff, 0xff)
}

// blank is a request of the API that asks for nothing and is answered.
func blank(api kmsg.Key) kmsg.Request {
	switch api {
	case kmsg.Produce:
		return produceRequest()
	case kmsg.Metadata:
		return metadataRequest()
	case kmsg.DescribeACLs:
		return anyACL().describe()
	case kmsg.AddPartitionsToTxn:
		return &kmsg.AddPartitionsToTxnRequest{Transactions: make([]kmsg.AddPartitionsToTxnRequestTransaction, 1)}
	default:
		return api.Request()
	}
}

func TestEveryVersionIsServedWithoutApiVersionsFirst(t *testing.T) {
	c := begin(t)
	for _, api := range servedAPIs() {
		c.run(api.Name(), func(c *client) {
			c.eachVersion(api, func(c *client, v int16) {
				call[kmsg.Response](c, v, blank(api))
				c.expectOpen()
			})
		})
	}
}

func TestVersionsThatAreNotServedCloseTheConnection(t *testing.T) {
	c := begin(t)
	for _, api := range slices.DeleteFunc(servedAPIs(), func(api kmsg.Key) bool { return api == kmsg.ApiVersions }) {
		versions := []int16{newest(api) + 1, math.MaxInt16}
		for v := int16(-1); v < served()[api].oldest; v++ {
			versions = append(versions, v)
		}
		for _, v := range versions {
			c.run(fmt.Sprintf("%s v%d", api.Name(), v), func(c *client) {
				c.write(frame(v, blank(api), 1))
				c.expectClosed()
			})
		}
	}
}

func TestMalformedFramesCloseOnlyTheirConnection(t *testing.T) {
	c := begin(t)
	garbage := make([]byte, 1000)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(garbage)
	framed := func(api kmsg.Key, version int16, body ...byte) []byte {
		return resized(append(header(api, version), body...))
	}
	for name, input := range map[string][]byte{
		"size zero":                 {0, 0, 0, 0},
		"negative size":             {0xff, 0xff, 0xff, 0xff},
		"size of 2 GiB":             {0x7f, 0xff, 0xff, 0xff},
		"size just over the limit":  binary.BigEndian.AppendUint32(nil, 100<<20+1),
		"HTTP":                      []byte("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"),
		"TLS":                       {0x16, 0x03, 0x01, 0x02, 0x00, 0x01, 0x00, 0x01, 0xfc, 0x03, 0x03},
		"garbage":                   resized(garbage),
		"half a header":             resized(header(kmsg.Metadata, 1)[:9]),
		"client id past the end":    resized(append(header(kmsg.Metadata, 1)[:12], 0x7f, 0xff, 'x')),
		"unknown API":               framed(999, 0),
		"negative API":              framed(-1, 0),
		"API of the controllers":    frame(0, kmsg.NewPtrBrokerHeartbeatRequest(), 1),
		"API of ZooKeeper clusters": frame(0, kmsg.NewPtrLeaderAndISRRequest(), 1),
		"false array count":         framed(kmsg.Metadata, 1, 0x7f, 0xff, 0xff, 0xff, 0, 1, 'x'),
		"false compact array count": framed(kmsg.Metadata, 12, 0, 0xff, 0xff, 0xff, 0xff, 0x07, 0, 0, 0),
		"false string length":       framed(kmsg.Metadata, 1, 0, 0, 0, 1, 0x7f, 0xff, 'x'),
		"null for a string":         framed(kmsg.DeleteTopics, 1, 0, 0, 0, 1, 0xff, 0xff, 0, 0, 0, 0),
		"false header tag count":    framed(kmsg.Metadata, 12, 0xff, 0xff, 0xff, 0xff, 0x07),
		"false body tag count":      framed(kmsg.Metadata, 12, 0, 1, 0, 0, 0xff, 0xff, 0xff, 0xff, 0x07),
		"false tag size":            framed(kmsg.Metadata, 12, 0, 1, 0, 0, 1, 9, 0xff, 0xff, 0x03),
		"endless varint":            framed(kmsg.Metadata, 12, 0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff),
		"false Produce topic count": framed(kmsg.Produce, 3, 0xff, 0xff, 0, 1, 0, 0, 0, 0, 0x7f, 0xff, 0xff, 0xff),
		"false Produce records length": framed(kmsg.Produce, 3,
			0xff, 0xff, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 'x', 0, 0, 0, 1, 0, 0, 0, 0, 0x7f, 0xff, 0xff, 0xff),
	} {
		c.run(name, func(c *client) {
			c.write(input)
			c.expectClosed()
		})
		c.expectOpen()
	}
}

func TestRequestsThatLackTheirLastByteCloseTheConnection(t *testing.T) {
	c := begin(t)
	for _, api := range servedAPIs() {
		c.run(api.Name(), func(c *client) {
			c.eachVersion(api, func(c *client, v int16) {
				whole := frame(v, blank(api), 1)
				c.write(resized(whole[:len(whole)-1]))
				c.expectClosed()
			})
		})
	}
}

func TestTrailingBytesAreIgnored(t *testing.T) {
	c := begin(t)
	for _, api := range servedAPIs() {
		c.run(api.Name(), func(c *client) {
			for _, v := range list(served()[api].oldest, newest(api)) {
				c.write(resized(append(c.prepare(v, blank(api)), "trailing"...)))
				receive[kmsg.Response](c)
			}
			c.expectOpen()
		})
	}
}

func TestOnlyProduceMayFillAFrameToTheBrokersLimit(t *testing.T) {
	c := begin(t)
	for api, limit := range map[kmsg.Key]int{kmsg.ApiVersions: 128 << 10, kmsg.Metadata: 4 << 20} {
		c.run(api.Name(), func(c *client) {
			padded := func(size int) []byte {
				request := c.prepare(newest(api), blank(api))
				return resized(append(request, make([]byte, 4+size-len(request))...))
			}
			c.write(padded(limit))
			receive[kmsg.Response](c)
			_, _ = c.conn.Write(padded(limit + 1)) // The broker may close before it has read all.
			differs("frame-limits", c.expectClosed, func() { receive[kmsg.Response](c) })()
		})
	}
	c.write(resized(append(c.prepare(newest(kmsg.Produce), produceRequest()), make([]byte, 8<<20)...)))
	receive[*kmsg.ProduceResponse](c)
}

func TestUnknownTagsAreIgnored(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	req := produceRequest(p.holding(counted(1).bytes()))
	for _, tags := range list(&req.UnknownTags, &req.Topics[0].UnknownTags, &req.Topics[0].Partitions[0].UnknownTags) {
		tags.Set(99, []byte("from the future"))
	}
	request := c.prepare(newest(kmsg.Produce), req)
	headerTags := bytes.Index(request, []byte("conformance")) + len("conformance")
	c.write(resized(slices.Replace(request, headerTags, headerTags+1, 1, 42, 2, 'h', 'i')))
	expect(c, receive[*kmsg.ProduceResponse](c), produceResponse(p, appendedAt(0)))
}

func TestRequestsNeedNoClientID(t *testing.T) {
	c := begin(t)
	c.write(resized(header(kmsg.ApiVersions, 0)))
	equal(c, "correlation id and error", c.readFrame()[:6], []byte{0, 0, 0, 1, 0, 0})
}

func TestRequestsMayArriveByteByByte(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	for _, b := range c.prepare(newest(kmsg.Produce), produceRequest(p.holding(counted(1).bytes()))) {
		c.write([]byte{b})
	}
	expect(c, receive[*kmsg.ProduceResponse](c), produceResponse(p, appendedAt(0)))
}

func TestHalfASentRequestHasNoEffect(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	quitter := c.another()
	whole := frame(newest(kmsg.Produce), produceRequest(p.holding(counted(1).bytes())), 1)
	quitter.write(whole[:len(whole)-1])
	c.expectOpen()
	require(c, "close", quitter.conn.(*net.TCPConn).CloseWrite(), nil)
	quitter.expectClosed()
	equal(c, "end offset", c.endOffset(p), 0)
}

func TestPipelinedRequestsTakeEffectAndAreAnsweredInOrder(t *testing.T) {
	const rounds = 20
	c := begin(t)
	p, idle := c.newPartition(), c.newPartition()
	burst := c.prepare(newest(kmsg.Fetch), waiting(briefly, 1, fetchRequest(idle.at(0))))
	for range rounds {
		for range 3 {
			burst = append(burst, c.prepare(newest(kmsg.Produce), produceRequest(p.holding(counted(1).bytes())))...)
		}
		burst = append(burst, c.prepare(newest(kmsg.ListOffsets), listOffsetsRequest(p.query(latest)))...)
	}
	c.write(burst)

	receive[*kmsg.FetchResponse](c)
	for round := range int64(rounds) {
		for i := range int64(3) {
			expect(c, receive[*kmsg.ProduceResponse](c), produceResponse(p, appendedAt(3*round+i)))
		}
		expect(c, receive[*kmsg.ListOffsetsResponse](c), listOffsetsResponse(p, found(3*round+3, -1)))
	}
}

func TestAClientThatStopsReadingHoldsUpNobodyElse(t *testing.T) {
	const unread = 40 // Responses of a megabyte: more than the sockets' buffers hold.
	c := begin(t)
	p := c.newPartition()
	stored := c.append(p, sized(1_000_000, t0))
	stalled := c.another()
	for range unread {
		stalled.send(newest(kmsg.Fetch), fetchRequest(p.at(0).limit(1_000_000)))
	}
	stored = append(stored, c.append(p, counted(1))...)
	equal(c, "log", c.readAll(p), stored)

	for range unread {
		result := only(c, only(c, receive[*kmsg.FetchResponse](stalled).Topics).Partitions)
		equal(c, "batches", c.decodeBatches(result.RecordBatches), stored[:1])
	}
}
