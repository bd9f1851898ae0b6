package quorum

import (
	"log/slog"
	"math"
	"strings"
	"testing"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/odradek-mq/odradek/internal/vfs"
)

func TestALogWithNumbersThatNoNodeWritesIsRefusedByName(t *testing.T) {
	type numbers struct{ voter, snapshotTerm, entryTerm, term uint64 }
	for n, sound := range map[numbers]bool{
		{7, 2, 2, 3}: true, {7, 2, 2, math.MaxUint64}: false, {7, 2, 1, 3}: false, {7, 2, 4, 3}: false, {7, 0, 2, 3}: false, {0, 2, 2, 3}: false,
	} {
		disk, logger := vfs.NewMem(1), slog.New(slog.DiscardHandler)
		s, _, err := openStore(disk, "/", logger)
		if err != nil {
			t.Fatal(err)
		}
		s.id, s.hardState = 7, &raftpb.HardState{Term: &n.term, Commit: new(uint64(1))}
		at := &raftpb.SnapshotMetadata{Index: new(uint64(1)), Term: &n.snapshotTerm, ConfState: &raftpb.ConfState{Voters: []uint64{n.voter}}}
		if err := s.rewrite(&raftpb.Snapshot{Metadata: at}, []*raftpb.Entry{{Index: new(uint64(2)), Term: &n.entryTerm}}); err != nil {
			t.Fatal(err)
		}
		if _, err = Open(disk, "/", logger); (err == nil) != sound || !sound && !strings.Contains(err.Error(), s.path) {
			t.Errorf("%+v gives %v", n, err)
		}
	}
}
