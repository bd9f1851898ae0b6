package sim

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"
)

var (
	showLogs = flag.Bool("logs", false, "put the nodes' logs and stacks into the transcript of a run that fails")
	follow   = flag.Bool("follow", false, "print the transcript as it grows, for a run that panics or hangs")
)

// transcript is what was done to a cluster and when, to be shown if a run fails.
type transcript struct {
	began  time.Time
	mu     sync.Mutex
	text   strings.Builder
	alarms []error // see hear
}

// note adds to the transcript. Any goroutine may call it.
func (c *cluster) note(format string, args ...any) {
	line := fmt.Sprintf("%8.3f %s\n", time.Since(c.trace.began).Seconds(), fmt.Sprintf(format, args...))
	c.trace.mu.Lock()
	defer c.trace.mu.Unlock()
	c.trace.text.WriteString(line)
	if *follow {
		fmt.Fprint(os.Stderr, line)
	}
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// logger returns the logger for one life of a node, which ends with ctx.
func (c *cluster) logger(ctx context.Context, m *machine, l *life) *slog.Logger {
	level := slog.LevelWarn
	if *showLogs {
		level = slog.LevelDebug
	}
	out := writerFunc(func(line []byte) {
		// What a dead process has to say is of no interest.
		if ctx.Err() == nil || l.clean.Load() {
			c.hear(m, strings.TrimSpace(string(line)))
		}
	})
	return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{
		Level: level,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	}))
}

// endedOrphan is in the line of a leader that has ended a transaction by itself.
const endedOrphan = "ended a transaction that no coordinator knew to be open"

// hear raises an alarm for a line that tells of harm which the cluster may hide from the
// clients: an error on a sound disk, the loss of committed records, or an orphan.
func (c *cluster) hear(m *machine, line string) {
	alarming := strings.HasPrefix(line, "level=ERROR") && !m.unsound.Load() ||
		strings.Contains(line, "dropping committed records") || strings.Contains(line, endedOrphan)
	if alarming || *showLogs {
		c.note("    %d: %s", m.id, line)
	}
	if alarming {
		c.trace.mu.Lock()
		defer c.trace.mu.Unlock()
		c.trace.alarms = append(c.trace.alarms, fmt.Errorf("node %d logged %s", m.id, line))
	}
}

func (t *transcript) alarm() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return errors.Join(t.alarms...)
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}
