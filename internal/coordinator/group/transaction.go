package group

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// Guard begins a transactional commit of a group's offsets. If needed is set, the
// producer's coordinator has to agree to the group's partition before t is used.
func (s *Service) Guard(groupID string, by ids.Producer, v2 bool) (t coordinator.Transaction, needed bool, err error) {
	if groupID == "" {
		return t, false, kerr.InvalidGroupID
	}
	if err := checkID(groupID); err != nil {
		return t, false, err
	}
	if _, ok := s.PartitionFor(groupID); !ok {
		return t, false, kerr.CoordinatorNotAvailable
	}
	return s.shards.Guard(groupID, by, v2)
}

// AppendMarker ends a producer's transaction on one partition of Topic, and commits
// or drops the offsets that it has staged there. That is done when it returns, and
// the Reply waits for the log. expected is the leader epoch that the caller believes
// in, or ids.NoLeaderEpoch.
func (s *Service) AppendMarker(partition int32, expected ids.LeaderEpoch, e producer.Ending) *coordinator.Reply[struct{}] {
	return coordinator.DoAt(s.shards, partition, func(st *state, op *coordinator.Op) (none struct{}, err error) {
		switch {
		case expected == ids.NoLeaderEpoch || expected == op.Epoch():
			return none, st.endTransaction(op, e)
		case expected < op.Epoch():
			return none, kerr.FencedLeaderEpoch
		default:
			return none, kerr.UnknownLeaderEpoch
		}
	})
}

func (s *state) endTransaction(op *coordinator.Op, e producer.Ending) error {
	if err := op.Mark(e); err != nil {
		return err
	}
	s.offsets.End(e.Producer.ID, e.Commit)
	return nil
}
