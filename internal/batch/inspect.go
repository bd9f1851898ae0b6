package batch

import (
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

// MaxRecordErrors bounds the faults that are listed for one batch. A few
// compressed bytes can hold millions of faulty records.
const MaxRecordErrors = 256

// RecordErrors refuses a batch for faults in some of its records.
type RecordErrors struct { //nolint:errname // It holds many a RecordError.
	// Records lists the first MaxRecordErrors faults, in order.
	Records []RecordError
	verdict error
}

// RecordError is what is wrong with the record at Index in its batch.
type RecordError struct {
	Index   int32
	Message string
}

func (e *RecordErrors) Error() string { return e.verdict.Error() }

// Unwrap returns the error for the batch as a whole.
func (e *RecordErrors) Unwrap() error { return e.verdict }

// findings is what a pass over a batch's records tells about them.
type findings struct {
	minTimestamp, maxTimestamp int64
	// misnumbered says that some record's offset delta is not its index.
	misnumbered bool
}

// inspect checks every record in body, the uncompressed records of b. It has a
// loop of its own, where walk would cost a call for each record.
func inspect(b Batch, body []byte, rules *Rules, nowMs int64) (findings, error) {
	found := findings{minTimestamp: math.MaxInt64, maxTimestamp: ids.NoTimestamp}
	var faults faultList
	var r rawRecord
	claimsAppendTime, maxRecord := b.LogAppendTime(), rules.maxRecord(b)
	for index := range b.Count() {
		if err := r.parse(body, r.end); err != nil {
			return findings{}, unreadable(b, err)
		}
		if r.length > maxRecord {
			return findings{}, unreadable(b, errRecordTooLarge)
		}
		timestamp := b.timestamp(&r)
		found.minTimestamp = min(found.minTimestamp, timestamp)
		found.maxTimestamp = max(found.maxTimestamp, timestamp)
		if r.offsetDelta != index {
			found.misnumbered = true
		}

		switch {
		case rules.Compacted && !r.hasKey:
			faults.add(index, kerr.InvalidRecord, func() string {
				return "the topic is compacted, so every record needs a key"
			})
		case !rules.LogAppendTime && timestamp != ids.NoTimestamp:
			if nowMs-timestamp > rules.TimestampBeforeMax || timestamp-nowMs > rules.TimestampAfterMax {
				faults.add(index, kerr.InvalidTimestamp, func() string { return outOfRange(timestamp, rules, nowMs) })
			}
		case claimsAppendTime:
			faults.add(index, kerr.InvalidTimestamp, func() string {
				return "only the broker may set the timestamp type LogAppendTime"
			})
		}
	}
	if r.end != len(body) {
		return findings{}, unreadable(b, errTooManyRecords)
	}
	return found, faults.err(b)
}

func outOfRange(timestamp int64, rules *Rules, nowMs int64) string {
	side, limit := "after", rules.TimestampAfterMax
	if timestamp < nowMs {
		side, limit = "before", rules.TimestampBeforeMax
	}
	return fmt.Sprintf("timestamp %d is more than message.timestamp.%s.max.ms (%d) %[2]s the broker's time, %[4]d",
		timestamp, side, limit, nowMs)
}

// faultList gathers the faults in a batch's records.
type faultList struct {
	listed []RecordError
	total  int
	code   *kerr.Error
}

// add calls message only for a fault that is listed.
func (l *faultList) add(index int32, code *kerr.Error, message func() string) {
	if len(l.listed) < MaxRecordErrors {
		l.listed = append(l.listed, RecordError{Index: index, Message: message()})
	}
	l.total++
	// One bad timestamp decides the code, whatever else is wrong.
	if l.code != kerr.InvalidTimestamp {
		l.code = code
	}
}

func (l *faultList) err(b Batch) error {
	if l.total == 0 {
		return nil
	}
	return &RecordErrors{
		Records: l.listed,
		verdict: reject.With(l.code, "%d of the batch's %d records are refused; the first, at index %d, because %s",
			l.total, b.Count(), l.listed[0].Index, l.listed[0].Message),
	}
}
