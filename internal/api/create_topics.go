package api

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/reject"
)

func (s *Service) createTopics(r *Request, req *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsResponse {
	var admitted []kmsg.CreateTopicsRequestTopic
	var refused []kmsg.CreateTopicsResponseTopic
	topics, mentions := firstOfEach(req.Topics, func(topic kmsg.CreateTopicsRequestTopic) string { return topic.Topic })
	for _, topic := range topics {
		if err := admitCreation(r, topic.Topic, mentions[topic.Topic]); err != nil {
			refused = append(refused, creationEntry(topic.Topic, err))
		} else {
			admitted = append(admitted, topic)
		}
	}

	ctx, cancel := controllerContext(r, req.TimeoutMillis)
	defer cancel()
	resp := kmsg.NewPtrCreateTopicsResponse()
	outcomes, err := s.createTopicsWithinQuota(ctx, r, admitted, req.ValidateOnly)
	if !req.ValidateOnly {
		s.auditCreations(r, admitted, outcomes, err)
	}
	if err != nil {
		for _, topic := range req.Topics {
			resp.Topics = append(resp.Topics, creationEntry(topic.Topic, err))
		}
		return resp
	}
	for i, outcome := range outcomes {
		resp.Topics = append(resp.Topics, s.describeCreation(r, admitted[i].Topic, outcome))
		if outcome.Err == nil && !req.ValidateOnly {
			s.logIdleSettings(r, admitted[i].Topic, outcome.Configs)
		}
	}
	resp.Topics = append(resp.Topics, refused...)
	return resp
}

func (s *Service) auditCreations(r *Request, topics []kmsg.CreateTopicsRequestTopic, outcomes []controller.CreatedTopic, ofAll error) {
	for i, topic := range topics {
		if ofAll != nil {
			s.auditTopic(r, topic.Topic, ofAll)
		} else if made := outcomes[i]; made.Err != nil {
			s.auditTopic(r, topic.Topic, made.Err)
		} else {
			s.auditTopic(r, topic.Topic, nil, "id", made.ID, "partitions", made.Partitions, "replicas", made.ReplicationFactor,
				"settings", slices.Sorted(maps.Keys(made.Configs)))
		}
	}
}

// logIdleSettings says which of a new topic's settings will do nothing.
func (s *Service) logIdleSettings(r *Request, topic string, overrides map[string]string) {
	for name := range overrides {
		if notice, ok := config.TopicNotice(name, "topic "+topic); ok {
			notice.Log(r.Context, s.notices)
		}
	}
}

func admitCreation(r *Request, name string, mentions int) error {
	if mentions > 1 {
		return errRepeatedTopic()
	}
	if err := controller.CheckUnreserved(name); err != nil {
		return err
	}
	return authorizeCreation(r, name)
}

// authorizeCreation accepts the right to create on the topic or on the whole cluster.
func authorizeCreation(r *Request, topic string) error {
	if r.Allowed(auth.Create, auth.TheCluster()) {
		return nil
	}
	return r.Require(auth.Create, auth.Topic.Named(topic))
}

func (s *Service) describeCreation(r *Request, name string, outcome controller.CreatedTopic) kmsg.CreateTopicsResponseTopic {
	entry := creationEntry(name, outcome.Err)
	entry.TopicID = outcome.ID
	if outcome.Err != nil || r.Version < 5 { // older versions have no room for the rest
		return entry
	}
	if !r.Allowed(auth.DescribeConfigs, auth.Topic.Named(name)) {
		entry.ConfigErrorCode = kerr.TopicAuthorizationFailed.Code
		return entry
	}
	entry.NumPartitions, entry.ReplicationFactor = outcome.Partitions, outcome.ReplicationFactor
	settings := s.withMinISR(s.Member.Settings().DescribeNewTopic(outcome.Configs), int(outcome.ReplicationFactor))
	entry.Configs = make([]kmsg.CreateTopicsResponseTopicConfig, len(settings))
	for i, setting := range settings {
		entry.Configs[i] = kmsg.CreateTopicsResponseTopicConfig{
			Name: setting.Name, Value: setting.Value, Source: int8(setting.Source),
			ReadOnly: setting.ReadOnly, IsSensitive: setting.Sensitive,
		}
	}
	return entry
}

func creationEntry(name string, err error) kmsg.CreateTopicsResponseTopic {
	entry := kmsg.NewCreateTopicsResponseTopic()
	entry.Topic, entry.ErrorCode, entry.ErrorMessage = name, reject.Code(err), reject.Message(err)
	entry.Configs = []kmsg.CreateTopicsResponseTopicConfig{} // Kafka never sends null
	return entry
}
