package group

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/classic"
	"github.com/odradek-mq/odradek/internal/coordinator/group/offsets"
)

// CommitOffsets stores offsets, or stages them in a transaction that Guard has begun.
// It keeps c, which must not change afterwards.
func (s *Service) CommitOffsets(c *offsets.Commit) *coordinator.Reply[offsets.Refusals] {
	return do(s, c.Group, func(st *state, op *coordinator.Op) (offsets.Refusals, error) { return st.commitOffsets(op, c) })
}

// OffsetQuery asks for a group's offsets.
type OffsetQuery struct {
	Group       string
	MemberID    *string // nil, with an epoch of -1, from outside the group
	MemberEpoch int32
	Topics      []offsets.Query // nil for all that it has
	// RequireStable asks for UNSTABLE_OFFSET_COMMIT where a transaction has staged an offset.
	RequireStable bool
	// Confirm is for a node that may have been replaced as the coordinator. The reply
	// then waits for a write, which only the present coordinator can commit.
	Confirm bool
}

// FetchOffsets reads offsets. A group that does not exist has none.
func (s *Service) FetchOffsets(q OffsetQuery) *coordinator.Reply[[]offsets.TopicOffsets] {
	return do(s, q.Group, func(st *state, op *coordinator.Op) ([]offsets.TopicOffsets, error) {
		if q.Confirm {
			if err := op.Write(offsets.Probe(q.Group)); err != nil {
				return nil, err
			}
		}
		return st.fetchOffsets(q)
	})
}

// DeleteOffsets removes some of a group's offsets.
func (s *Service) DeleteOffsets(groupID string, partitions []offsets.Partition) *coordinator.Reply[offsets.Refusals] {
	if groupID == "" {
		return coordinator.Refused[offsets.Refusals](kerr.InvalidGroupID)
	}
	return do(s, groupID, func(st *state, op *coordinator.Op) (offsets.Refusals, error) {
		return st.deleteOffsets(op, groupID, partitions)
	})
}

// commitKnowsMissingGroups is the first version of OffsetCommit whose clients
// expect GROUP_ID_NOT_FOUND.
const commitKnowsMissingGroups = 9

func (s *state) commitOffsets(op *coordinator.Op, c *offsets.Commit) (offsets.Refusals, error) {
	if g := s.group(c.Group); g != nil {
		check, err := g.AdmitCommit(op, c.By)
		if err != nil {
			return nil, err
		}
		return s.offsets.Commit(op, c, check)
	}
	if c.By.Epoch >= 0 {
		if c.By.Version >= commitKnowsMissingGroups || c.By.Transactional {
			return nil, kerr.GroupIDNotFound
		}
		return nil, kerr.IllegalGeneration
	}
	refusals, err := s.offsets.Commit(op, c, nil)
	if s.offsets.Has(c.Group) {
		s.put(op, classic.New(s.env, c.Group))
	}
	return refusals, err
}

func (s *state) fetchOffsets(q OffsetQuery) ([]offsets.TopicOffsets, error) {
	if g := s.group(q.Group); g != nil {
		if err := g.CheckFetch(q.MemberID, q.MemberEpoch); err != nil {
			return nil, err
		}
	}
	var answers []offsets.TopicOffsets
	if q.Topics == nil {
		answers = s.offsets.FetchAll(q.Group)
	} else {
		answers = s.offsets.Fetch(q.Group, q.Topics)
	}
	if q.RequireStable {
		s.offsets.HideUnstable(q.Group, answers)
	}
	return answers, nil
}

func (s *state) deleteOffsets(op *coordinator.Op, groupID string, partitions []offsets.Partition) (offsets.Refusals, error) {
	g := s.group(groupID)
	if g == nil {
		return nil, kerr.GroupIDNotFound
	}
	if err := g.CheckOffsetDelete(); err != nil {
		return nil, err
	}
	return s.offsets.Delete(op, g, partitions)
}
