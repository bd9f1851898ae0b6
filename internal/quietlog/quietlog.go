// Package quietlog limits the log lines that a client can cause at will, and so
// could flood the log with.
//
// It touches only the logger that it wraps. Its loggers are safe for concurrent use.
package quietlog

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"
)

// A logger from New writes at most Burst lines in each Window.
const (
	Burst  = 10
	Window = time.Minute
)

// New returns a logger with a quota of its own, which writes to logger. The next
// line that is written counts those that were not, in suppressed_before.
func New(logger *slog.Logger) *slog.Logger { return NewWithBurst(logger, Burst) }

// NewWithBurst is New for lines of which a healthy broker may write many.
func NewWithBurst(logger *slog.Logger, burst int) *slog.Logger {
	return slog.New(handler{logger.Handler(), &quota{burst: burst}})
}

// maxText is how many bytes of a client's text are kept. A topic's name fits.
const maxText = 512

// Clip bounds a client's text for a line that quotes it.
func Clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "..."
}

type handler struct {
	slog.Handler
	quota *quota
}

func (h handler) Handle(ctx context.Context, line slog.Record) error {
	suppressed, ok := h.quota.allow(line.Time)
	if !ok {
		return nil
	}
	if suppressed > 0 {
		line = line.Clone()
		line.AddAttrs(slog.Int("suppressed_before", suppressed))
	}
	return h.Handler.Handle(ctx, line)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.quota}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.quota}
}

type quota struct {
	burst int

	mu          sync.Mutex
	windowStart time.Time
	written     int
	suppressed  int
}

func (q *quota) allow(now time.Time) (suppressed int, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if now.Sub(q.windowStart) >= Window {
		q.windowStart, q.written = now, 0
	}
	if q.written == q.burst {
		q.suppressed++
		return 0, false
	}
	q.written++
	suppressed, q.suppressed = q.suppressed, 0
	return suppressed, true
}
