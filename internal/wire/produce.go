package wire

import (
	"errors"
	"fmt"

	"github.com/odradek-mq/odradek/internal/ids"
)

// ErrMalformed is the error for a request's body that does not decode.
var ErrMalformed = errors.New("malformed request: it is cut short, or has a false length")

// MaxProducePartitions bounds the partitions in one Produce. An entry takes as
// few as six bytes of a frame, and far more once it is decoded and answered.
const MaxProducePartitions = 1 << 15

const produceFlexibleFrom = 9

// ProduceRequest is a Produce request of version 3 or later, with the
// partitions of all its topics in one list.
type ProduceRequest struct {
	TransactionalID    string
	HasTransactionalID bool // false if it is null
	Acks               int16
	TimeoutMillis      int32
	Partitions         []ProducePartition
}

// ProducePartition is the data for one partition.
type ProducePartition struct {
	Topic   Topic
	Index   int32
	Records []byte
}

// Decode fills p from a request's body, reusing p's list. The list grows by
// entries read and never by a count, which may be false. Trailing bytes are
// ignored, as in Kafka.
func (p *ProduceRequest) Decode(version int16, body []byte) error {
	d := newDecoder(body, version >= produceFlexibleFrom)
	p.TransactionalID, p.HasTransactionalID = d.nullableString()
	p.Acks = d.Int16()
	p.TimeoutMillis = d.Int32()
	p.Partitions = p.Partitions[:0]
	for topics := d.count(); topics > 0 && d.Ok(); topics-- {
		var topic Topic
		if UsesTopicIDs(version) {
			topic.ID = d.Uuid()
		} else {
			topic.Name = d.string()
		}
		for partitions := d.count(); partitions > 0 && d.Ok(); partitions-- {
			if len(p.Partitions) == MaxProducePartitions {
				return fmt.Errorf("more than %d partitions in one request: send smaller requests", MaxProducePartitions)
			}
			p.Partitions = append(p.Partitions, ProducePartition{topic, d.Int32(), d.nullableBytes()})
			d.skipTags()
		}
		d.skipTags()
	}
	d.skipTags()
	if !d.Ok() {
		return ErrMalformed
	}
	return nil
}

// ProduceResponse is a Produce response of version 3 or later.
type ProduceResponse struct {
	Partitions     []ProduceResult // those of one topic should be neighbours
	ThrottleMillis int32
	Endpoints      []Endpoint
}

// ProduceResult is the outcome for one partition.
type ProduceResult struct {
	Topic         Topic
	Index         int32
	ErrorCode     int16
	BaseOffset    ids.Offset
	LogAppendTime int64
	LogStart      ids.Offset
	RecordErrors  []RecordError
	ErrorMessage  *string
	Leader        *Leader
}

// RecordError blames one record of a refused batch.
type RecordError struct {
	Index   int32
	Message *string
}

// AppendProduce adds the frame of a Produce response. It leaves out what the
// version has no room for.
func (r *Replies) AppendProduce(correlationID int32, version int16, resp *ProduceResponse) {
	e := beginFrame(r.Bytes, correlationID, version >= produceFlexibleFrom)
	e.byTopic(version, len(resp.Partitions),
		func(i int) Topic { return resp.Partitions[i].Topic },
		func(i int) { e.produceResult(version, &resp.Partitions[i]) })
	e.int32(resp.ThrottleMillis)
	if version >= 10 {
		e.endpointsField(resp.Endpoints)
	} else {
		e.tagCount(0)
	}
	r.Bytes = e.endFrame(0)
}

func (e *encoder) produceResult(version int16, p *ProduceResult) {
	e.int32(p.Index)
	e.int16(p.ErrorCode)
	e.int64(int64(p.BaseOffset))
	e.int64(p.LogAppendTime)
	if version >= 5 {
		e.int64(int64(p.LogStart))
	}
	if version >= 8 {
		e.length(len(p.RecordErrors))
		for _, fault := range p.RecordErrors {
			e.int32(fault.Index)
			e.nullableString(fault.Message)
			e.tagCount(0)
		}
		e.nullableString(p.ErrorMessage)
	}
	if version >= 10 && p.Leader != nil {
		e.tagCount(1)
		e.leaderField(0, *p.Leader)
	} else {
		e.tagCount(0)
	}
}
