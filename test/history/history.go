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
	Tenures    []Tenure
	Lives      []Life
	Decisions  Decisions

	Transactions []Transaction
	// Both were read once every transaction had had the time to end.
	Consumed map[string]int64  // by owner, how many inputs its committed offset covers
	States   map[string]string // by transactional id, as the coordinators name them

	// ClientErrors are the errors that a client library handed to the application.
	// Check leaves them alone: whether a fault excuses them is for its test to say.
	ClientErrors []error
}

// Partition is what clients know of one partition. A record is committed once it
// is acknowledged, shown or found in a replica.
type Partition struct {
	Name      string
	Compacted bool
	// Transactional says that it is read at read_committed, and that a record counts as
	// acknowledged only with its transaction's commit.
	Transactional bool
	// Book, if set, names the partitions whose values are amounts that add up to zero:
	// all of them, or under compaction each key's last.
	Book string

	Sent         []Record  // each producer's in the order of first sending
	Acknowledged []Entry   // at acks=all
	Shown        [][]Entry // to each consumer, in the order of showing
	Stable       []Stable  // in the order of asking
	Replicas     []Replica // read after all of the above

	// A log starts at or after what a deletion of records acknowledged, and at or
	// before what one asked for or retention has come to.
	MinStart, MaxStart int64

	// Under retention, the first Expired of the records sent are old enough to go. Those that
	// were not yet acknowledged and shown by then are Overdue: a consumer may miss them, and
	// a replica may no longer know them when they are sent again.
	Expiring bool
	Expired  int
	Overdue  []Record
}

// Life is the one partition of a topic that may have been deleted, and followed by another of its name.
type Life struct {
	Partition
	Deletion Outcome // InDoubt, Committed, or empty if nobody asked for it
}

// Tenure is a time for which a member of the group had a partition. It is counted in the
// members' own events, from the news of the assignment until the sending of the last commit
// that the group accepted. With no such commit, Until is 0.
type Tenure struct {
	Member      string
	Partition   int32
	Epoch       int32 // or generation, at the beginning
	From, Until int64
}

// Decisions are additions to the metadata, by name.
type Decisions struct {
	Confirmed []string
	Known     map[int32][]string // to each broker at the end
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
	Unstable         int64 // how far its last stable offset is below the watermark
	Entries          []Entry
}

// Stable is a leader's word on the last stable offset.
type Stable struct {
	LeaderEpoch int32
	Offset      int64
}

// Transaction is one attempt to turn an input into records.
type Transaction struct {
	Owner   string // whose inputs it consumes
	Input   int64  // it commits the offset after this one
	Writes  []Write
	V2      bool // it is in version 2 of the protocol
	Fenced  bool // a successor had its transactional id before it asked to commit
	Outcome Outcome
}

func (t Transaction) String() string {
	return fmt.Sprintf("the transaction of %s on input %d (%v, v2: %t)", t.Owner, t.Input, t.Outcome, t.V2)
}

// Write is a record for the partition of that name.
type Write struct {
	Partition string
	Record    Record
}

func (w Write) String() string { return fmt.Sprintf("%v in %s", w.Record, w.Partition) }

// Outcome is what a producer knows of how its transaction ended.
type Outcome string

const (
	// Abandoned is a transaction that its producer did not get to end.
	Abandoned Outcome = "abandoned"
	// Aborted is one whose abort was acknowledged.
	Aborted Outcome = "aborted"
	// InDoubt is one whose commit was asked for, and not acknowledged.
	InDoubt Outcome = "in doubt"
	// Committed is one whose commit was acknowledged.
	Committed Outcome = "committed"
)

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
