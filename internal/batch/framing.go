package batch

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/reject"
)

const (
	// minLength is the smallest length field in any of Kafka's formats.
	minLength = 14

	// firstZstdProduceVersion is how a producer shows that it knows zstd may
	// not be readable by every consumer.
	firstZstdProduceVersion = 7
)

// CheckFraming makes the checks on one partition's records that Kafka makes
// before it looks for the log: they are one batch, in the current format, with
// a codec that the version of the Produce request allows.
func CheckFraming(records []byte, produceVersion int16) error {
	b, err := only(records)
	if b != nil && b.Codec() == Zstd && produceVersion < firstZstdProduceVersion {
		return reject.With(kerr.UnsupportedCompressionType,
			"zstd needs Produce version %d or later, and this request has version %d",
			firstZstdProduceVersion, produceVersion)
	}
	if err == nil && len(b) < producerEpochAt {
		// Kafka reads the producer id at this point, and has no code for its absence.
		return reject.With(kerr.UnknownServerError, "the batch has %d bytes, too few for its header", len(b))
	}
	return err
}

// First returns the batch that records starts with, for a look at its header,
// or nil if that is not a whole batch in the current format. It fails only if
// the bytes cannot be a batch of any format.
func First(records []byte) (Batch, error) {
	b, err := first(records)
	if len(b) < HeaderSize || b[magicAt] != magic {
		return nil, err
	}
	return b, nil
}

// only returns the one batch in records, which may still be shorter than a
// header. If the fault lies in what follows it, the batch is returned too. As
// in Kafka, the start of a second batch that is cut off is dropped.
func only(records []byte) (Batch, error) {
	b, err := first(records)
	switch {
	case err != nil:
		return nil, err
	case b == nil:
		return nil, reject.With(kerr.InvalidRecord, "the partition's %d bytes hold no whole record batch", len(records))
	case b[magicAt] != magic:
		return nil, reject.With(kerr.InvalidRecord,
			"the records are in format version %d: use a client that writes version %d", b[magicAt], magic)
	}
	second, err := first(records[len(b):])
	if second != nil {
		err = reject.With(kerr.InvalidRecord, "a request may hold only one record batch for each partition")
	}
	return b, err
}

// first returns the batch, of any format, that records starts with, or nil if
// it is cut off.
func first(records []byte) (Batch, error) {
	b := Batch(records)
	if len(b) < lengthEnd {
		return nil, nil
	}
	length := int(b.int32At(lengthAt))
	switch {
	case length < minLength:
		return nil, reject.With(kerr.CorruptMessage, "a record batch states the impossible length %d", length)
	case len(b) > magicAt && b[magicAt] > magic:
		return nil, reject.With(kerr.CorruptMessage, "a record batch states the unknown format version %d", b[magicAt])
	case length > len(b)-lengthEnd:
		return nil, nil
	}
	return b[:lengthEnd+length], nil
}
