package quorum

import (
	"context"
	"fmt"
	"log/slog"
)

// raftLogger adapts slog for Raft. What Raft calls information is the routine
// of every start, so it is logged as debug; what it calls fatal is a broken
// invariant, so it panics and leaves an embedder's process its say.
type raftLogger struct {
	logger *slog.Logger
}

func (l raftLogger) logf(level slog.Level, format string, v ...any) {
	if ctx := context.Background(); l.logger.Enabled(ctx, level) {
		l.logger.Log(ctx, level, "raft", "event", fmt.Sprintf(format, v...))
	}
}

func (l raftLogger) Debugf(format string, v ...any)   { l.logf(slog.LevelDebug, format, v...) }
func (l raftLogger) Infof(format string, v ...any)    { l.logf(slog.LevelDebug, format, v...) }
func (l raftLogger) Warningf(format string, v ...any) { l.logf(slog.LevelWarn, format, v...) }
func (l raftLogger) Errorf(format string, v ...any)   { l.logf(slog.LevelError, format, v...) }
func (l raftLogger) Fatalf(format string, v ...any)   { l.Panicf(format, v...) }
func (l raftLogger) Panicf(format string, v ...any)   { panic("raft: " + fmt.Sprintf(format, v...)) }

func (l raftLogger) Debug(v ...any)   { l.Debugf("%s", fmt.Sprint(v...)) }
func (l raftLogger) Info(v ...any)    { l.Infof("%s", fmt.Sprint(v...)) }
func (l raftLogger) Warning(v ...any) { l.Warningf("%s", fmt.Sprint(v...)) }
func (l raftLogger) Error(v ...any)   { l.Errorf("%s", fmt.Sprint(v...)) }
func (l raftLogger) Fatal(v ...any)   { l.Fatalf("%s", fmt.Sprint(v...)) }
func (l raftLogger) Panic(v ...any)   { l.Panicf("%s", fmt.Sprint(v...)) }
