package group

import (
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/offsets"
)

// expiryTimer is set for the next sweep, or for the next step of one.
func expiryTimer() coordinator.TimerKey {
	return coordinator.TimerKey{Owner: kind.ShardTimers, Kind: "expiry"}
}

// scheduleExpiry sees to it that a sweep is due. A shard with no group has none.
func (s *state) scheduleExpiry(op *coordinator.Op) {
	if s.groups.Len() > 0 && !op.IsSet(expiryTimer()) {
		op.After(expiryTimer(), s.env.Settings.Groups.RetentionCheckInterval, s.sweep)
	}
}

func (s *state) sweep(op *coordinator.Op) {
	groups := make([]string, 0, s.groups.Len())
	for id := range s.groups.All() {
		groups = append(groups, id)
	}
	offsets.Sweep(op, expiryTimer(), groups, s.expire, s.scheduleExpiry)
}

// expire removes a group's expired offsets, and the group if it then has neither
// offsets nor members. What the log will not take now is left for the next sweep.
func (s *state) expire(op *coordinator.Op, id string, budget *offsets.Budget) {
	g := s.group(id)
	if g != nil && s.offsets.Expire(op, budget, g) == nil && !s.offsets.Has(id) && g.CheckDelete() == nil {
		_ = s.remove(op, g)
	}
}
