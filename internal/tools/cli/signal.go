package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// exitSignalled plus a signal's number is what shells report for a process that
// the signal ended.
const exitSignalled = 128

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
