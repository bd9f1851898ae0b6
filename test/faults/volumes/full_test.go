//go:build volumes && linux

package volumes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

const group = "readers"

func TestAFullVolumeServesAllButNewRecordsUntilATopicIsDeleted(t *testing.T) {
	t.Parallel()
	onEachFileSystem(t, func(t *testing.T, mount func(*testing.T, string) *volume) {
		n := newNode(t, map[string]string{"log.retention.check.interval.ms": "100", "log.initial.task.delay.ms": "0"})
		n.logDirs = []string{n.main}
		disk := mount(t, n.main)
		n.start()
		kept, aged, hog := n.createTopic("kept", 1, nil)[0], n.createTopic("aged", 1, nil)[0], n.createTopic("hog", 1, nil)[0]
		kept.write(10)
		aged.write(10)
		hog.writeUntilFull()
		n.awaitLine("disk is full", n.main)

		// The first commit creates the offsets topic, and each later one follows a start.
		for round, interrupt := range []func(){func() {}, n.Kill, n.stop} {
			interrupt()
			disk.fill()
			if !n.Running() {
				n.start()
				kept.checkCommitted(int64(round))
				disk.fill() // A start removes the journal.
			}
			checkFull(t, kept.offer(1))
			kept.commit(int64(round + 1))
			kept.check()
			hog.check()
			n.checkOnline(n.main)
		}

		disk.fill()
		aged.awaitExpiry()
		disk.fill()
		checkFull(t, kept.offer(1))
		_, err := n.admin().DeleteTopic(step(t), hog.topic)
		must(t, err)
		kept.checkServed()
		n.awaitLine("has room again", n.main)
		if n.countLines(offlineLine) > 0 {
			t.Fatal("a full disk was taken for a failed one")
		}
		n.stop()
	})
}

func checkFull(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, kerr.KafkaStorageError) || !strings.Contains(err.Error(), "disk is full") {
		t.Fatalf("producing gave %v, want KAFKA_STORAGE_ERROR with a message that the disk is full", err)
	}
}

func (l *ledger) writeUntilFull() {
	l.t.Helper()
	const batchRecords = 50
	l.write(1)
	for range volumeBytes / recordBytes / batchRecords {
		if err := l.offer(batchRecords); err != nil {
			checkFull(l.t, err)
			return
		}
	}
	l.t.Fatal("the partition has taken more than its volume holds")
}

func (l *ledger) commit(offset int64) {
	l.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(l.topic, l.partition, offset, -1)
	must(l.t, l.admin().CommitAllOffsets(step(l.t), group, offsets))
	l.checkCommitted(offset)
}

func (l *ledger) checkCommitted(want int64) {
	l.t.Helper()
	offsets, err := l.admin().FetchOffsets(step(l.t), group)
	must(l.t, err)
	if got, _ := offsets.Lookup(l.topic, l.partition); got.Err != nil || got.At != want {
		l.t.Fatalf("the group's offset is %+v, want %d", got, want)
	}
}

// awaitExpiry shortens the topic's retention, and waits until its records are gone from the disk.
func (l *ledger) awaitExpiry() {
	l.t.Helper()
	altered, err := l.admin().AlterTopicConfigs(step(l.t), []kadm.AlterConfig{{Name: "retention.ms", Value: new("1")}}, l.topic)
	must(l.t, err)
	must(l.t, altered[0].Err)
	await(l.t, "retention", func() error {
		if _, err := os.Stat(l.firstSegment()); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s is still there", l.firstSegment())
		}
		return nil
	})
	starts, err := l.admin().ListStartOffsets(step(l.t), l.topic)
	must(l.t, err)
	if start, _ := starts.Lookup(l.topic, l.partition); start.Offset != int64(len(l.values)) {
		l.t.Fatalf("the log starts at %+v, want %d", start, len(l.values))
	}
}
