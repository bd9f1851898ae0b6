package host

import (
	"encoding/binary"
	"os"
	"time"
)

// Ticker ticks with the kernel's precision and loses no tick. Go's own timers
// fire up to a millisecond late, which is more than the latency to be measured.
type Ticker struct {
	timer    *os.File
	start    time.Time
	interval time.Duration
	owed     uint64 // ticks that have happened and that Wait has not yet returned
}

// NewTicker starts a ticker.
func NewTicker(interval time.Duration) (*Ticker, error) {
	start := time.Now()
	timer, err := periodicTimer(interval)
	if err != nil {
		return nil, err
	}
	return &Ticker{timer: timer, start: start, interval: interval}, nil
}

// Due returns the time of a tick, counting from 0. It is safe for concurrent use.
func (t *Ticker) Due(tick int) time.Time {
	return t.start.Add(time.Duration(tick+1) * t.interval)
}

// Wait returns once for each tick, and never before it is due.
func (t *Ticker) Wait() error {
	if t.owed == 0 {
		var count [8]byte
		if _, err := t.timer.Read(count[:]); err != nil {
			return err
		}
		t.owed = binary.NativeEndian.Uint64(count[:])
	}
	t.owed--
	return nil
}

// Close stops the ticker.
func (t *Ticker) Close() error { return t.timer.Close() }
