package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/coordinator/txn"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// newInternalTopic returns the request that creates a coordinator's topic, or false if
// no coordinator here has one of that name.
func (s *Service) newInternalTopic(image *metadata.Image, name string) (kmsg.CreateTopicsRequestTopic, bool) {
	switch name {
	case group.Topic:
		return group.NewTopic(image, &s.Settings.Groups), true
	case txn.Topic:
		return txn.NewTopic(image, &s.Settings.Transactions), true
	}
	return kmsg.CreateTopicsRequestTopic{}, false
}

// ensureTopic tries to create a coordinator's topic if it is missing. It waits, which
// spares the first client a round of backing off.
func (s *Service) ensureTopic(r *Request, name string) {
	image := s.Member.Image()
	if image.Topic(name) != nil {
		return
	}
	if topic, ok := s.newInternalTopic(image, name); ok {
		s.autoCreate(r, []kmsg.CreateTopicsRequestTopic{topic})
	}
}
