//go:build volumes && linux

package volumes

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

const (
	// The first segment is closed, with sound records on both sides of the damaged one.
	segmentRecords = 10
	damagedOffset  = 4
)

var (
	scrubOften    = map[string]string{"log.scrub.interval.ms": "100", "log.initial.task.delay.ms": "0"}
	smallSegments = map[string]*string{"internal.segment.bytes": new(fmt.Sprint(segmentRecords * recordBytes))}
)

func (l *ledger) firstSegment() string {
	return filepath.Join(l.main, fmt.Sprintf("%s-%d", l.topic, l.partition), "00000000000000000000.log")
}

// flip inverts some bytes of a record in the first segment, and returns the file as it was.
func (l *ledger) flip(offset int64) (sound []byte) {
	l.t.Helper()
	sound, err := os.ReadFile(l.firstSegment())
	must(l.t, err)
	at := bytes.Index(sound, []byte(l.values[offset]))
	if at < 0 {
		l.t.Fatalf("%s lacks the record at offset %d", l.firstSegment(), offset)
	}
	f, err := os.OpenFile(l.firstSegment(), os.O_WRONLY, 0)
	must(l.t, err)
	defer f.Close()
	_, err = f.WriteAt([]byte{^sound[at], ^sound[at+1]}, int64(at))
	must(l.t, err)
	return sound
}

func TestFlippedBytesOnALeaderAreRepairedFromAnotherReplica(t *testing.T) {
	t.Parallel()
	cluster, nodes := newCluster(t, 3, scrubOften)
	for _, n := range nodes {
		n.logDirs = []string{n.main}
	}
	must(t, cluster.Start(step(t)))
	l := nodes[0].createTopic("rotting", 1, smallSegments)[0]
	l.write(3 * segmentRecords)
	l.node = nodes[l.metadata(l.topic).Partitions[0].Leader-1]

	sound := l.flip(damagedOffset)
	l.awaitLine("found damage in a segment", l.firstSegment())
	l.awaitLine("repaired damaged records from another replica", l.firstSegment())
	repaired, err := os.ReadFile(l.firstSegment())
	must(t, err)
	if !bytes.Equal(repaired, sound) {
		t.Fatalf("%s is not as it was before the damage", l.firstSegment())
	}
	l.checkServed()
	l.checkOnline(l.main)
}

func TestFlippedBytesInTheOnlyReplicaCostOnlyTheirBatch(t *testing.T) {
	t.Parallel()
	n := newNode(t, scrubOften)
	n.logDirs = []string{n.main}
	n.start()
	l := n.createTopic("rotting", 1, smallSegments)[0]
	l.write(3 * segmentRecords)

	l.flip(damagedOffset)
	n.awaitLine("damaged records are lost", l.firstSegment(), fmt.Sprintf("offsets=%d-%[1]d\n", damagedOffset))
	delete(l.values, damagedOffset)
	l.checkServed()
	n.Kill()
	n.start()
	l.checkServed()
	n.checkOnline(n.main)
	n.stop()
}
