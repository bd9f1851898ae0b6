//go:build ecosystem

package ecosystem

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/odradek-mq/odradek/test/kafka"
)

func TestStreamsKeepsExactBalancesThroughKills(t *testing.T) {
	streams := build(t, "streams", kafka.Java())
	r := newRig(t, depositPartitions)
	state := filepath.Join(r.dir, "state")
	r.command = func() *exec.Cmd { return streams.command("Balances", r.servers(), state) }
	r.feedDeposits()
	r.startApplication()
	r.awaitProgress("the start")

	// A new process finds its predecessor's transactional id in the state directory, and fences it.
	r.killApplication()
	r.killBrokers()
	// The balances can now come only from the changelog, past the aborted ones in it.
	r.killApplication(storeDirs(state)...)
	r.judge()
}

// storeDirs returns the directories of the tasks that keep balances, which are those after the repartition.
func storeDirs(state string) (dirs []string) {
	for partition := range depositPartitions {
		dirs = append(dirs, filepath.Join(state, group, fmt.Sprint("1_", partition)))
	}
	return dirs
}
