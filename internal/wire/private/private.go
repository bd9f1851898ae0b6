// Package private has the messages of the APIs that operators need and Kafka's
// protocol lacks. They travel in Kafka's framing on the clients' listeners, and so
// pass the same guards, but ApiVersions lists them only to the software named Software.
//
// They fit kmsg's interfaces. No version is flexible, and text has a 32-bit length,
// so that none is too long. The package does no I/O and keeps no state, and what it
// decodes shares nothing with the frame.
package private

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The keys follow peer.Key, far above Kafka's.
const (
	ListDisks       kmsg.Key = 32001
	ReadmitDisk     kmsg.Key = 32002
	ListClients     kmsg.Key = 32003
	ListRebalances  kmsg.Key = 32004
	DescribeTraffic kmsg.Key = 32005
)

// Keys returns all of these APIs.
func Keys() []kmsg.Key {
	return []kmsg.Key{ListDisks, ReadmitDisk, ListClients, ListRebalances, DescribeTraffic}
}

// Software is the name by which a client asks ApiVersions to list these APIs too.
// Others are spared them, since some size a table by the highest key.
const Software = "odradek"

// RequestForKey is kmsg.RequestForKey for these APIs as well as Kafka's.
func RequestForKey(key kmsg.Key) kmsg.Request {
	switch key {
	case ListDisks:
		return new(ListDisksRequest)
	case ReadmitDisk:
		return new(ReadmitDiskRequest)
	case ListClients:
		return new(ListClientsRequest)
	case ListRebalances:
		return new(ListRebalancesRequest)
	case DescribeTraffic:
		return new(DescribeTrafficRequest)
	}
	return key.Request()
}

// NameForKey is kmsg.NameForKey for these APIs as well as Kafka's.
func NameForKey(key kmsg.Key) string {
	switch key {
	case ListDisks:
		return "ListDisks"
	case ReadmitDisk:
		return "ReadmitDisk"
	case ListClients:
		return "ListClients"
	case ListRebalances:
		return "ListRebalances"
	case DescribeTraffic:
		return "DescribeTraffic"
	}
	return key.Name()
}

// versioned is what all messages have in common.
type versioned struct{ version int16 }

func (*versioned) MaxVersion() int16          { return 0 }
func (*versioned) IsFlexible() bool           { return false }
func (v *versioned) GetVersion() int16        { return v.version }
func (v *versioned) SetVersion(version int16) { v.version = version }

// Outcome is how every response begins.
type Outcome struct {
	ErrorCode    int16
	ErrorMessage string // may be empty, whatever the code
}

func (o Outcome) appendTo(b []byte) []byte {
	return appendText(kbin.AppendInt16(b, o.ErrorCode), o.ErrorMessage)
}

func readOutcome(r *kbin.Reader) Outcome {
	return Outcome{ErrorCode: r.Int16(), ErrorMessage: readText(r)}
}

func appendText(b []byte, s string) []byte { return kbin.AppendBytes(b, []byte(s)) }

func readText(r *kbin.Reader) string { return string(r.Bytes()) }

func appendArray[T any](b []byte, items []T, appendItem func(T, []byte) []byte) []byte {
	b = kbin.AppendArrayLen(b, len(items))
	for _, item := range items {
		b = appendItem(item, b)
	}
	return b
}

// readArray allocates by what it has read, not by the count that it is told.
func readArray[T any](r *kbin.Reader, readItem func(*kbin.Reader) T) (items []T) {
	for n := r.ArrayLen(); n > 0 && r.Ok(); n-- {
		items = append(items, readItem(r))
	}
	return items
}
