//go:build interop

package interop

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A write is a record that each partition of a copier's output gets.
type write struct {
	value string
	// marker ends its transaction, if it is in one.
	marker string
}

// copyWrites is what copyWithFaults leaves behind. The plain record tells readers where to stop.
var copyWrites = []write{
	{"first", "COMMIT"},
	{"second", "ABORT"},
	{"second", "COMMIT"},
	{"third", "ABORT"},
	{"third", "COMMIT"},
	{"plain", ""},
}

// The copiers run side by side, since they mostly wait for their groups. To run only one:
//
//	-run 'ExactlyOnce/(sarama_copies|reads)'
func TestEveryClientCopiesExactlyOnceInTransactions(t *testing.T) {
	const input = "originals"
	shared.createTopic(t, input, 1, nil)
	originals := partition{topic: input}
	for _, value := range []string{"first", "second", "third", "fourth"} {
		originals.records = append(originals.records, record{timestamp: epoch, value: []byte(value)})
	}
	shared.franzWrite(t, originals, codecs[0])

	var (
		copying sync.WaitGroup
		mu      sync.Mutex
		outputs []string
	)
	for _, c := range slices.DeleteFunc(clients(), func(c client) bool { return c.copy == nil }) {
		copying.Go(func() {
			t.Run(c.name+" copies", func(t *testing.T) {
				output := "copied-by-" + c.name
				copyWithFaults(t, c, input, output)
				mu.Lock()
				defer mu.Unlock()
				outputs = append(outputs, output)
			})
		})
	}
	if copying.Wait(); len(outputs) == 0 {
		t.Fatal("there is nothing to read")
	}

	want := visibleCopies(t, outputs)
	for _, c := range slices.DeleteFunc(clients(), func(c client) bool { return c.noIsolation }) {
		for level, partitions := range want {
			t.Run(fmt.Sprint(c.name, " reads with ", level), func(t *testing.T) {
				t.Parallel()
				c.read(t, level, partitions)
			})
		}
	}
	t.Run("DumpLogSegments finds the markers", func(t *testing.T) { checkMarkers(t, want[readUncommitted]) })
	t.Run("DumpLogSegments decodes the coordinators' records", func(t *testing.T) { checkCoordinatorRecords(t, outputs) })
}

// copyWithFaults copies three records, of which the second is aborted once, and
// the third is in an open transaction when a successor takes over.
func copyWithFaults(t *testing.T, c client, input, output string) {
	shared.createTopic(t, output, copyPartitions, nil)
	old := startCopier(t, c, input, output)
	old.take(t, "begin", "copy", "commit", "begin", "copy", "abort")
	requireConsumed(t, output, input, 1)
	old.take(t, "begin", "copy", "commit", "begin", "copy")

	// The open transaction could not have begun before the last one's markers were written.
	for i := range int32(copyPartitions) {
		p := partition{topic: output, index: i}
		requireSame(t, kcatPrint(t, readCommitted, p, "%s "), "first second ")
		requireSame(t, kcatPrint(t, readUncommitted, p, "%s "), "first second second third ")
	}

	successor := startCopier(t, c, input, output)
	successor.take(t, "begin")
	old.expect(t, "commit", "fenced")
	old.finish(t)
	requireConsumed(t, output, input, 2)
	successor.take(t, "copy", "commit")
	successor.finish(t)
	requireConsumed(t, output, input, 3)

	awaitState(t, output, "CompleteCommit")
	for i := range int32(copyPartitions) {
		shared.franzWrite(t, partition{topic: output, index: i, records: []record{{timestamp: epoch, value: []byte("plain")}}}, codecs[0])
	}
}

// requireConsumed checks a group's offset in a topic's first partition, once no transaction can change it.
func requireConsumed(t *testing.T, group, topic string, want int64) {
	t.Helper()
	admin := kadm.NewClient(shared.connect(t))
	var offsets kadm.OffsetResponses
	eventually(t, func() (err error) {
		if offsets, err = admin.FetchOffsets(kadm.RequireStable(bounded(t)), group); err != nil {
			return err
		}
		return offsets.Error()
	})
	if got, _ := offsets.Lookup(topic, 0); got.At != want {
		t.Fatalf("group %s has committed offset %d, want %d", group, got.At, want)
	}
}

