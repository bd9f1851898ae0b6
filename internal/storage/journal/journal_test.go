package journal

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/vfs"
)

var (
	left  = ids.Partition{Topic: "left", TopicID: ids.TopicID{1}}
	right = ids.Partition{Topic: "right", TopicID: ids.TopicID{2}, Index: 3}
)

func frameOf(id ids.Partition, offset ids.Offset, size int) *Frame {
	h := batch.Anonymous(batch.None)
	h.BaseOffset = offset
	var f Frame
	f.Add(id, batch.Build(h, batch.Record{Value: make([]byte, size)}))
	return &f
}

func write(t *testing.T, w *Writer, frames ...*Frame) {
	t.Helper()
	for _, f := range frames {
		if err := w.Write(f); err != nil {
			t.Fatal(err)
		}
	}
}

func read(t *testing.T, disk vfs.FS) *Contents {
	t.Helper()
	c, err := Read(disk, ".")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func offsets(c *Contents, id ids.Partition) (list []ids.Offset) {
	for _, b := range c.Batches[id] {
		list = append(list, b.BaseOffset())
	}
	return list
}

func TestForgetCancelsEarlierEntriesOfOnePartition(t *testing.T) {
	disk := vfs.NewMem(1)
	var forget Frame
	forget.Forget(left)
	write(t, NewWriter(disk, ".", 1<<40), frameOf(left, 0, 10), frameOf(right, 0, 10_000), &forget, frameOf(left, 1, 10))
	c := read(t, disk.PowerCut())
	if l, r := offsets(c, left), offsets(c, right); !slices.Equal(l, []ids.Offset{1}) || !slices.Equal(r, []ids.Offset{0}) {
		t.Errorf("the journal has %v and %v", l, r)
	}
}

func TestAPowerCutKeepsEveryWrittenFrameAndIsNoDamage(t *testing.T) {
	for k, finished := 0, false; !finished; k++ {
		for seed := range uint64(8) {
			disk, ops := vfs.NewMem(seed), 0
			disk.Intercept(func(vfs.Op) error {
				if ops++; ops == k {
					disk.PowerCut()
				}
				return nil
			})
			w := NewWriter(disk, ".", 1<<40)
			var written, released ids.Offset
			for ; written < 12 && w.Write(frameOf(left, written, 9000)) == nil; written++ {
				if written%3 == 2 {
					// A lap's worth of bytes would only slow the test down.
					w.position = maxLapSize
					w.Release(w.Lap())
					released = written - 2
				}
			}
			finished = k > ops

			c := read(t, disk.PowerCut())
			got := offsets(c, left)
			for offset := released; offset < written; offset++ {
				if !slices.Contains(got, offset) || !slices.IsSorted(got) || c.Damage != nil {
					t.Fatalf("seed %d, cut at operation %d: wrote up to %d, read %v with damage %v", seed, k, written, got, c.Damage)
				}
			}
		}
	}
}

func TestALapIsNotOverwrittenBeforeItsRelease(t *testing.T) {
	w := NewWriter(vfs.NewMem(1), ".", 1<<40)
	write(t, w, frameOf(left, 0, 1))
	w.position = maxLapSize
	write(t, w, frameOf(left, 1, 1))
	if w.Lap() != 2 || w.Full() {
		t.Fatalf("in lap %d, full: %t; want lap 2 with room", w.Lap(), w.Full())
	}
	w.position = overrun * maxLapSize
	if !w.Full() {
		t.Error("the journal takes more with both laps needed")
	}
	w.Release(2)
	write(t, w, frameOf(left, 2, 1))
	if w.Lap() != 3 || w.Full() {
		t.Errorf("in lap %d, full: %t; want lap 3 with room", w.Lap(), w.Full())
	}
}

func TestABadFrameBeforeAGoodOneIsDamage(t *testing.T) {
	disk := vfs.NewMem(1)
	w := NewWriter(disk, ".", 1<<40)
	write(t, w, frameOf(left, 0, 10), frameOf(left, 1, 10), frameOf(right, 0, 10))
	if _, err := w.files[1].WriteAt([]byte{0xff}, 2*blockSize+50); err != nil {
		t.Fatal(err)
	}
	c := read(t, disk)
	if len(c.Damage) != 1 || c.Damage[0].Position != 2*blockSize || len(c.Batches[left]) != 1 || len(c.Batches[right]) != 1 {
		t.Errorf("read %v and %v with damage %v", offsets(c, left), offsets(c, right), c.Damage)
	}
}

func TestAFullDiskLeavesTheWriterUsable(t *testing.T) {
	disk := vfs.NewMem(1)
	w := NewWriter(disk, ".", 1<<40)
	disk.SetCapacity(2 * blockSize)
	if err := w.Write(frameOf(left, 0, 10)); !vfs.IsFull(err) {
		t.Fatalf("the write gave %v", err)
	}
	disk.SetCapacity(1 << 20)
	write(t, w, frameOf(left, 1, 10))
	if c := read(t, disk.PowerCut()); !slices.Equal(offsets(c, left), []ids.Offset{1}) || c.Damage != nil {
		t.Errorf("read %v with damage %v", offsets(c, left), c.Damage)
	}
}

func TestANewerJournalIsRefused(t *testing.T) {
	raw := append(header{lap: 1}.encode(), make([]byte, blockSize)...)
	raw[11]++
	binary.BigEndian.PutUint32(raw, crc32.Checksum(raw[4:headerSize], castagnoli))
	if _, _, err := decodeHeader("journal", raw); !errors.As(err, new(*diskfile.NewerError)) {
		t.Errorf("got %v", err)
	}
}
