package logdir

import (
	"bytes"
	"context"
	"log/slog"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/producer"
	"github.com/odradek-mq/odradek/internal/vfs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var settings = config.Topic{SegmentBytes: 100_000, SegmentAge: math.MaxInt64, IndexIntervalBytes: 100}

func partition(topic string, id byte) ids.Partition {
	return ids.Partition{Topic: topic, TopicID: ids.TopicID{id}}
}

// transcript collects a broker's log.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// host is a Set with what a node would keep around it.
type host struct {
	*Set
	logged transcript
	fatal  chan error
}

func (h *host) options(disk vfs.FS, paths ...string) Options {
	h.fatal = make(chan error, len(paths)+1)
	return Options{
		FS: disk, Paths: paths, MetadataPath: paths[0], NodeID: 1, Now: time.Now,
		Logger: slog.New(slog.NewTextHandler(&h.logged, nil)), Fatal: func(err error) { h.fatal <- err },
	}
}

func tryStart(disk vfs.FS, paths ...string) (h *host, err error) {
	h = new(host)
	if h.Set, err = Open(h.options(disk, paths...)); err != nil {
		return nil, err
	}
	if err := h.Recover(context.Background()); err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

func start(t *testing.T, disk vfs.FS, paths ...string) *host {
	t.Helper()
	h, err := tryStart(disk, paths...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { h.Close() })
	return h
}

func (h *host) mustOpen(t *testing.T, opts Options) {
	t.Helper()
	var err error
	h.Set, err = Open(opts)
	must(t, err)
	t.Cleanup(func() { h.Close() })
	must(t, h.Recover(t.Context()))
}

// writer writes to one log and waits for its batches to be stored.
type writer struct {
	*Log
	wake chan struct{}

	mu     sync.Mutex
	stored ids.Offset
}

func (h *host) writer(id ids.Partition, synced bool) *writer {
	w := h.take(id, synced)
	w.Lead(0)
	return w
}

// take returns a log that has no leader.
func (h *host) take(id ids.Partition, synced bool) *writer {
	w := h.claim(id, Claim{})
	_ = w.RequireSync(synced) // a failure shows at the first append
	return w
}

// takeFrom is writer for a log that the metadata has in a directory.
func (h *host) takeFrom(id ids.Partition, recorded ids.DirID) *writer {
	w := h.claim(id, Claim{Recorded: recorded})
	_ = w.RequireSync(true) // a failure shows at the first append
	w.Lead(0)
	return w
}

func (h *host) claim(id ids.Partition, claim Claim) *writer {
	w := &writer{wake: make(chan struct{}, 1)}
	claim.Stored = func(m log.Mark) {
		w.mu.Lock()
		w.stored = max(w.stored, m.Offset)
		w.mu.Unlock()
		chans.Signal(w.wake)
	}
	w.Log = h.Take(id, claim)
	return w
}

func (w *writer) send(value []byte) error { return w.sendIn(0, value) }

func (w *writer) sendIn(epoch ids.LeaderEpoch, value []byte) error {
	_, err := w.Append(batch.Build(batch.Anonymous(batch.None), batch.Record{Value: value}), producer.Claim{}, epoch, &settings, 0)
	return err
}

// wait waits until all that was sent is stored.
func (w *writer) wait() error {
	for {
		w.mu.Lock()
		stored := w.stored
		w.mu.Unlock()
		if stored >= w.End().Offset {
			return nil
		}
		select {
		case <-w.wake:
		case <-w.Dir().Offline():
			return w.Dir().Err()
		}
	}
}

func (w *writer) commit(t *testing.T, values ...string) {
	t.Helper()
	for _, value := range values {
		if err := w.send([]byte(value)); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.wait(); err != nil {
		t.Fatal(err)
	}
}

// values reads the log, which has one record in each batch.
func (w *writer) values(t *testing.T) (values []string) {
	t.Helper()
	for offset := w.Start(); offset < w.End().Offset; offset++ {
		r, _, err := w.Read(offset, w.End(), 1, true)
		var buf bytes.Buffer
		if err == nil {
			err = r.SendTo(&buf)
			r.Release()
		}
		b := batch.Batch(buf.Bytes())
		if err != nil || b.Verify() != nil || b.BaseOffset() != offset {
			t.Fatalf("%s has no sound batch at offset %d: %v", w.ID(), offset, err)
		}
		// The value lies between its length and the count of headers.
		values = append(values, string(b[bytes.LastIndexByte(b, '<'):len(b)-1]))
	}
	return values
}
