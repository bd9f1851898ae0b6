package group

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
)

// Delete removes an empty group and its offsets.
func (s *Service) Delete(groupID string) *coordinator.Reply[struct{}] {
	return do(s, groupID, func(st *state, op *coordinator.Op) (struct{}, error) {
		return struct{}{}, st.deleteGroup(op, groupID)
	})
}

func (s *state) deleteGroup(op *coordinator.Op, id string) error {
	g := s.group(id)
	if g == nil {
		return kerr.GroupIDNotFound
	}
	if err := g.CheckDelete(); err != nil {
		return err
	}
	if err := s.remove(op, g); err != nil {
		return err
	}
	s.env.Logger.Info("deleted a group", "group", kind.Clip(id))
	return nil
}
