package compact

import (
	"testing"

	"github.com/odradek-mq/odradek/internal/vfs"
)

// A copy takes over the purge point with the first records, and so must never get a value
// whose tombstone lies below it: the next leader may have dropped that tombstone.
func TestThePurgePointNeverPassesATombstoneWhoseValueIsStillThere(t *testing.T) {
	for n, reached := int64(1), true; reached; n++ {
		leader, f := newFixture(t, 1), newFixture(t, 2)
		leader.put("a=1")
		f.catchUp(leader)
		leader.put("a")
		leader.put("b=1")
		leader.seal()
		leader.wantPass(true)
		f.catchUp(leader) // The tombstone comes with the time at which it may go.
		f.written, f.nowMs = leader.written, f.nowMs+1000
		f.seal()

		reached = f.crashDuring((*vfs.Mem).Kill, n, func() { _, _ = f.pass(unlimited) })
		if offsets := f.check(); f.log.Purged() > 1 && offsets[0] == 0 {
			t.Fatalf("after a kill at change %d, the purge point is %d and the log has offsets %v", n, f.log.Purged(), offsets)
		}
		leader.close()
		f.close()
	}
}
