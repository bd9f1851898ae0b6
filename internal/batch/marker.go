package batch

import (
	"encoding/binary"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Marker is the control record that ends a transaction.
type Marker struct {
	Commit           bool
	CoordinatorEpoch int32
}

// A marker's key is a version and a kind, its value a version and the epoch.
const (
	markerVersionSize = 2
	markerKeySize     = markerVersionSize + 2
	markerValueSize   = markerVersionSize + 4

	abortKind, commitKind = 0, 1
)

// blankMarker is an abort with every field that varies at zero. Its value is
// followed by one byte, the count of headers.
var blankMarker = Build(Header{LeaderEpoch: ids.NoLeaderEpoch, BaseSequence: NoSequence, Transactional: true, Control: true},
	Record{Key: make([]byte, markerKeySize), Value: make([]byte, markerValueSize)})

// BuildMarker returns the control batch that ends a transaction, byte for byte as Kafka's.
func BuildMarker(by ids.Producer, m Marker, nowMs int64) Batch {
	b := append(Batch(nil), blankMarker...)
	b.putInt64(baseTimestampAt, nowMs)
	b.putInt64(maxTimestampAt, nowMs)
	b.putInt64(producerIDAt, int64(by.ID))
	binary.BigEndian.PutUint16(b[producerEpochAt:], uint16(by.Epoch))
	valueAt := len(b) - 1 - markerValueSize
	b.putInt32(valueAt+markerVersionSize, m.CoordinatorEpoch)
	if m.Commit {
		keyAt := valueAt - 1 - markerKeySize
		binary.BigEndian.PutUint16(b[keyAt+markerVersionSize:], commitKind)
	}
	b.seal()
	return b
}

// SetLogAppendTime declares a whole batch's maximum timestamp to be the time of its append.
func (b Batch) SetLogAppendTime() { b.stamp(logAppendTimeFlag, b.MaxTimestamp()) }

// Marker returns the marker that a whole control batch holds, if it holds one.
func (b Batch) Marker() (m Marker, ok bool) {
	err := b.read(func(r rawRecord, body []byte) bool {
		key, next := nullable(body, r.fieldsAt)
		value, _ := nullable(body, next)
		if len(key) >= markerKeySize && len(value) >= markerValueSize {
			kind := binary.BigEndian.Uint16(key[markerVersionSize:])
			m = Marker{Commit: kind == commitKind, CoordinatorEpoch: int32(binary.BigEndian.Uint32(value[markerVersionSize:]))}
			ok = kind == abortKind || kind == commitKind
		}
		return false
	})
	return m, ok && err == nil
}
