package config

import (
	"math"
	"time"
)

// Cleaner holds the broker's settings for log compaction.
type Cleaner struct {
	Threads int // 0: nothing is compacted
	Backoff time.Duration
	// These two are shared by the threads.
	MapBytes       int64
	BytesPerSecond float64
}

func (l *Live) newCleaner() Cleaner {
	value := func(name string) string { return l.resolve(brokerKey("log.cleaner." + name)).value }
	c := Cleaner{
		Backoff:        toDuration(value("backoff.ms")),
		MapBytes:       max(toInt(value("dedupe.buffer.size")), 0),
		BytesPerSecond: toFloat(value("io.max.bytes.per.second")),
	}
	if value("enable") == "true" {
		c.Threads = int(toInt(value("threads")))
	}
	if c.BytesPerSecond <= 0 {
		c.BytesPerSecond = math.MaxFloat64
	}
	return c
}
