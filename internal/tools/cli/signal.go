package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// interruption is why a tool has stopped early.
type interruption struct{ signal syscall.Signal }

func (interruption) Error() string { return "interrupted" }

// interruptible returns a context that a signal cancels, so that a tool can tidy up. A second
// signal has its usual effect.
func interruptible(parent context.Context) (ctx context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		defer signal.Stop(signals)
		select {
		case first := <-signals:
			cancel(interruption{first.(syscall.Signal)})
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// untilSignal returns a context that the first SIGTERM or SIGINT cancels. A second
// ends the process at once, which is as safe as a crash. That is done here and not
// left to the default action, which process 1 of a container does not have.
func untilSignal(parent context.Context, logger *slog.Logger) (ctx context.Context, release func()) {
	ctx, cancel := context.WithCancel(parent)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		first, ok := <-signals
		if !ok {
			return
		}
		cancel()
		logger.Info("stopping; a second signal exits at once", "signal", first)
		if second, ok := <-signals; ok {
			os.Exit(exitSignalled + int(second.(syscall.Signal)))
		}
	})
	return ctx, func() {
		signal.Stop(signals)
		close(signals)
		watcher.Wait()
		cancel()
	}
}
