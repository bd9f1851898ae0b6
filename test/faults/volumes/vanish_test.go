//go:build volumes && linux

package volumes

import (
	"os"
	"testing"
)

const vanishedReason = "no longer holds this node's data"

// checkWaitsForSpare requires that the node serves without the vanished volume, and takes it back.
func (n *node) checkWaitsForSpare(spare *volume, inMain, inSpare *ledger) {
	n.t.Helper()
	n.awaitOffline(vanishedReason)
	inSpare.awaitUnavailable()
	inMain.checkServed()
	n.refusesToReadmit("mount its disk")
	if written, err := os.ReadDir(n.spare); err != nil || len(written) > 0 {
		n.t.Fatalf("the mount point has %v (%v), want nothing", written, err)
	}

	spare.mount()
	n.readmit()
	inSpare.checkServed()
	n.stop()
}

func TestAVolumeThatIsNotMountedAtStartIsNotTakenForANewOne(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*node){"stopped": (*node).stop, "killed": (*node).Kill} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, nil)
			mountTmpfs(t, n.main)
			spare := mountTmpfs(t, n.spare)
			inMain, inSpare := n.startWithRecords()
			end(n)
			spare.unmount()
			n.start()
			n.checkWaitsForSpare(spare, inMain, inSpare)
		})
	}
}

func TestAVolumeThatVanishesUnderABrokerGoesOffline(t *testing.T) {
	t.Parallel()
	n := newNode(t, nil)
	mountTmpfs(t, n.main)
	spare := mountTmpfs(t, n.spare)
	inMain, inSpare := n.startWithRecords()
	spare.vanish()
	n.checkWaitsForSpare(spare, inMain, inSpare)
}

// A new partition is made by its path, which now leads to the mount point.
func TestAVolumeThatHasJustVanishedTakesNoFirstRecord(t *testing.T) {
	t.Parallel()
	n := newNode(t, nil)
	mountTmpfs(t, n.main)
	spare := mountTmpfs(t, n.spare)
	inMain, inSpare := n.startWithRecords()
	unwritten := n.createTopic("unwritten", 2, nil)[n.awaitPartitionInSpare("unwritten")]
	spare.vanish()
	if err := unwritten.offer(1); err == nil {
		t.Fatal("a record was acknowledged that is not on the volume")
	}
	n.checkWaitsForSpare(spare, inMain, inSpare)
}

func TestABrokerExitsWithoutTheVolumeOfItsMetadata(t *testing.T) {
	t.Parallel()
	n := newNode(t, nil)
	main := mountTmpfs(t, n.main)
	mountTmpfs(t, n.spare)
	inMain, inSpare := n.startWithRecords()
	main.vanish()
	n.awaitExit(n.main, "the metadata", vanishedReason)
	n.refusesToStart(n.main, "holds the metadata", vanishedReason)

	main.mount()
	n.start()
	inMain.checkServed()
	inSpare.checkServed()
}
