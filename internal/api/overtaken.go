package api

import (
	"context"
	"sync"
	"time"

	"github.com/odradek-mq/odradek/internal/membership"
)

// catchUpWait is within the time-out of any client, and ample for a round trip to the controller.
const catchUpWait = time.Second

// catchUp is one request's attempt to learn all that the cluster has decided.
//
// A consumer that is told that its position does not exist resets it, and so reads records
// twice or never. A producer that is told of a gap in its sequence gives up, or starts anew.
// Either may have come from a later leader, so a leader says such things only after this,
// and otherwise answers NOT_LEADER_OR_FOLLOWER.
type catchUp struct {
	once sync.Once
	done bool
}

// succeeds makes the attempt at its first call. It may be called for several partitions at once.
func (c *catchUp) succeeds(ctx context.Context, member *membership.Member) bool {
	c.once.Do(func() {
		ctx, cancel := context.WithTimeout(ctx, catchUpWait)
		defer cancel()
		c.done = member.InTouch() && member.CatchUp(ctx) == nil
	})
	return c.done
}