// awaitState returns the description of a transactional id once that is in the given state.
func awaitState(t *testing.T, id, state string) (described kadm.DescribedTransaction) {
	t.Helper()
	admin := kadm.NewClient(shared.connect(t))
	eventually(t, func() error {
		all, err := admin.DescribeTransactions(bounded(t), id)
		if described = all[id]; err == nil && described.State != state {
			err = fmt.Errorf("transaction %s is to be %s, but is %+v", id, state, described)
		}
		return err
	})
	return described
}

// visibleCopies returns what readers must find in the copiers' outputs. The values
// are those of copyWrites; only offsets and timestamps are taken from the broker.
func visibleCopies(t *testing.T, outputs []string) map[isolation][]partition {
	t.Helper()
	visible := map[isolation][]partition{}
	for _, output := range outputs {
		for i := range int32(copyPartitions) {
			all := partition{topic: output, index: i}
			committed := all
			stored := franzFetch(t, readUncommitted, all)
			if !slices.EqualFunc(stored, copyWrites, func(r *kgo.Record, w write) bool { return string(r.Value) == w.value }) {
				t.Fatalf("%v holds %q, want the values of %v", all, kcatPrint(t, readUncommitted, all, "%s "), copyWrites)
			}
			for at, r := range stored {
				if all.add(r); copyWrites[at].marker != "ABORT" {
					committed.add(r)
				}
			}
			visible[readUncommitted] = append(visible[readUncommitted], all)
			visible[readCommitted] = append(visible[readCommitted], committed)
		}
	}
	return visible
}

// checkMarkers requires that on every replica each transaction is followed by its marker.
func checkMarkers(t *testing.T, outputs []partition) {
	var files, want []string
	for _, p := range outputs {
		for _, node := range shared.Nodes {
			files = append(files, p.segments(t, node)...)
			for _, w := range copyWrites {
				if want = append(want, fmt.Sprint("valueSize: ", len(w.value))); w.marker != "" {
					want = append(want, w.marker)
				}
			}
		}
	}
	marker := regexp.MustCompile(`(?m)^\| offset: .* keySize: 4 valueSize: 6 sequence: -1 headerKeys: \[\] endTxnMarker: (\w+) coordinatorEpoch: \d+$`)
	plain := regexp.MustCompile(`(?m)^\| offset: .* keySize: -1 (valueSize: \d+) sequence: \d+ headerKeys: \[\]$`)
	got := plain.ReplaceAllString(marker.ReplaceAllString(dumpRecords(t, files), "$1"), "$1")
	// A coordinator that is unsure of a marker sends it again.
	requireSame(t, strings.Join(slices.Compact(strings.Fields(got)), " "), strings.Join(want, " "))
}

// checkCoordinatorRecords finds each copier's transactions in the logs of both coordinators.
func checkCoordinatorRecords(t *testing.T, outputs []string) {
	states := decodeTopic(t, "__transaction_state", "--transaction-log-decoder")
	offsets := decodeTopic(t, "__consumer_offsets", "--offsets-decoder")
	for _, name := range outputs {
		key := fmt.Sprintf(`key: \{"type":"0","data":\{"transactionalId":%q\}\} payload: .*"transactionStatus":`, name)
		requireMatches(t, states,
			key+`"Empty"`,
			key+fmt.Sprintf(`"Ongoing".*\{"topic":%q,"partitionIds":\[\d,\d,\d\]\}`, name),
			key+`"PrepareCommit".*"topic":"__consumer_offsets"`,
			key+`"CompleteCommit"`, key+`"PrepareAbort"`, key+`"CompleteAbort"`)
		requireMatches(t, offsets,
			fmt.Sprintf(`isTransactional: true .*\n\| .* key: \{"type":"1","data":\{"group":%q,.*"offset":3,`, name))
	}
	requireMatches(t, offsets, `endTxnMarker: COMMIT `, `endTxnMarker: ABORT `)
}
