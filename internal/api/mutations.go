package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/quota"
	"github.com/odradek-mq/odradek/internal/reject"
)

// The first versions whose clients understand THROTTLING_QUOTA_EXCEEDED.
const (
	strictCreateTopicsFrom     = 6
	strictCreatePartitionsFrom = 3
	strictDeleteTopicsFrom     = 5
)

// mutation is a change to topics that counts against controller_mutation_rate.
type mutation[Topic, Outcome any] struct {
	// apply makes the change, or says what would happen.
	apply func(topics []Topic, validateOnly bool) ([]Outcome, error)
	// cost returns how many partitions an outcome creates or deletes: none if it is an error.
	cost    func(Topic, Outcome) int32
	refusal func(error) Outcome
	strict  bool
}

// run applies as much as the client's quota allows, and returns how long the client
// should hold back. A trial comes first, since what fails anyway is free and keeps its
// own error. As in Kafka, validateOnly is charged like the real thing.
func (m mutation[Topic, Outcome]) run(
	ctx context.Context, s *Service, r *Request, topics []Topic, validateOnly bool,
) ([]Outcome, time.Duration, error) {
	limited := r.meter.Limits(quota.Mutations)
	outcomes, err := m.apply(topics, validateOnly || limited)
	if err != nil || !limited {
		return outcomes, 0, err
	}
	demand := quota.Demand{Client: r.quotaClient(), Strict: m.strict}
	var sound []int // indexes of topics
	for i, outcome := range outcomes {
		if cost := m.cost(topics[i], outcome); cost > 0 {
			sound, demand.Partitions = append(sound, i), append(demand.Partitions, cost)
		}
	}
	if len(sound) == 0 {
		return outcomes, 0, nil
	}
	grant, err := s.Member.ChargeMutations(ctx, demand)
	if err != nil {
		return nil, 0, err
	}
	for _, i := range sound[grant.Topics:] {
		outcomes[i] = m.refusal(reject.With(kerr.ThrottlingQuotaExceeded,
			"this client is over its controller_mutation_rate; try again in %v", grant.Throttle))
	}
	if validateOnly {
		return outcomes, grant.Throttle, nil
	}
	admitted := make([]Topic, grant.Topics)
	for n := range admitted {
		admitted[n] = topics[sound[n]]
	}
	applied, err := m.apply(admitted, false)
	for n, outcome := range applied {
		outcomes[sound[n]] = outcome
	}
	return outcomes, grant.Throttle, err
}

func (s *Service) topicCreation(ctx context.Context, strict bool) mutation[kmsg.CreateTopicsRequestTopic, controller.CreatedTopic] {
	return mutation[kmsg.CreateTopicsRequestTopic, controller.CreatedTopic]{
		apply: func(topics []kmsg.CreateTopicsRequestTopic, validateOnly bool) ([]controller.CreatedTopic, error) {
			return s.Member.CreateTopics(ctx, topics, validateOnly)
		},
		cost: func(_ kmsg.CreateTopicsRequestTopic, outcome controller.CreatedTopic) int32 {
			return outcome.Partitions
		},
		refusal: func(err error) controller.CreatedTopic { return controller.CreatedTopic{Err: err} },
		strict:  strict,
	}
}

// createTopicsWithinQuota is Member.CreateTopics for a CreateTopics request.
func (s *Service) createTopicsWithinQuota(
	ctx context.Context, r *Request, topics []kmsg.CreateTopicsRequestTopic, validateOnly bool,
) ([]controller.CreatedTopic, error) {
	outcomes, throttle, err := s.topicCreation(ctx, r.Version >= strictCreateTopicsFrom).run(ctx, s, r, topics, validateOnly)
	r.holdBack(throttle)
	return outcomes, err
}

// autoCreateWithinQuota is Member.CreateTopics for topics that are created on first use.
// The request that named them is not slowed, and the coordinators' own topics are free.
func (s *Service) autoCreateWithinQuota(
	ctx context.Context, r *Request, topics []kmsg.CreateTopicsRequestTopic,
) ([]controller.CreatedTopic, error) {
	if len(topics) == 1 && metadata.IsInternal(topics[0].Topic) {
		return s.Member.CreateTopics(ctx, topics, false)
	}
	outcomes, _, err := s.topicCreation(ctx, true).run(ctx, s, r, topics, false)
	return outcomes, err
}

// createPartitionsWithinQuota is Member.CreatePartitions for a client.
func (s *Service) createPartitionsWithinQuota(
	ctx context.Context, r *Request, topics []kmsg.CreatePartitionsRequestTopic, validateOnly bool,
) ([]error, error) {
	errs, throttle, err := mutation[kmsg.CreatePartitionsRequestTopic, error]{
		apply: func(topics []kmsg.CreatePartitionsRequestTopic, validateOnly bool) ([]error, error) {
			return s.Member.CreatePartitions(ctx, topics, validateOnly)
		},
		cost: func(asked kmsg.CreatePartitionsRequestTopic, err error) int32 {
			if err != nil {
				return 0
			}
			// Another request may have changed the topic since the trial. The real call will say so.
			if topic := s.Member.Image().Topic(asked.Topic); topic != nil {
				return max(asked.Count-topic.NumPartitions(), 1)
			}
			return 1
		},
		refusal: func(err error) error { return err },
		strict:  r.Version >= strictCreatePartitionsFrom,
	}.run(ctx, s, r, topics, validateOnly)
	r.holdBack(throttle)
	return errs, err
}

// deleteTopicsWithinQuota is Member.DeleteTopics for a client, and topics that image has.
func (s *Service) deleteTopicsWithinQuota(ctx context.Context, r *Request, image *metadata.Image, topics []ids.TopicID) ([]error, error) {
	errs, throttle, err := mutation[ids.TopicID, error]{
		apply: func(topics []ids.TopicID, validateOnly bool) ([]error, error) {
			if validateOnly {
				return make([]error, len(topics)), nil
			}
			return s.Member.DeleteTopics(ctx, topics)
		},
		cost:    func(id ids.TopicID, _ error) int32 { return image.TopicByID(id).NumPartitions() },
		refusal: func(err error) error { return err },
		strict:  r.Version >= strictDeleteTopicsFrom,
	}.run(ctx, s, r, topics, false)
	r.holdBack(throttle)
	return errs, err
}
