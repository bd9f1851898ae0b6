//go:build volumes && linux

package volumes

import (
	"os"
	"path/filepath"
	"testing"
)

// checkBootsWithoutSpare requires that all new partitions go to the main directory, and work.
func (n *node) checkBootsWithoutSpare(reason string) {
	n.t.Helper()
	n.start()
	n.awaitOffline(reason)
	for _, l := range n.createTopic("without", 2, nil) {
		l.checkServed()
	}
}

// checkSpareTakesPartitions requires that the spare directory, which has none, gets the next.
func (n *node) checkSpareTakesPartitions() {
	n.t.Helper()
	n.createTopic("with", 1, nil)[0].checkServed()
	n.awaitPartitionInSpare("with")
}

func TestABrokerBootsWithoutADirectoryThatAFileBlocks(t *testing.T) {
	t.Parallel()
	n := newNode(t, nil)
	must(t, os.WriteFile(n.spare, []byte("in the way"), 0o644))
	n.checkBootsWithoutSpare("not a directory")
	n.refusesToReadmit("not a directory")
	if kept, err := os.ReadFile(n.spare); string(kept) != "in the way" {
		t.Fatalf("the file now has %q (%v)", kept, err)
	}

	must(t, os.Remove(n.spare))
	n.readmit()
	n.checkSpareTakesPartitions()
	n.stop()
}

func TestABrokerExitsIfAFileBlocksADirectoryThatItNeeds(t *testing.T) {
	t.Parallel()
	for name, logDirs := range map[string]func(*node) []string{
		"the only one":       func(n *node) []string { return []string{n.main} },
		"that of metadata":   func(n *node) []string { return []string{n.main, n.spare} },
		"one below the file": func(n *node) []string { return []string{filepath.Join(n.main, "below")} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, nil)
			n.logDirs = logDirs(n)
			must(t, os.WriteFile(n.main, nil, 0o644))
			n.refusesToStart(n.logDirs[0], "not a directory")
		})
	}
}

func TestAVolumeThatHangsAtStartDoesNotHoldUpTheOthers(t *testing.T) {
	t.Parallel()
	n := newNode(t, shortIOTimeout)
	mountTmpfs(t, n.main)
	spare := mountFaulty(t, n.spare)
	inMain, inSpare := n.startWithRecords()
	n.stop()
	resume := spare.hang()
	n.start()
	n.awaitOffline(hungReason)
	inSpare.awaitUnavailable()
	inMain.checkServed()

	resume()
	inSpare.checkServed()
	n.stop()
}

func TestADirectoryListedTwiceThroughALinkStopsTheStart(t *testing.T) {
	t.Parallel()
	for name, exists := range map[string]bool{"existing": true, "new": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, nil)
			if exists {
				must(t, os.Mkdir(n.main, 0o755))
			}
			must(t, os.Symlink(n.main, n.spare))
			n.refusesToStart("listed twice", n.main, n.spare)
		})
	}
}

func TestLostAndFoundIsLeftAlone(t *testing.T) {
	t.Parallel()
	n := newNode(t, nil)
	mountTmpfs(t, n.main)
	mountTmpfs(t, n.spare)
	var salvaged []string
	for _, dir := range n.logDirs {
		file := filepath.Join(dir, "lost+found", "#12")
		must(t, os.Mkdir(filepath.Dir(file), 0)) // as closed to the broker as root's is
		must(t, os.WriteFile(file, nil, 0o644))
		salvaged = append(salvaged, file)
	}
	inMain, inSpare := n.startWithRecords()
	n.Kill()
	n.start()
	inMain.checkServed()
	inSpare.checkServed()
	n.stop()

	for _, file := range salvaged {
		_, err := os.Stat(file)
		must(t, err)
	}
	if n.countLines("lost+found") > 0 {
		t.Fatal("the log complains of lost+found")
	}
}
