package mutants

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A bug is some edits of the source under internal.
type bug struct {
	name string
	// verdict matches the checker's word for the harm. A panic or a line in a node's log does not count.
	verdict string
	edits   []edit
}

type edit struct{ file, old, new string }

const lostRecord = `lost: |two values: `

var bugs = []bug{
	{"acknowledges before the sync", lostRecord, []edit{
		{"storage/logdir/log.go", "stored = !gap && !l.syncRequired.Load()", "stored = !gap"},
	}},
	{"acknowledges before the followers have it", lostRecord, []edit{
		{"replica/append.go", "local := acks != allReplicas && (", "local := ("},
	}},
	{"truncates to the watermark", lostRecord, []edit{
		{"replica/role.go", "p.subscribe(next.leader, next.epoch)", "_ = p.cut(p.highWatermark(), p.log.Truncate); p.subscribe(next.leader, next.epoch)"},
	}},
	{"keeps what a new leader lacks", `two values: |replicas differ: `, []edit{
		{"replica/leader.go", "(agreed.Epoch < at.LastEpoch || agreed.End < at.End)", "at.End > end"},
	}},
	{"skips the duplicate check after a failover", `duplicate: `, []edit{
		{"storage/log/append.go", "if duplicate {", "if duplicate && original.BaseOffset >= l.epochs[len(l.epochs)-1].start {"},
	}},
	{"elects a replica that is behind", lostRecord, []edit{
		{"controller/election.go", "if p.allowsUncleanElection() {", "if true {"},
	}},
	{"trusts a node that has lost power", lostRecord, []edit{
		{"controller/brokers.go", "cleanEpoch == old.Epoch", "true"},
	}},
	{"drops a tombstone before every replica has it", `back from deletion: `, []edit{
		{"replica/watermark.go", "min(p.stable, p.everywhere)", "p.stable"},
		{"replica/purge.go", "if news.Purged <= end {", "if true {"},
	}},
	{"applies retention early", `expired early: `, []edit{
		{"storage/log/retention.go", "-newest > settings.RetentionMs", "-newest > settings.RetentionMs/4"},
	}},
	{"leaves quotas out of the metadata's snapshot", `decision lost: `, []edit{
		{"metadata/image.go", "im.quotas.records(emit)", "_ = emit"},
	}},
	{"shows aborted records", `abort visible: `, []edit{
		{"replica/read.go", "got.Records, got.Aborts, got.More", "got.Records, nil, got.More"},
	}},
	{"shows open transactions", `abort visible: `, []edit{
		{"replica/watermark.go", "stable: min(max(p.stable, start), p.watermark)", "stable: p.watermark"},
		{"storage/log/committed.go", "cuts, stable := l.cuts, l.stableUpTo(stable)", "cuts := l.cuts"},
	}},
	{"gives up a marker that fails", `left open: |torn: |commit lost: |abort visible: |stuck: `, []edit{
		{"coordinator/txn/completion.go", "m.marked(op, id, left, err, pause)", "m.marked(op, id, left[:0], err, pause)"},
	}},
	{"forgets the decisions of the last coordinator", `not ended: |stuck: `, []edit{
		{"coordinator/txn/machine.go", "m.takeOver(op, id, 0)", "_ = id"},
	}},
	{"confirms an offset before it is committed", `offset lost: `, []edit{
		{"coordinator/shard.go", "reply.release(l.written, deadline)", "reply.release(replica.Commit{}, deadline)"},
	}},
	{"takes commits from a member that was dropped", `two owners: `, []edit{
		{"coordinator/group/classic/offsets.go", "if c.Epoch < 0 && g.state == Empty || c.Unnamed() {", "if true {"},
	}},
	{"hands on a partition that is not yet revoked", `two owners: `, []edit{
		{"coordinator/group/consumer/reconcile.go", "g.owners.of(p.key()) == 0 || now.Revoking.has(p)", "true"},
	}},
}

// mutate returns each file that the bug changes, by its absolute path.
func (b bug) mutate(t *testing.T) map[string]string {
	files := map[string]string{}
	for _, e := range b.edits {
		path, err := filepath.Abs(filepath.Join("../../internal", e.file))
		if err != nil {
			t.Fatal(err)
		}
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if n := strings.Count(string(source), e.old); n != 1 {
			t.Fatalf("%s has %q %d times; give the bug %q its new place, and run make mutants", e.file, e.old, n, b.name)
		}
		files[path] = strings.Replace(string(source), e.old, e.new, 1)
	}
	return files
}

func TestEachBugStillHasItsPlace(t *testing.T) {
	for _, b := range bugs {
		if files := b.mutate(t); len(files) != len(b.edits) {
			t.Errorf("the bug %q edits one file twice, and the first edit would be lost", b.name)
		}
	}
}
