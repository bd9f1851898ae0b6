package server

import (
	"log/slog"
	"sync"
	"time"
)

// At most logBurst lines are written in each logWindow.
const (
	logBurst  = 10
	logWindow = time.Minute
)

// quietLog is for lines that a client can cause at will, and so could flood the
// log with. The next line that is written counts those that were not.
type quietLog struct {
	logger *slog.Logger

	mu          sync.Mutex
	windowStart time.Time
	written     int
	suppressed  int
}

func (q *quietLog) warn(message string, args ...any) {
	suppressed, ok := q.allow()
	if !ok {
		return
	}
	if suppressed > 0 {
		args = append(args, "suppressed_before", suppressed)
	}
	q.logger.Warn(message, args...)
}

func (q *quietLog) allow() (suppressed int, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if now := time.Now(); now.Sub(q.windowStart) >= logWindow {
		q.windowStart, q.written = now, 0
	}
	if q.written == logBurst {
		q.suppressed++
		return 0, false
	}
	q.written++
	suppressed, q.suppressed = q.suppressed, 0
	return suppressed, true
}
