package batch

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestBatchesOutgrowTheOrdinaryBufferInEveryCodec(t *testing.T) {
	for _, size := range []int{ordinaryBytes, ordinaryBytes + 1} {
		const overhead = 11
		body := bodyOf(Record{Timestamp: now, Value: make([]byte, size-overhead)})
		if len(body) != size {
			t.Fatalf("the body has %d bytes, want %d", len(body), size)
		}
		batches := []Batch{around(Snappy, 1, snappyBlock(body)), around(LZ4, 1, lz4Stream(body)), around(Zstd, 1, zstdSized(body))}
		for _, codec := range allCodecs[1:] {
			batches = append(batches, packed(codec, 1, body))
		}
		for _, b := range batches {
			got, s, err := admitted(t, b, nil).unpack(anyLength, new(Allowance))
			if err != nil || !bytes.Equal(got, body) {
				t.Errorf("%v: unpacked %d of %d bytes: %v", b.Codec(), len(got), size, err)
			}
			s.release()
		}
	}
}

func TestABombThatStatesItsSizeNeedsNoLargeBuffer(t *testing.T) {
	// With every shelf empty, asking for a large buffer would wait for ever.
	for _, sh := range shelves {
		for range cap(sh.slots) {
			slot := <-sh.slots
			defer func() { sh.slots <- slot }()
		}
	}
	statesAGigabyte := []byte{0x28, 0xb5, 0x2f, 0xfd, 0xa0, 0, 0, 0, 0x40, 1, 0, 0}
	for name, c := range map[string]struct {
		bomb Batch
		want error
	}{
		"in a record's length": {zeroValue(1 << 30), kerr.MessageTooLarge},
		"in its count":         {around(Zstd, 1<<30, zeroValue(2 << 20)[HeaderSize:]), kerr.MessageTooLarge},
		"in a zstd header":     {around(Zstd, 1, statesAGigabyte), kerr.MessageTooLarge},
		"in a snappy header":   {around(Snappy, 1, []byte{0x80, 0x80, 0x80, 0x20, 0}), kerr.UnknownServerError},
	} {
		if _, err := Admit(c.bomb, defaultRules(), now, new(Allowance)); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestABombOfModestRecordsIsRefusedAtTheLimit(t *testing.T) {
	const count = MaxUnpackedBytes>>19 + 1
	bomb := around(Zstd, count, bytes.Repeat(zeroValue(1 << 19)[HeaderSize:], count))
	if _, err := Admit(bomb, defaultRules(), now, new(Allowance)); !errors.Is(err, kerr.MessageTooLarge) {
		t.Fatalf("got %v", err)
	}
}

func TestLargeBatchesShareTheBuffersAndLeaveNoneBehind(t *testing.T) {
	const clients = 50
	large := zeroValue(ordinaryBytes)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var wg sync.WaitGroup
	for range clients {
		wg.Go(func() {
			if _, err := Admit(slices.Clone(large), defaultRules(), now, new(Allowance)); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > uint64(clients*shelves[0].size/2) {
		t.Errorf("%d clients made it allocate %d MiB", clients, allocated>>20)
	}

	runtime.GC()
	for _, sh := range shelves {
		for range cap(sh.slots) {
			slot := <-sh.slots
			if slot.Value() != nil {
				t.Errorf("an idle buffer of %d bytes outlived a collection", sh.size)
			}
			sh.slots <- slot
		}
	}
}

func TestOrdinaryBuffersAreBounded(t *testing.T) {
	for i := range maxOrdinary + 1 {
		s, _ := acquire(1, nil)
		defer s.release()
		if fromShelf := s.shelf != nil; fromShelf != (i == maxOrdinary) {
			t.Fatalf("buffer %d came from a shelf: %v", i, fromShelf)
		}
	}
}

func TestTheWaitForALargeBufferEndsWithItsRequest(t *testing.T) {
	largest := shelves[len(shelves)-1]
	slot := <-largest.slots
	defer func() { largest.slots <- slot }()
	done := make(chan struct{})
	close(done)
	if _, err := acquire(MaxUnpackedBytes, done); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestBatchesThatAreRefusedSpendTheAllowanceToo(t *testing.T) {
	var allowance Allowance
	allowance.spent.Store(maxRequestUnpackedBytes - 1)
	for _, want := range []error{kerr.MessageTooLarge, kerr.RequestTimedOut} {
		if _, err := Admit(zeroValue(1<<30), defaultRules(), now, &allowance); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestBatchesThatAreAdmittedAtOnceOverdrawTheAllowanceByOneAtMost(t *testing.T) {
	const batches, size = 32, 30 << 20
	var (
		allowance = Allowance{Turn: new(sync.Mutex)}
		admitted  atomic.Int64
		all       sync.WaitGroup
	)
	for range batches {
		all.Go(func() {
			if _, err := Admit(zeroValue(size), defaultRules(), now, &allowance); err == nil {
				admitted.Add(1)
			} else if !errors.Is(err, kerr.RequestTimedOut) {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if n := admitted.Load(); n == 0 || (n-1)*size >= maxRequestUnpackedBytes {
		t.Errorf("%d batches of %d bytes were admitted", n, size)
	}
}
