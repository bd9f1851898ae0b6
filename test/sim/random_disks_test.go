package sim

import (
	"fmt"
	"time"
)

// maxStalls bounds the long hangs of one disk, which is left out for longer after each.
const maxStalls = 2

func (s *schedule) drawDiskSettings() []string {
	settings := []string{impatient}
	if s.rand.IntN(2) == 0 {
		settings = append(settings, fmt.Sprint("replica.alter.log.dirs.io.max.bytes.per.second=", moveRate))
	}
	if s.scrubbed {
		settings = append(settings, eagerScrub...)
	}
	return settings
}

func (s *schedule) anyDisk() (id int32, dir string) {
	id = s.anyNode()
	return id, pick(s.rand, s.storageOf(id).paths()...)
}

// failOne is as bad as a power cut, since a failed sync drops what was not synced.
func (s *schedule) failOne() {
	id, dir := s.anyDisk()
	what, after := pick(s.rand, oneChange, everything, syncs, reads, theDevice), pick(s.rand, 0, s.rand.IntN(40))
	if s.synced || !s.spent {
		s.spent = s.spent || !s.synced
		s.failDisk(id, dir, what, after)
	}
}

// destroyOne is as bad as a wipe. It spares the metadata, whose loss is one.
func (s *schedule) destroyOne() {
	id := s.anyBroker()
	if s.storage == oneDisk {
		return
	}
	dir := pick(s.rand, s.storage.paths()[1:]...)
	s.affordLoss()
	s.destroyDisk(id, dir)
	// A later fault may leave it as the only one in sync, for as long as the controller counts on it.
	if s.minISR == 1 {
		s.await("the disk is given up", progressTime, func() error {
			if s.storage.logDirs == 1 {
				return s.checkBrokers(s.others(id)[0], s.brokers-1)
			}
			return s.checkOffline(id, dir)
		})
		time.Sleep(moment)
	}
}

// hangOne destroys nothing, so any number may hang at once.
func (s *schedule) hangOne() {
	id, dir := s.anyDisk()
	hang := trouble{
		symptom: pick(s.rand, oneChange, oneOperation, everything, syncs, reads), spare: pick(s.rand, 0, s.rand.IntN(40)),
		lasts: time.Duration(s.rand.Int64N(int64(briefHang))),
	}
	if d := s.machine(id).disks.under(dir); s.rand.IntN(3) > 0 && d.stalls < maxStalls {
		d.stalls++
		hang.lasts, hang.relapse = ioTime-briefHang/4+3*hang.lasts, pick(s.rand, 0, s.rand.IntN(40))
	}
	s.hangDisk(id, dir, hang)
}

// fillOne spares a disk that may have no reserve yet.
func (s *schedule) fillOne() {
	if id, dir := s.anyDisk(); s.machine(id).disks.under(dir).hasReserve() {
		s.fillDisk(id, dir)
	}
}

// mendOne mends the disks of one node, which takes them back as it runs or at its next start.
func (s *schedule) mendOne() {
	id := s.anyNode()
	if s.rand.IntN(3) == 0 {
		s.kill(id)
	}
	s.note("mend the disks of %d", id)
	s.healDisks(id)
}

// shift moves a broker's replicas between its directories. It may then send one elsewhere
// after all, or strike the node in the middle of it.
func (s *schedule) shift() {
	id := s.anyBroker()
	if s.storage.logDirs == 1 {
		return
	}
	for range 1 + s.rand.IntN(3) {
		name, partition := s.anyPartition()
		for range 1 + s.rand.IntN(2) {
			dir := pick(s.rand, s.storage.logPaths()...)
			s.meanwhile(fmt.Sprintf("ask %d to move %s[%d] to %s", id, name, partition, dir), func() error {
				return s.moveToDir(id, name, partition, dir)
			})
			time.Sleep(time.Duration(s.rand.Int64N(int64(5 * syncTime))))
		}
	}
	if s.rand.IntN(3) == 0 {
		crash := s.kill
		if s.rand.IntN(2) == 0 && (s.synced || !s.spent) {
			crash, s.spent = s.cutPower, s.spent || !s.synced
		}
		s.atDiskOp(id, 1+s.rand.Int64N(80), crash)
	}
}

// rotOne is as bad as a wipe, for the records that it strikes.
func (s *schedule) rotOne() {
	id, choice := s.anyBroker(), s.rand.Int()
	for log := range logNames {
		if s.scrubbed && s.brokers > 1 && s.rot(id, log, choice) {
			s.fresh, s.spent = false, true
		}
	}
	// As after a wipe, a later fault may leave it as the only one in sync, and a start may then cut the damage out.
	if s.spent && s.minISR == 1 {
		s.await("the damage is repaired", repairTime, s.checkSegments)
	}
}
