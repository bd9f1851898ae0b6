package cli

import (
	"errors"
	"log/slog"
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// heapShare is how much of a container's memory Go may take before it collects harder.
// The container is also charged for sockets and for pages that are yet to be written.
const heapShare = 0.8

// fitMemory keeps garbage from getting the process killed: Go lets a heap double between
// collections, and knows nothing of a container's limit. GOMEMLIMIT overrides it. It is
// the command's business, since a program that embeds a broker has a heap of its own.
func fitMemory(logger *slog.Logger, container memlimit.Provider) {
	switch limit, err := memlimit.Set(memlimit.WithProvider(container), memlimit.WithRatio(heapShare)); {
	case errors.Is(err, memlimit.ErrNoCgroup), errors.Is(err, memlimit.ErrCgroupsNotSupported):
	case err != nil:
		logger.Warn("cannot tell how much memory there is; set GOMEMLIMIT if it is limited", "error", err)
	case limit < math.MaxInt64:
		logger.Info("collecting garbage to stay within a limit", "mib", limit>>20)
	}
}
