package txn

import (
	"time"

	"github.com/odradek-mq/odradek/internal/coordinator"
)

// maxExpiredAtOnce is how many ids one operation removes, before requests get a turn.
const maxExpiredAtOnce = 4096

// scheduleExpiry sees to it that a sweep is due. A shard with no id has none.
func (m *machine) scheduleExpiry(op *coordinator.Op, after time.Duration) {
	if sweep := timer("expiry", ""); m.identities.Len() > 0 && !op.IsSet(sweep) {
		op.After(sweep, after, m.expire)
	}
}

// expire removes the ids that have been idle for too long. What the log will not
// take now is left for the next sweep.
func (m *machine) expire(op *coordinator.Op) {
	var (
		expired    []string
		tombstones []coordinator.Record
	)
	cutoffMs, next := op.Now().UnixMilli()-m.settings.IDExpiration.Milliseconds(), m.settings.ExpiryInterval
	for id, i := range m.identities.All() {
		if len(expired) == maxExpiredAtOnce {
			break
		}
		if i.updatedMs <= cutoffMs && !i.state.unfinished() {
			expired, tombstones = append(expired, id), append(tombstones, coordinator.Record{Key: encodeKey(id)})
		}
	}
	if op.WriteLoose(tombstones...) == nil {
		for _, id := range expired {
			m.identities.Delete(id)
		}
		if len(expired) == maxExpiredAtOnce {
			next = time.Millisecond
		}
	}
	m.scheduleExpiry(op, next)
}
