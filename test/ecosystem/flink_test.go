//go:build ecosystem

package ecosystem

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/odradek-mq/odradek/test/kafka"
)

// flinkJava is the newest JDK that Flink supports fully.
const flinkJava = 17

func TestFlinkKeepsExactBalancesThroughKills(t *testing.T) {
	java, err := kafka.JavaOf(flinkJava)
	if err != nil {
		t.Fatal(err)
	}
	flink := build(t, "flink", java)
	r := newRig(t, depositPartitions)
	job := flinkJob{rig: r, checkpoints: filepath.Join(r.dir, "checkpoints"), stall: filepath.Join(r.dir, "stall")}
	r.command = func() *exec.Cmd {
		return flink.command("Balances", r.servers(), job.checkpoints, job.stall, job.lastCheckpoint())
	}
	r.feedDeposits()
	r.startApplication()
	r.awaitProgress("the start")

	r.killApplication()
	r.killBrokers()
	job.killBeforeCommit()
	r.judge()
}

type flinkJob struct {
	*rig
	checkpoints, stall string
}

// lastCheckpoint returns the directory of the newest complete checkpoint, or "" if there is none.
func (j flinkJob) lastCheckpoint() string {
	j.t.Helper()
	// Each process has a job id of its own, and goes on counting from the checkpoint that it restored.
	complete, err := filepath.Glob(filepath.Join(j.checkpoints, "*", "chk-*", "_metadata"))
	j.must(err)
	if len(complete) == 0 {
		return ""
	}
	return filepath.Dir(slices.MaxFunc(complete, func(a, b string) int {
		a, b = filepath.Base(filepath.Dir(a)), filepath.Base(filepath.Dir(b))
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	}))
}

// killBeforeCommit kills the job between a checkpoint and the commit of its transactions, and
// every broker with it. The next process will not write those records again, so it has to
// commit the transactions of the dead one, whose producer ids and epochs are in the checkpoint.
func (j flinkJob) killBeforeCommit() {
	j.t.Helper()
	j.must(os.Mkdir(j.stall, 0o755))
	j.await("a checkpoint that is complete and stalled", func(context.Context) error {
		last := j.lastCheckpoint()
		if last == "" {
			return errors.New("no checkpoint is complete")
		}
		_, err := os.Stat(filepath.Join(j.stall, filepath.Base(last)))
		return err
	})
	open := j.freezeInTransaction()
	j.app.Kill()
	j.cluster.Kill()

	j.must(os.RemoveAll(j.stall))
	j.must(j.cluster.Start(j.ctx()))
	j.startApplication()
	j.awaitProgress("killing the job and all brokers between a checkpoint and its commit")
	if !slices.ContainsFunc(open, j.committed) {
		j.t.Fatalf("the restored job committed none of the transactions %+v", open)
	}
}
