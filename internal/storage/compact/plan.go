// Package compact removes the records of a log that a later record with the same
// key has replaced, and those of aborted transactions. Offsets never change: what is
// removed leaves a gap.
//
// It works on a log's sealed segments through package logdir, and keeps no state
// of its own. Passes over different logs may run at once; those over one may not.
package compact

import (
	"math"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
)

// Plan is a pass that a log is due for.
type Plan struct {
	// Copied is for the caller to set if other replicas may copy the log.
	Copied bool

	// DirtyRatio is the share of the segments' bytes that no pass has seen, or that may go by now.
	DirtyRatio float64

	log        *logdir.Log
	settings   *config.Topic
	segments   []log.Extent // that may be compacted, from the log's first on
	dirty      ids.Offset   // where the part begins that no pass has seen
	stable     ids.Offset
	replicated ids.Offset
	aborts     aborts
}

// Spared tells of the tombstones and spent markers that a pass had to leave for a later one.
type Spared struct {
	bytes     int64
	end       ids.Offset // after the last of them
	horizonMs int64      // the latest of theirs
}

// minSparedBytes keeps a few tombstones from costing a small log a pass of their own.
const minSparedBytes = 64 << 10

// due returns their bytes if a pass would now remove them all, and otherwise 0.
func (s Spared) due(replicated ids.Offset, nowMs int64) int64 {
	if s.bytes < minSparedBytes || nowMs < s.horizonMs || replicated < s.end {
		return 0
	}
	return s.bytes
}

// Assess returns the pass that a log is due for, or nil. Records from stable on
// may yet be withdrawn, so they neither go nor replace others. Some replica may
// lack those from replicated on, so tombstones and markers there wait for a later
// pass: it would otherwise keep the values that they delete, or a transaction open.
// What the last pass spared counts as dirty once it may go, so an idle log sheds it too.
func Assess(l *logdir.Log, settings *config.Topic, spared Spared, stable, replicated ids.Offset, nowMs int64) (*Plan, error) {
	// The active segment is never compacted, so an idle one has to be sealed
	// for its records to meet their deadline.
	all := l.Extents()
	if late, err := overdue(l, all[len(all)-1], settings, nowMs); err != nil {
		return nil, err
	} else if late {
		if err := l.Seal(all[len(all)-1]); err != nil {
			return nil, err
		}
		all = l.Extents()
	}
	// A cut since the caller looked may have taken a marker. A later one voids the pass.
	if open := l.OpenTransactions(); len(open) > 0 {
		stable = min(stable, open[0].First)
	}

	p := &Plan{
		log: l, settings: settings, dirty: max(l.Cleaned(), l.Start()),
		stable: stable, replicated: replicated, aborts: aborts{log: l, stable: stable},
	}
	var dirtyBytes, totalBytes int64
	var late bool
	for _, e := range all[:len(all)-1] {
		if e.Next > stable {
			break
		}
		if e.Next > p.dirty {
			young, err := tooYoung(l, e, settings, nowMs)
			if err == nil && !young && !late {
				late, err = overdue(l, e, settings, nowMs)
			}
			if err != nil {
				return nil, err
			}
			if young {
				break
			}
			dirtyBytes += e.Size
		}
		p.segments, totalBytes = append(p.segments, e), totalBytes+e.Size
	}
	if dirtyBytes = min(dirtyBytes+spared.due(replicated, nowMs), totalBytes); dirtyBytes == 0 {
		return nil, nil
	}
	if p.DirtyRatio = float64(dirtyBytes) / float64(totalBytes); p.DirtyRatio <= settings.MinDirtyRatio && !late {
		return nil, nil
	}
	return p, nil
}

// tooYoung reports whether a segment has a record within min.compaction.lag.ms.
func tooYoung(l *logdir.Log, e log.Extent, settings *config.Topic, nowMs int64) (bool, error) {
	if settings.MinCompactionLagMs == 0 {
		return false, nil
	}
	newest, err := l.NewestTime(e)
	return nowMs-newest < settings.MinCompactionLagMs, err
}

// overdue reports whether a segment begins with records past max.compaction.lag.ms.
func overdue(l *logdir.Log, e log.Extent, settings *config.Topic, nowMs int64) (bool, error) {
	if settings.MaxCompactionLagMs == math.MaxInt64 {
		return false, nil
	}
	first, err := l.FirstTime(e)
	return first > 0 && nowMs-first > settings.MaxCompactionLagMs, err
}

// runs splits segments into runs that each fit in one segment even if they lose
// nothing, so that compaction also merges what it has shrunk before.
func runs(segments []log.Extent, segmentBytes int64) [][]log.Extent {
	var list [][]log.Extent
	for len(segments) > 0 {
		n, size := 1, segments[0].Size
		for ; n < len(segments) && size+segments[n].Size <= segmentBytes; n++ {
			size += segments[n].Size
		}
		list, segments = append(list, segments[:n]), segments[n:]
	}
	return list
}
