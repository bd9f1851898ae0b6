//go:build volumes && linux

package volumes

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sys/unix"
)

const readOnlyReason = "read-only file system"

// onEachFileSystem runs a test with each way to mount an ordinary volume.
func onEachFileSystem(t *testing.T, test func(t *testing.T, mount func(*testing.T, string) *volume)) {
	t.Helper()
	for name, mount := range map[string]func(*testing.T, string) *volume{"tmpfs": mountTmpfs, "ext4": mountExt4} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, mount)
		})
	}
}

func TestAVolumeThatIsReadOnlyAtStartIsReadmittedOnceItIsWritable(t *testing.T) {
	t.Parallel()
	onEachFileSystem(t, func(t *testing.T, mount func(*testing.T, string) *volume) {
		n := newNode(t, nil)
		mount(t, n.main)
		spare := mount(t, n.spare)
		inMain, inSpare := n.startWithRecords()
		n.Kill()
		spare.remountReadOnly()
		n.start()
		n.awaitOffline(readOnlyReason)
		inSpare.awaitUnavailable()
		inMain.checkServed()
		n.refusesToReadmit(readOnlyReason)

		spare.remountReadWrite()
		n.readmit()
		inSpare.checkServed()
		n.stop()
	})
}

// checkFailsAtNextWrite requires that a write to a volume which has turned read-only takes only that offline.
func (n *node) checkFailsAtNextWrite(inMain, inSpare *ledger) {
	n.t.Helper()
	if err := inSpare.offer(1); !errors.Is(err, kerr.KafkaStorageError) {
		n.t.Fatalf("producing to a read-only volume gave %v, want KAFKA_STORAGE_ERROR", err)
	}
	n.awaitOffline(readOnlyReason)
	inSpare.awaitUnavailable()
	inMain.checkServed()
}

// The kernel refuses a remount while the broker has files open, so a file system turns
// read-only under it only of its own accord.
func TestAVolumeThatTurnsReadOnlyUnderABrokerIsReadmittedWithNoRestart(t *testing.T) {
	t.Parallel()
	t.Run("fuse", func(t *testing.T) {
		t.Parallel()
		n := newNode(t, nil)
		mountTmpfs(t, n.main)
		spare := mountFaulty(t, n.spare)
		inMain, inSpare := n.startWithRecords()
		spare.fail(unix.EROFS)
		n.checkFailsAtNextWrite(inMain, inSpare)

		spare.fail(0)
		n.readmit()
		inSpare.checkServed()
		n.stop()
	})
	t.Run("ext4", func(t *testing.T) {
		t.Parallel()
		n := newNode(t, nil)
		mountExt4(t, n.main)
		spare := mountExt4(t, n.spare)
		inMain, inSpare := n.startWithRecords()
		spare.raiseExt4Error()
		n.checkFailsAtNextWrite(inMain, inSpare)

		spare.unmount()
		spare.mount()
		n.readmit()
		inSpare.checkServed()
		n.stop()
	})
}
