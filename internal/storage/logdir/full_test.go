package logdir

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
	"github.com/odradek-mq/odradek/internal/vfs"
)

func TestADiskThatIsFullToTheLastByteTakesCommitsARestartAndADeletion(t *testing.T) {
	for seed := range uint64(10) {
		synctest.Test(t, func(t *testing.T) {
			disk := vfs.NewMem(seed)
			disk.SetCapacity(16 << 20)
			var h *host
			var offsets *writer
			restart := func() {
				h = new(host)
				opts := h.options(disk, "data")
				opts.ReserveBytes = 1 << 30
				h.mustOpen(t, opts)
				offsets = h.claim(lazy, Claim{Essential: true})
				must(t, offsets.RequireSync(true))
				offsets.Lead(0)
				synctest.Wait()
			}
			fill := func() {
				synctest.Wait() // or the directory may take room between these two steps
				space, err := disk.Space(".")
				must(t, err)
				must(t, disk.Reserve("filler."+ids.FormatUUID(ids.NewUUID()), space.Usable))
			}
			restart()
			w, values := h.writer(large, true), slices.Repeat(severalSegments(), 10)
			w.commit(t, values...)
			fill()
			if err := w.send([]byte("<refused")); !vfs.IsFull(err) {
				t.Fatalf("a full disk gave %v", err)
			}
			offsets.commit(t, "<first")
			_, err := w.AppendMarker(producer.Ending{}, 0, &settings, 0)
			must(t, err)
			must(t, w.wait())

			fill()
			disk = disk.PowerCut()
			restart()
			fill()
			offsets.commit(t, "<second")
			w = h.writer(large, true)
			if err := w.send([]byte("<refused")); !vfs.IsFull(err) || int(w.End().Offset) != len(values)+1 {
				t.Fatalf("after a restart, a log that ends at %d gave %v", w.End().Offset, err)
			}
			time.Sleep(time.Minute)

			fill()
			h.Remove([]*Log{w.Log})
			synctest.Wait()
			h.writer(small, true).commit(t, "<room again")
			wantValues(t, offsets, "<first", "<second")
			if text := h.logged.String(); strings.Contains(text, "ERROR") || !strings.Contains(text, "is full") {
				t.Errorf("the log says:\n%s", text)
			}
		})
	}
}

func TestTheJournalTakesLittleOfASmallVolume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const capacity = 8 << 20
		disk := vfs.NewMem(1)
		disk.SetCapacity(capacity)
		w := start(t, disk, "data").writer(small, true)
		for range 1000 {
			w.commit(t, "<takes a block of the journal")
		}
		// Both files may overrun their laps, and grow one step beyond.
		if space, err := disk.Space("data"); err != nil || capacity-space.Usable-w.Size() > capacity/7 {
			t.Errorf("%d bytes of records leave %d, %v", w.Size(), space.Usable, err)
		}
	})
}
