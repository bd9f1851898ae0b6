package logdir

import (
	"cmp"
	"math"
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
)

// Claim is what is known of a replica that the metadata places on this node.
type Claim struct {
	// Recorded is the directory that the metadata has it in, or zero.
	Recorded ids.DirID
	// Preferred, if not nil, is where a replica that is in no directory should go.
	Preferred *Dir
	// Essential lets its appends draw on the reserve of a full disk.
	Essential bool
	// Stored is told each time that the log is stored further, as Log describes.
	Stored func(log.Mark)
}

// Take returns the log of a partition: one that was recovered, or else a new one.
//
// If the recorded directory is offline, so is the log. No other copy is known to have
// all that was committed, and a new one certainly has not.
func (s *Set) Take(id ids.Partition, claim Claim) *Log {
	home := s.dirWith(claim.Recorded)
	if home == nil || !home.offline() && !home.hasUnclaimed(id) {
		// The operator may have moved its files.
		home = cmp.Or(first(s.Dirs(), func(d *Dir) bool { return !d.offline() && d.hasUnclaimed(id) }), home)
	}
	if home == nil {
		home = s.place(claim.Preferred)
	}
	l := home.take(id)
	l.stored, l.essential = claim.Stored, claim.Essential
	for _, d := range s.Dirs() {
		if d != home && !home.offline() && d.hasUnclaimed(id) {
			d.dropDuplicate(d.take(id), l)
		}
	}
	return l
}

// place returns the directory for a new log: the one with the most free space for each
// of its logs, among those that are best able to take one.
func (s *Set) place(preferred *Dir) *Dir {
	fitness := func(d *Dir) int {
		switch {
		case d.offline():
			return 0
		case s.Cordoned(d):
			return 1
		case d == preferred:
			return 4
		case d.disk.Full():
			return 2
		}
		return 3
	}
	return slices.MaxFunc(s.Dirs(), func(a, b *Dir) int {
		return cmp.Or(cmp.Compare(fitness(a), fitness(b)), compareRoom(a, b))
	})
}

// spaceNoise is the share by which two measures of one volume's free space may differ.
const spaceNoise = 0.01

// compareRoom compares the free space that each log would have, were there one more.
func compareRoom(a, b *Dir) int {
	freeA, freeB := float64(a.disk.Usable()+1), float64(b.disk.Usable()+1)
	if math.Abs(freeA-freeB) < spaceNoise*freeA {
		freeB = freeA
	}
	return cmp.Compare(freeA/float64(a.count()+1), freeB/float64(b.count()+1))
}

func (d *Dir) count() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.berths)
}

// Outlived reports whether l is in a failed directory that has since been readmitted or
// replaced. Take then has another log for its partition.
func (s *Set) Outlived(l *Log) bool {
	d := l.Dir()
	if !d.offline() {
		return false
	}
	now := s.dirWith(d.ID())
	return now == nil || now != d && !now.offline()
}

// Remove closes logs and deletes their files. Their names are free when it
// returns; the space comes back in the background.
func (s *Set) Remove(logs []*Log) {
	berths := make(map[*Dir][]*berth)
	for _, l := range logs {
		for _, b := range l.closeAll() {
			berths[b.dir] = append(berths[b.dir], b)
		}
	}
	for d, list := range berths {
		d.discard(list, d.moveToTrash)
	}
}

// Fate is what becomes of a recovered log that has not been taken.
type Fate int8

const (
	// Keep leaves the log for Take.
	Keep Fate = iota
	// Delete is for a log that the metadata knows this node to have no use for.
	Delete
	// SetAside is for any other, in case it is the metadata that is wrong.
	SetAside
)

// DisposeRest gives each recovered log that has not been taken its fate. One that is
// to be kept goes too, if its partition is in use in another directory.
func (s *Set) DisposeRest(fate func(ids.Partition) Fate) {
	for _, d := range s.Dirs() {
		rest := make(map[Fate][]*berth)
		for _, id := range d.unclaimedIDs() {
			if f := fate(id); f != Keep {
				rest[f] = append(rest[f], d.take(id).closeAll()...)
			} else if used := s.inUse(id); used != nil {
				d.dropDuplicate(d.take(id), used)
			}
		}
		d.discard(rest[Delete], d.moveToTrash)
		d.discard(rest[SetAside], d.setAside)
	}
}

// inUse returns the log of a partition that was taken from a directory that is online, or nil.
func (s *Set) inUse(id ids.Partition) *Log {
	for _, d := range s.Dirs() {
		if l := d.taken(id); l != nil && !d.offline() {
			return l
		}
	}
	return nil
}

// dropDuplicate deletes a second copy that has nothing which the one in use lacks, as
// a crash during a move leaves one. Any other it sets aside.
func (d *Dir) dropDuplicate(duplicate, used *Log) {
	end := duplicate.End().Offset
	_, repaired := used.FirstLost()
	covered := end <= used.End().Offset && (end <= used.Start() || used.EpochAt(end-1) == duplicate.EpochAt(end-1))
	move := d.setAside
	if covered && !repaired {
		move = d.moveToTrash
	}
	d.discard(duplicate.closeAll(), move)
}
