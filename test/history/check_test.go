package history

import (
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	a1     = Record{Producer: 0, Serial: 1, Key: "a", Value: "1"}
	b2     = Record{Producer: 1, Serial: 2, Key: "b", Value: "2"}
	a3     = Record{Producer: 0, Serial: 3, Key: "a", Value: "3"}
	bGone  = Record{Producer: 1, Serial: 4, Key: "b"}
	c5     = Record{Producer: 0, Serial: 5, Key: "c", Value: "5"}
	gap    = Record{}
	allLog = []Record{a1, b2, a3, bGone, c5}
)

// entries numbers records from 0, and leaves out each gap.
func entries(records ...Record) []Entry {
	var list []Entry
	for offset, r := range records {
		if r != gap {
			list = append(list, Entry{int64(offset), r})
		}
	}
	return list
}

func replica(node int32, records ...Record) Replica {
	return Replica{Node: node, Watermark: int64(len(records)), Entries: entries(records...)}
}

// unwitnessed leaves the replicas as the only evidence.
func unwitnessed(p *Partition, replicas ...Replica) {
	p.Acknowledged, p.Shown, p.Replicas = nil, nil, replicas
}

// violations returns the kind of each violation, which follows the name of what it is in.
func violations(err error) []string {
	var kinds []string
	if err != nil {
		for line := range strings.Lines(err.Error()) {
			kind, _, _ := strings.Cut(strings.TrimPrefix(line, "it: "), ":")
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func TestEachPropertyOfAPartitionCatchesItsViolationAndNoOther(t *testing.T) {
	for _, test := range []struct {
		name   string
		change func(*Partition)
		want   []string
	}{
		{"all is well", func(*Partition) {}, nil},
		{"a follower is behind", func(p *Partition) { p.Replicas[1] = replica(2, a1, b2) }, nil},
		{"producers overtake each other", func(p *Partition) { unwitnessed(p, replica(1, b2, a1)) }, nil},
		{"a record that was never committed is missing", func(p *Partition) { unwitnessed(p, replica(1, a1, c5)) }, nil},
		{"records were deleted as asked", func(p *Partition) {
			p.MinStart, p.MaxStart = 1, 2
			p.Replicas = []Replica{replica(1, gap, gap, a3, bGone, c5)}
			p.Replicas[0].Start = 2
		}, nil},
		{"replicas are compacted to different degrees", func(p *Partition) {
			p.Compacted = true
			p.Replicas = []Replica{replica(1, gap, gap, a3, gap, c5), replica(2, gap, b2, a3, bGone, c5), replica(3, a1, b2)}
		}, nil},
		{"a tombstone that nobody saw took its key along", func(p *Partition) {
			p.Compacted = true
			unwitnessed(p, replica(1, gap, gap, a3, gap, c5))
			p.Acknowledged = entries(a1, b2)
		}, nil},

		{"retention took old records, one before it was read", func(p *Partition) {
			p.Expiring, p.Expired, p.Overdue, p.MaxStart = true, 2, []Record{b2}, 2
			p.Shown[0], p.Replicas = entries(a1, gap, a3), []Replica{replica(1, gap, gap, a3, bGone, c5)}
			p.Replicas[0].Start = 2
		}, nil},
		{"a retry came after retention took the original", func(p *Partition) {
			p.Overdue = []Record{a1}
			unwitnessed(p, replica(1, a1, b2, a1))
		}, nil},

		{"retention took a young record", func(p *Partition) { p.Expiring, p.Expired, p.MaxStart = true, 1, 2 }, []string{"expired early"}},
		{"a consumer missed more than had expired", func(p *Partition) {
			p.Overdue, p.Shown[0] = []Record{a1}, entries(gap, gap, a3)
		}, []string{"skipped"}},
		{"nobody sent a record", func(p *Partition) { p.Sent = p.Sent[1:] }, []string{"invented"}},
		{"an acknowledged offset holds another record", func(p *Partition) {
			unwitnessed(p, replica(1, b2))
			p.Acknowledged = entries(a1)
		}, []string{"two values", "lost"}},
		{"replicas disagree on an offset", func(p *Partition) {
			unwitnessed(p, replica(1, a1), replica(2, b2))
		}, []string{"two values", "lost", "replicas differ"}},
		{"a retry was written again", func(p *Partition) { unwitnessed(p, replica(1, a1, b2, a1)) }, []string{"duplicate"}},
		{"a producer's records changed places", func(p *Partition) { unwitnessed(p, replica(1, a3, a1)) }, []string{"out of order"}},
		{"a consumer skipped a record", func(p *Partition) { p.Shown[0] = entries(a1, gap, a3) }, []string{"out of sequence"}},
		{"a consumer went back", func(p *Partition) {
			p.Compacted = true
			p.Shown[0] = append(p.Shown[0], Entry{4, c5})
		}, []string{"out of sequence"}},
		{"a deletion was undone", func(p *Partition) { p.MinStart, p.MaxStart = 1, 1 }, []string{"wrong start"}},
		{"records went unasked", func(p *Partition) { p.Replicas[0].Start = 1 }, []string{"wrong start"}},
		{"an acknowledged tail is gone", func(p *Partition) { p.Shown, p.Replicas = nil, []Replica{replica(1, a1)} }, []string{"lost"}},
		{"a shown tail is gone", func(p *Partition) { p.Acknowledged, p.Replicas = nil, []Replica{replica(1, a1)} }, []string{"lost"}},
		{"no replica was read", func(p *Partition) { p.Replicas = nil }, []string{"lost"}},
		{"compaction took a key's last value", func(p *Partition) {
			p.Compacted, p.Replicas = true, []Replica{replica(1, a1, gap, gap, gap, c5)}
		}, []string{"lost"}},
		{"a tombstone went before its value", func(p *Partition) {
			p.Compacted, p.Replicas[1] = true, replica(2, gap, b2, a3, gap, c5)
		}, []string{"back from deletion"}},
		{"a follower lacks a record", func(p *Partition) { p.Replicas[1] = replica(2, gap, b2, a3) }, []string{"replicas differ"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := Partition{
				Name: "it", Sent: allLog, Acknowledged: entries(allLog...), Shown: [][]Entry{entries(allLog...)},
				Replicas: []Replica{replica(1, allLog...), replica(2, allLog...)},
			}
			test.change(&p)
			if err := Check(History{Partitions: []Partition{p}}); !slices.Equal(violations(err), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func TestAnOffsetIsTheLastConfirmedOrOneInDoubt(t *testing.T) {
	for _, test := range []struct {
		name   string
		events []OffsetEvent
		lost   bool
	}{
		{"none at first", []OffsetEvent{{Fetched, NoOffset}}, false},
		{"the confirmed one", []OffsetEvent{{Confirmed, 1}, {Confirmed, 2}, {Fetched, 2}}, false},
		{"a doubtful one, late", []OffsetEvent{{Confirmed, 1}, {Doubtful, 2}, {Fetched, 1}, {Fetched, 2}}, false},
		{"a stray one, after a later one", []OffsetEvent{{Stray, 1}, {Confirmed, 2}, {Fetched, 1}}, false},
		{"none after a deletion", []OffsetEvent{{Confirmed, 1}, {Doubtful, NoOffset}, {Fetched, NoOffset}}, false},

		{"none after a commit", []OffsetEvent{{Confirmed, 1}, {Fetched, NoOffset}}, true},
		{"an earlier one", []OffsetEvent{{Confirmed, 1}, {Confirmed, 2}, {Fetched, 1}}, true},
		{"a doubtful one, after a later one", []OffsetEvent{{Doubtful, 1}, {Confirmed, 2}, {Fetched, 1}}, true},
		{"one before what was fetched", []OffsetEvent{{Confirmed, 1}, {Doubtful, 2}, {Fetched, 2}, {Fetched, 1}}, true},
		{"one that nobody sent", []OffsetEvent{{Confirmed, 1}, {Fetched, 7}}, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			if err := Check(History{Offsets: []Offset{{Name: "it", Events: test.events}}}); (err != nil) != test.lost {
				t.Errorf("got %v, want a violation: %t", err, test.lost)
			}
		})
	}
}

func TestARecoveryThatLeftSomethingStuckIsAViolation(t *testing.T) {
	err := Check(History{Recoveries: []Recovery{{Within: time.Second}, {Within: time.Second, Stuck: []string{"a group"}}}})
	if !slices.Equal(violations(err), []string{"stuck"}) {
		t.Errorf("got %v, want one thing stuck", err)
	}
}
