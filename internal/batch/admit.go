package batch

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

// Rules are the settings of a topic that bear on the batches it takes.
type Rules struct {
	// MaxBytes limits a batch both as it is sent and as it is stored.
	MaxBytes int
	// MaxRecordBytes, unless 0, limits each record of a compressed batch once it
	// is decompressed.
	MaxRecordBytes int
	// Compacted demands a key of every record.
	Compacted bool
	// LogAppendTime replaces the producer's timestamps with the broker's.
	LogAppendTime bool
	// How many milliseconds a producer's timestamp may lie before and after now.
	TimestampBeforeMax, TimestampAfterMax int64
	// Recompress stores every batch with Codec, and not with its producer's.
	Recompress bool
	Codec      Codec
	// The levels to recompress at, on the scales of Kafka's settings.
	GzipLevel, LZ4Level, ZstdLevel int
}

// Admit judges the records that a client sent to one partition, and returns the
// batch to append once it has its base offset and leader epoch. That batch is
// records itself, corrected in place, unless its records had to be rewritten.
//
// Errors are for the client, and have the code that Kafka gives, from the same
// order of checks. That is why some are UNKNOWN_SERVER_ERROR although the client
// is at fault: clients retry the better-named CORRUPT_MESSAGE without end. Faults
// in single records come as a *RecordErrors.
func Admit(records []byte, rules *Rules, nowMs int64, allowance *Allowance) (Batch, error) {
	b, err := only(records)
	if err != nil {
		return nil, err
	}
	if err := checkEnvelope(b, rules); err != nil {
		return nil, err
	}
	if err := checkClientHeader(b); err != nil {
		return nil, err
	}
	body, s, err := b.unpack(rules.maxRecord(b), allowance)
	if err != nil {
		return nil, unreadable(b, err)
	}
	defer s.release()
	found, err := inspect(b, body, rules, nowMs)
	if err != nil {
		return nil, err
	}

	switch {
	case rules.Recompress && rules.Codec != b.Codec():
		if err = checkConvertible(b, found); err == nil {
			b, err = rewrite(b, body, found, rules.Codec, rules)
		}
	case found.misnumbered && b.Codec() == None:
		// Kafka stores these as they come, and its consumers then skip records.
		b, err = rewrite(b, body, found, None, rules)
	case found.misnumbered:
		err = reject.With(kerr.UnknownServerError, "the records of a compressed batch must be numbered 0, 1, 2 and so on")
	}
	if err != nil {
		return nil, err
	}

	if rules.LogAppendTime {
		b.stamp(logAppendTimeFlag, nowMs)
	} else {
		b.stamp(0, found.maxTimestamp)
	}
	return b, nil
}

// checkEnvelope makes sure that b has a whole header and arrived unharmed.
func checkEnvelope(b Batch, rules *Rules) error {
	switch {
	case b.BaseOffset() != 0:
		return reject.With(kerr.InvalidRecord, "a produced batch must have base offset 0, not %d", b.BaseOffset())
	case len(b) > rules.MaxBytes:
		return reject.With(kerr.MessageTooLarge,
			"the batch has %d bytes, and the topic's max.message.bytes is %d", len(b), rules.MaxBytes)
	case len(b) < HeaderSize:
		return reject.With(kerr.CorruptMessage, "the batch has %d bytes, too few for its header", len(b))
	case b.storedChecksum() != b.checksum():
		return reject.With(kerr.CorruptMessage, "the batch does not match its checksum %08x", b.storedChecksum())
	}
	return nil
}

func checkClientHeader(b Batch) error {
	switch {
	case b.Codec() > Zstd:
		return reject.With(kerr.UnknownServerError, "the batch names the unknown compression codec %d", b.Codec())
	case b.Count() <= 0:
		return reject.With(kerr.InvalidRecord, "the batch states %d records, and needs at least one", b.Count())
	case b.lastOffsetDelta() != b.Count()-1:
		return reject.With(kerr.InvalidRecord,
			"the batch states %d records but a last offset delta of %d", b.Count(), b.lastOffsetDelta())
	case b.Control():
		return reject.With(kerr.InvalidRecord, "only brokers may write control batches")
	case b.HasProducer() && b.BaseSequence() < 0:
		return reject.With(kerr.InvalidRecord,
			"the batch of producer %d has the negative sequence %d", b.ProducerID(), b.BaseSequence())
	}
	return nil
}

