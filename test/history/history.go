// Package history judges a cluster by what its clients sent, were told and read.
// [Check] is the judge, a pure function of a [History]. A [Workload] records one
// through ordinary Kafka clients, against real processes or in a synctest bubble.
//
// It imports nothing of the broker, so that the two cannot share a mistake. A
// Workload's methods are for one goroutine.
package history

import (
	"fmt"
	"time"
)

// NoOffset is the offset of a group that has none.
const NoOffset = -1

// History is all that clients know of a run.
type History struct {
	Partitions []Partition
	Offsets    []Offset
	Recoveries []Recovery

	// ClientErrors are the errors that a client library handed to the application.
	// Check leaves them alone: whether a fault excuses them is for its test to say.
	ClientErrors []error
}

// Partition is what clients know of one partition. A record is committed once it
// is acknowledged, shown or found in a replica.
type Partition struct {
	Name      string
	Compacted bool

	Sent         []Record  // each producer's in the order of first sending
	Acknowledged []Entry   // at acks=all
	Shown        [][]Entry // to each consumer, in the order of showing
	Replicas     []Replica // read after all of the above

	// A log starts at or after what a deletion of records acknowledged, and at or
	// before what one asked for.
	MinStart, MaxStart int64
}

// Record is what a producer sends. No two of a partition are equal.
type Record struct {
	Producer int
	Serial   int
	Key      string
	Value    string // empty in a tombstone
}

func (r Record) isTombstone() bool { return r.Value == "" }

func (r Record) String() string {
	return fmt.Sprintf("record %d of producer %d (%q=%.20q)", r.Serial, r.Producer, r.Key, r.Value)
}

// Entry is a record at an offset.
type Entry struct {
	Offset int64
	Record Record
}

func (e Entry) String() string { return fmt.Sprintf("%v at offset %d", e.Record, e.Offset) }

// Replica is one node's copy of a partition, from Start up to its Watermark.
type Replica struct {
	Node             int32
	Start, Watermark int64
	Entries          []Entry
}

// Offset is what one client did with a group's offset for one partition, one
// request after another.
type Offset struct {
	Name   string
	Events []OffsetEvent
}

// OffsetEvent is a commit or a fetch. A deletion is a commit of NoOffset.
type OffsetEvent struct {
	Kind   OffsetEventKind
	Offset int64
}

// OffsetEventKind says what a request tells of an offset.
type OffsetEventKind int

const (
	// Confirmed is a commit that took effect.
	Confirmed OffsetEventKind = iota
	// Doubtful is a commit that may take effect, though not after a later one.
	Doubtful
	// Stray is a commit that may still be on its way, and so may follow a later one.
	Stray
	// Fetched is a coordinator's word on the offset.
	Fetched
)

// Recovery is a demand for progress, made once a fault had healed.
type Recovery struct {
	Within time.Duration
	Stuck  []string // the partitions and groups that made none in that time
}
