package api

import (
	"context"
	"time"
)

// catchUpWait is within the time-out of any client, and ample for a round trip to the controller.
const catchUpWait = time.Second

// catchesUp reports whether the node has learnt all that its cluster has decided.
//
// A consumer that is told that its position does not exist resets it, and so reads records
// twice or never. A leader that may have been replaced therefore says so only after this,
// and otherwise answers NOT_LEADER_OR_FOLLOWER.
func (s *Service) catchesUp(ctx context.Context) bool {
	if !s.Member.InTouch() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	return s.Member.CatchUp(ctx) == nil
}