// checkConvertible refuses what Kafka stores as it comes, but will not write
// itself when it changes a batch's codec.
func checkConvertible(b Batch, found findings) error {
	var fault string
	switch anonymous := b.ProducerID() == ids.NoProducerID; {
	case found.minTimestamp < ids.NoTimestamp:
		fault = "a negative timestamp"
	case anonymous && b.Transactional():
		fault = "a transaction but no producer id"
	case !anonymous && (b.ProducerEpoch() == ids.NoProducerEpoch || b.BaseSequence() < 0):
		fault = "a producer id but no epoch or no sequence"
	default:
		return nil
	}
	return reject.With(kerr.UnknownServerError, "a batch with %s cannot take the topic's compression.type", fault)
}

// unreadable turns a failure to unpack or parse b's records into the client's error.
func unreadable(b Batch, err error) error {
	code := kerr.InvalidRecord
	_, undecodable := errors.AsType[*codecError](err)
	switch {
	case errors.Is(err, errAllowanceSpent), errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, errUnpacksTooLarge):
		code = kerr.MessageTooLarge
	case undecodable, errors.Is(err, errLengthVarint) && b.Codec() == None:
		code = kerr.UnknownServerError
	}
	return reject.With(code, "the batch of %d records cannot be read: %v", b.Count(), err)
}

// stamp sets b's timestamp type, which is 0 or logAppendTimeFlag, and its maximum
// timestamp. Most producers have both right, which saves a second checksum.
func (b Batch) stamp(timestampType byte, maxTimestamp int64) {
	if b.attributes()&logAppendTimeFlag == timestampType && b.MaxTimestamp() == maxTimestamp {
		return
	}
	b.setAttributes(b.attributes()&(codecMask|transactionalFlag|controlFlag|deleteHorizonFlag) | timestampType)
	b.putInt64(maxTimestampAt, maxTimestamp)
	b.seal()
}

// rewrite returns a copy of b that holds body, its records, numbered in order
// and compressed with codec.
func rewrite(b Batch, body []byte, found findings, codec Codec, rules *Rules) (Batch, error) {
	baseTimestamp := b.baseTimestamp()
	if b.LogAppendTime() {
		// The copy loses the flag, so the records must say what it said.
		baseTimestamp = b.MaxTimestamp()
	}
	if found.misnumbered || b.LogAppendTime() {
		body = renumber(b, body, baseTimestamp)
	}
	// The header's capacity is cut so that appending to it cannot reach the body.
	out, fits := compress(b[:HeaderSize:HeaderSize], body, codec, rules.level(codec), rules.MaxBytes)
	if !fits {
		return nil, reject.With(kerr.MessageTooLarge,
			"stored with compression %v, the batch exceeds the topic's max.message.bytes of %d", codec, rules.MaxBytes)
	}
	c := Batch(out)
	c.setAttributes(b.attributes()&transactionalFlag | byte(codec))
	c.putInt64(baseTimestampAt, baseTimestamp)
	c.seal()
	return c, nil
}

// renumber returns body, which inspect has passed, with offsets that count from
// 0 and timestamps that count from baseTimestamp. The caller holds body's scratch
// meanwhile, which bounds how many copies of unpacked records there are.
func renumber(b Batch, body []byte, baseTimestamp int64) []byte {
	out := make([]byte, 0, len(body))
	var index int32
	err := b.walk(body, func(r rawRecord) bool {
		out = appendRecord(out, b.timestamp(&r)-baseTimestamp, index, body[r.fieldsAt:r.end])
		index++
		return true
	})
	if err != nil {
		panic("batch: records that were inspected do not parse: " + err.Error())
	}
	return out
}

// maxRecord returns the largest length that a record of b may state.
func (r *Rules) maxRecord(b Batch) int32 {
	if r.MaxRecordBytes == 0 || b.Codec() == None {
		return anyLength
	}
	return int32(min(r.MaxRecordBytes, anyLength))
}

func (r *Rules) level(codec Codec) int {
	switch codec {
	case Gzip:
		return r.GzipLevel
	case LZ4:
		return r.LZ4Level
	case Zstd:
		return r.ZstdLevel
	default:
		return 0
	}
}
