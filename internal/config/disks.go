package config

import "time"

// Disks holds the fixed settings for the data directories.
type Disks struct {
	// IOTimeout is how long one operation may take before leadership moves away.
	IOTimeout time.Duration
	// ReserveBytes is what each directory holds back for a full disk, if its volume is large enough.
	ReserveBytes int64
	// MoveThreads is how many replicas move between directories at once: at least 1.
	MoveThreads int
}

// Scrub holds the settings for the background check of closed segments.
type Scrub struct {
	Interval       time.Duration // negative if the periodic scrub is off
	BytesPerSecond int64         // for each directory
}

func (ld *loader) loadDisks() {
	const threads = "num.replica.alter.log.dirs.threads"
	ld.Disks = Disks{
		IOTimeout:    toDuration(ld.value("log.dir.io.timeout.ms")),
		ReserveBytes: toInt(ld.value("log.dir.reserve.bytes")),
		MoveThreads:  len(ld.LogDirs),
	}
	if ld.isSet(threads) {
		ld.Disks.MoveThreads = max(int(toInt(ld.value(threads))), 1)
	}
	if ld.Roles.Broker && len(ld.LogDirs) > 0 && !ld.unsound("log.dirs", "log.dir") {
		if err := ld.checkCordon(ld.value(cordonKey)); err != nil {
			ld.fail(cordonKey, "%v", err)
		}
	}
}

func (l *Live) newScrub() Scrub {
	return Scrub{
		Interval:       toDuration(l.resolve(brokerKey("log.scrub.interval.ms")).value),
		BytesPerSecond: toInt(l.resolve(brokerKey("log.scrub.io.max.bytes.per.second")).value),
	}
}
