package console

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/internal/tools/admin"
	"github.com/odradek-mq/odradek/internal/tools/records"
)

// How much of a record's key, of its value and of its headers a page gets: in a list, and alone.
const (
	previewBytes = 1 << 10
	shownBytes   = 1 << 20
)

// A reader holds about fetchBytes from each broker, and as much once decompressed, and one more batch.
const (
	fetchBytes    = 512 << 10
	maxBatchBytes = 16 << 20
)

// record is one as a page gets it. Bytes are in base64, or null.
type record struct {
	Partition int32    `json:"partition"`
	Offset    int64    `json:"offset"`
	Timestamp int64    `json:"timestamp"`
	Key       []byte   `json:"key"`
	Value     []byte   `json:"value"`
	Headers   []header `json:"headers"`
	// Bytes is the size of the whole value, and Cut says that some part is not whole here.
	Bytes int  `json:"bytes"`
	Cut   bool `json:"cut"`
}

type header struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

// shown shares no memory with r, which would keep its whole batch alive.
func shown(r *kgo.Record, limit int) record {
	s := record{Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Bytes: len(r.Value), Headers: []header{}}
	clip := func(data []byte) []byte {
		s.Cut = s.Cut || len(data) > limit
		return bytes.Clone(data[:min(len(data), limit)])
	}
	s.Key, s.Value = clip(r.Key), clip(r.Value)
	const overhead = 32 // so that empty headers count too
	for _, h := range r.Headers {
		if limit -= overhead + len(h.Key); limit < 0 {
			s.Cut = true
			break
		}
		s.Headers = append(s.Headers, header{strings.Clone(h.Key), clip(h.Value)})
		limit -= len(h.Value)
	}
	return s
}

// namedRecord reads the one that a request's topic, partition and offset give.
func namedRecord(ctx context.Context, c *admin.Client, r *http.Request) (found *kgo.Record, _ error) {
	partitions, err := partitionsIn(ctx, c, r)
	if err != nil {
		return nil, err
	} else if len(partitions) != 1 {
		return nil, problem{http.StatusBadRequest, "name a partition"}
	}
	offset, err := numberIn(r, "offset", 63)
	if err != nil {
		return nil, err
	}
	err = records.Read(ctx, c, records.Query{Partitions: partitions, From: admin.AtOffset(offset), Count: 1, Budget: 1}, func(some []*kgo.Record) error {
		if len(some) > 0 && some[0].Offset == offset {
			found = some[0]
		}
		return nil
	})
	if err == nil && found == nil {
		err = problem{http.StatusNotFound, fmt.Sprintf("partition %v has no record at offset %d, or no longer", partitions[0].PartitionID, offset)}
	}
	return found, err
}

func wholeRecord(ctx context.Context, c *admin.Client, r *http.Request) (any, error) {
	found, err := namedRecord(ctx, c, r)
	if err != nil {
		return nil, err
	}
	return shown(found, shownBytes), nil
}

// produce takes a record in the JSON of the command line.
func produce(ctx context.Context, c *admin.Client, r *http.Request) (any, error) {
	line, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	given, err := records.FromJSON(line)
	if err != nil {
		return nil, err
	}
	return write(ctx, c, r.FormValue("topic"), given)
}

// resend copies a record's bytes, of which the page may have only a part. In its own topic it keeps its partition.
func resend(ctx context.Context, c *admin.Client, r *http.Request) (any, error) {
	found, err := namedRecord(ctx, c, r)
	if err != nil {
		return nil, err
	}
	again := &kgo.Record{Key: found.Key, Value: found.Value, Headers: found.Headers, Partition: found.Partition}
	if r.FormValue("to") != found.Topic {
		again.Partition = records.AnyPartition
	}
	return write(ctx, c, r.FormValue("to"), again)
}

func write(ctx context.Context, c *admin.Client, topic string, r *kgo.Record) (any, error) {
	w, err := records.NewWriter(ctx, c, topic, kgo.NoCompression())
	if err != nil {
		return nil, err
	}
	w.Write(r, bytes.NewBufferString("the record"))
	if err := w.Close(); err != nil {
		return nil, err
	}
	return shown(r, 0), nil
}
