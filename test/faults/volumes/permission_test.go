//go:build volumes && linux

package volumes

import (
	"os"
	"path/filepath"
	"testing"
)

const deniedReason = "permission denied"

func TestABrokerBootsWithoutANewDirectoryThatItMayNotWrite(t *testing.T) {
	t.Parallel()
	for name, below := range map[string]string{"existing": "", "to be made": "logs"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, nil)
			mountTmpfs(t, n.main)
			root := mountTmpfs(t, n.spare).path
			n.spare = filepath.Join(root, below)
			n.logDirs = []string{n.main, n.spare}
			must(t, os.Chmod(root, 0o555))
			n.checkBootsWithoutSpare(deniedReason)

			must(t, os.Chmod(root, 0o755))
			n.readmit()
			n.checkSpareTakesPartitions()
			n.stop()
		})
	}
}

func TestAUsedDirectoryThatMayNotBeWrittenKeepsItsRecords(t *testing.T) {
	t.Parallel()
	n := newNode(t, nil)
	mountTmpfs(t, n.main)
	mountTmpfs(t, n.spare)
	inMain, inSpare := n.startWithRecords()
	n.Kill()
	must(t, os.Chmod(n.spare, 0o555))
	n.start()
	n.awaitOffline(deniedReason)
	inSpare.awaitUnavailable()
	inMain.checkServed()
	n.refusesToReadmit(deniedReason)

	must(t, os.Chmod(n.spare, 0o755))
	n.readmit()
	inSpare.checkServed()
	n.stop()
}

func TestABrokerExitsIfItMayNotWriteItsMetadata(t *testing.T) {
	t.Parallel()
	n := newNode(t, nil)
	must(t, os.Mkdir(n.main, 0o555))
	n.refusesToStart(n.main, deniedReason)
}
