package membership

import (
	"log/slog"
	"testing"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

func TestALeaderThatCatchesUpAsAMoveEndsIsNoCauseForAWarning(t *testing.T) {
	old := metadata.Partition{Leader: 1, ISR: []ids.NodeID{1, 3}, Move: &metadata.Move{}}
	if got := turnOf(old, metadata.Partition{Leader: 2, ISR: []ids.NodeID{2, 3}}); got.level != slog.LevelInfo {
		t.Errorf("the end of a move is told as %q", got.message)
	}
	if got := turnOf(old, metadata.Partition{Leader: 2, ISR: []ids.NodeID{2}, Move: old.Move}); got.level != slog.LevelWarn {
		t.Errorf("an unclean election is told as %q", got.message)
	}
}
