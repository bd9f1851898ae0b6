package group

import "github.com/odradek-mq/odradek/internal/coordinator"

// scheduleExpiry sees to it that a sweep is due. A shard with no group has none.
func (s *state) scheduleExpiry(op *coordinator.Op) {
	if timer := (coordinator.TimerKey{Owner: shardTimers, Kind: "expiry"}); !op.IsSet(timer) {
		op.After(timer, s.env.Settings.Groups.RetentionCheckInterval, s.expire)
	}
}

// expire removes expired offsets, and the groups that have neither offsets nor
// members. What the log will not take now is left for the next sweep.
func (s *state) expire(op *coordinator.Op) {
	for id, g := range s.groups.All() {
		if s.offsets.Expire(op, g) == nil && !s.offsets.Has(id) && g.CheckDelete() == nil {
			_ = s.remove(op, g)
		}
	}
	if s.groups.Len() > 0 {
		s.scheduleExpiry(op)
	}
}
