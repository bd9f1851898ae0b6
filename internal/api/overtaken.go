package api

import (
	"context"
	"time"

	"github.com/odradek-mq/odradek/internal/replica"
)

// catchUpWait is within the time-out of any client, and ample for a round trip to the controller.
const catchUpWait = time.Second

// catchesUp reports whether the node has learnt all that its cluster has decided.
//
// A consumer that is told that its position does not exist resets it, and so reads records
// twice or never. A producer that is told of a gap in its sequence gives up, or starts anew.
// Either may have come from a later leader, so a leader says such things only after this,
// and otherwise answers NOT_LEADER_OR_FOLLOWER.
func (s *Service) catchesUp(ctx context.Context) bool {
	if !s.Member.InTouch() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	return s.Member.CatchUp(ctx) == nil
}

// stillLeads catches up at most once for a request. It may be called for several writes at once.
func (p *produceReply) stillLeads(partition *replica.Partition) bool {
	p.catchingUp.Do(func() { p.caughtUp = p.service.catchesUp(context.Background()) })
	leader, _ := partition.Leader()
	return p.caughtUp && leader == p.service.Settings.NodeID
}
