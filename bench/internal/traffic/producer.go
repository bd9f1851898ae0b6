package traffic

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
)

// MaxInFlight is the most requests that an idempotent producer may have unanswered.
const MaxInFlight = 5

const (
	produceVersion = 13
	acksAll        = -1

	// Places in a batch's header.
	checksumAt     = 17
	checksummedAt  = 21
	baseSequenceAt = 53
)

// Producer is an idempotent producer at acks=all. Each of its requests holds
// one batch for each partition of its topic.
type Producer struct {
	conn    *Conn
	topic   Topic
	records int32 // in each batch

	frame      []byte
	batches    [][]byte // the parts of frame that are batches
	castagnoli *crc32.Table
	sequence   int32 // the base sequence of the next request

	reply    kmsg.ProduceResponse
	answered int64
	// ends holds, by partition, the offset after the last acknowledged batch.
	// A batch that is acknowledged below it was taken for a duplicate.
	ends map[int32]int64
}

// NewProducer builds the one request that the producer will send over and over.
// Producers may share a Conn as long as they use only Exchange.
func NewProducer(conn *Conn, id ids.ProducerID, topic Topic, shape Shape) *Producer {
	p := &Producer{
		conn:       conn,
		topic:      topic,
		records:    int32(shape.Records),
		castagnoli: crc32.MakeTable(crc32.Castagnoli),
		reply:      kmsg.ProduceResponse{Version: produceVersion},
		ends:       make(map[int32]int64, len(topic.Partitions)),
	}
	now := time.Now().UnixMilli()
	data := kmsg.ProduceRequestTopic{TopicID: topic.ID}
	for _, index := range topic.Partitions {
		p.ends[index] = 0
		data.Partitions = append(data.Partitions, kmsg.ProduceRequestTopicPartition{
			Partition: index, Records: shape.build(id, uint64(index), now),
		})
	}
	p.frame = encode(&kmsg.ProduceRequest{
		Version: produceVersion, Acks: acksAll, TimeoutMillis: brokerTimeoutMillis,
		Topics: []kmsg.ProduceRequestTopic{data},
	})
	rest := p.frame
	for _, partition := range data.Partitions {
		before, after, _ := bytes.Cut(rest, partition.Records)
		p.batches = append(p.batches, rest[len(before):len(rest)-len(after)])
		rest = after
	}
	return p
}

// Exchange sends a request and waits for its reply. After an error, the next
// call sends the same batches again, as a real client's retry would.
func (p *Producer) Exchange() error {
	if err := p.conn.send(p.stamped()); err != nil {
		return err
	}
	if err := p.receive(); err != nil {
		return err
	}
	p.sequence = batch.AddSequence(p.sequence, p.records)
	return nil
}

// Send sends a request once fewer than window are unanswered. Any error is final.
func (p *Producer) Send(window int) error {
	if err := p.receiveDownTo(window - 1); err != nil {
		return err
	}
	frame := p.stamped()
	p.sequence = batch.AddSequence(p.sequence, p.records)
	return p.conn.send(frame)
}

// Drain waits for the replies to everything that Send has sent.
func (p *Producer) Drain() error { return p.receiveDownTo(0) }

// Requests returns how many requests have been acknowledged.
func (p *Producer) Requests() int64 { return p.answered }

// Records returns how many records have been acknowledged.
func (p *Producer) Records() int64 { return p.answered * int64(p.records) * int64(len(p.batches)) }

func (p *Producer) stamped() []byte {
	for _, b := range p.batches {
		binary.BigEndian.PutUint32(b[baseSequenceAt:], uint32(p.sequence))
		binary.BigEndian.PutUint32(b[checksumAt:], crc32.Checksum(b[checksummedAt:], p.castagnoli))
	}
	return p.frame
}

func (p *Producer) receiveDownTo(inFlight int) error {
	for p.conn.inFlight() > inFlight {
		if err := p.receive(); err != nil {
			return err
		}
	}
	return nil
}

func (p *Producer) receive() error {
	if err := p.conn.receive(&p.reply); err != nil {
		return err
	}
	if err := p.accept(&p.reply); err != nil {
		return fmt.Errorf("produce to %s: %w", p.topic.Name, err)
	}
	return nil
}

// accept counts a reply if it says that every batch was newly written.
func (p *Producer) accept(reply *kmsg.ProduceResponse) error {
	if len(reply.Topics) != 1 || len(reply.Topics[0].Partitions) != len(p.batches) {
		return fmt.Errorf("the reply does not list the %d partitions of the request", len(p.batches))
	}
	results := reply.Topics[0].Partitions
	for i := range results {
		if code := results[i].ErrorCode; code != 0 {
			return fmt.Errorf("partition %d: %w", results[i].Partition, kerr.ErrorForCode(code))
		}
	}
	for i := range results {
		r := &results[i]
		if end, asked := p.ends[r.Partition]; !asked || r.BaseOffset < end {
			return fmt.Errorf("partition %d: offset %d is not that of a new batch", r.Partition, r.BaseOffset)
		}
		p.ends[r.Partition] = r.BaseOffset + int64(p.records)
	}
	p.answered++
	return nil
}
