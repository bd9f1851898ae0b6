package queue

import (
	"log/slog"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// maxFetchSize caps each size that a broker is told.
	maxFetchSize = 1 << 30
	// minResponseBytes lets a default response hold a batch of the largest size that
	// brokers take by default, which is sent whatever the size of the fetch.
	minResponseBytes = 2 << 20
)

// Fetch tunes how records are read. A size over 1 GiB counts as that, but for MaxBufferedBytes.
type Fetch struct {
	// MaxRecords is the most that one poll takes, and that AtMostOnce commits ahead in a
	// partition. It is 500 by default.
	MaxRecords int
	// A broker answers once it has MinBytes, 1 by default, or after MaxWait, 5 s by default.
	MinBytes int
	MaxWait  time.Duration
	// MaxBytes bounds a broker's answer, and is 50 MiB by default.
	MaxBytes int
	// MaxPartitionBytes bounds one partition in it, and is 1 MiB by default.
	MaxPartitionBytes int
	// MaxResponseBytes is the largest answer that is read, and must not be below MaxBytes.
	// By default it is twice that, and at least 2 MiB.
	MaxResponseBytes int
	// MaxConcurrent bounds the fetches at a time, which are one for each broker by default.
	MaxConcurrent int
	// MostLaggingFirst asks first for the partitions that are furthest behind.
	MostLaggingFirst bool
	// MaxBufferedBytes bounds the records that wait for a handler, and is 64 MiB by default.
	// A partition that holds its equal share is paused.
	MaxBufferedBytes int
}

func (c *Fetch) complete(f *faults, logger *slog.Logger) {
	size := func(name string, field *int, def int) {
		if orDefault(f, name, field, min(def, maxFetchSize)); *field > maxFetchSize {
			logger.Info("a size is capped at 1 GiB", "setting", name, "asked", *field)
			*field = maxFetchSize
		}
	}
	size("Fetch.MinBytes", &c.MinBytes, 1)
	size("Fetch.MaxBytes", &c.MaxBytes, 50<<20)
	size("Fetch.MaxPartitionBytes", &c.MaxPartitionBytes, 1<<20)
	size("Fetch.MaxResponseBytes", &c.MaxResponseBytes, max(2*min(c.MaxBytes, maxFetchSize/2), minResponseBytes))
	f.addIf(c.MaxResponseBytes < c.MaxBytes, "Fetch.MaxResponseBytes, %d, is below Fetch.MaxBytes, %d", c.MaxResponseBytes, c.MaxBytes)

	orDefault(f, "Fetch.MaxRecords", &c.MaxRecords, 500)
	orDefault(f, "Fetch.MaxWait", &c.MaxWait, 5*time.Second)
	f.addIf(c.MaxWait.Milliseconds() > math.MaxInt32, "Fetch.MaxWait is %v, and cannot be over 24 days", c.MaxWait)
	orDefault(f, "Fetch.MaxConcurrent", &c.MaxConcurrent, 0)
	orDefault(f, "Fetch.MaxBufferedBytes", &c.MaxBufferedBytes, 64<<20)
}

func (c *Fetch) options() []kgo.Opt {
	opts := []kgo.Opt{
		kgo.FetchMinBytes(int32(c.MinBytes)), kgo.FetchMaxWait(c.MaxWait), kgo.FetchMaxBytes(int32(c.MaxBytes)),
		kgo.FetchMaxPartitionBytes(int32(c.MaxPartitionBytes)), kgo.BrokerMaxReadBytes(int32(max(c.MaxResponseBytes, c.MaxBytes))),
	}
	if c.MaxConcurrent > 0 {
		opts = append(opts, kgo.MaxConcurrentFetches(c.MaxConcurrent))
	}
	if c.MostLaggingFirst {
		opts = append(opts, kgo.ConsumePreferringLagFn(kgo.PreferLagAt(1)))
	}
	return opts
}
