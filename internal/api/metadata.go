package api

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// smallMetadata is how many topics and partitions take about 64 KiB to describe.
const smallMetadata = 500

func (s *Service) metadata(r *Request, req *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	names, topicIDs, err := metadataTargets(req)
	if err != nil {
		return refuseMetadata(req, err)
	}
	q := metadataQuery{service: s, r: r, req: req, view: s.view(r)}
	all := req.Topics == nil || r.Version == 0 && len(req.Topics) == 0
	if q.isLarge(all, names, topicIDs) {
		if err := r.takeTurn(); err != nil {
			return refuseMetadata(req, err)
		}
	}
	resp := kmsg.NewPtrMetadataResponse()
	switch {
	case all:
		resp.Topics = q.all()
	case len(topicIDs) > 0:
		for _, id := range topicIDs {
			resp.Topics = append(resp.Topics, q.byID(id))
		}
	default:
		q.autoCreate = s.Member.Settings().AutoCreateTopics && (req.AllowAutoTopicCreation || r.Version < 4)
		for _, name := range names {
			resp.Topics = append(resp.Topics, q.byName(name))
		}
		s.autoCreate(r, q.missing)
	}

	deniedLast(resp.Topics, func(t *kmsg.MetadataResponseTopic) int16 { return t.ErrorCode })

	resp.ClusterID = new(q.view.image.ClusterID)
	resp.ControllerID = q.view.controllerID()
	for broker, endpoint := range q.view.brokers(false) {
		resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{
			NodeID: int32(broker.ID), Host: endpoint.Host, Port: endpoint.Port, Rack: rackOf(broker),
		})
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = clusterOperations(r)
	}
	return resp
}

// metadataTargets returns the distinct names and ids that a request lists. As
// in Kafka, one id is enough for all of the names to be ignored.
func metadataTargets(req *kmsg.MetadataRequest) (names []string, topicIDs []ids.TopicID, err error) {
	var nameless bool
	for _, topic := range req.Topics {
		switch {
		case topic.TopicID != ids.TopicID{}:
			topicIDs = append(topicIDs, topic.TopicID)
		case topic.Topic != nil:
			names = append(names, *topic.Topic)
		default:
			nameless = true
		}
	}
	// Versions 10 and 11 have the field for an id, but may not use it.
	byID := len(topicIDs) > 0
	if byID && req.Version < 12 || !byID && nameless {
		return nil, nil, kerr.InvalidRequest
	}
	names, _ = tally(names)
	topicIDs, _ = tally(topicIDs)
	return names, topicIDs, nil
}

func refuseMetadata(req *kmsg.MetadataRequest, err error) *kmsg.MetadataResponse {
	resp := kmsg.NewPtrMetadataResponse()
	resp.ErrorCode = reject.Code(err)
	for _, topic := range req.Topics {
		resp.Topics = append(resp.Topics, failedMetadata(cmp.Or(topic.Topic, new("")), topic.TopicID, err))
	}
	return resp
}

func failedMetadata(name *string, id ids.TopicID, err error) kmsg.MetadataResponseTopic {
	entry := kmsg.NewMetadataResponseTopic()
	entry.Topic, entry.TopicID, entry.ErrorCode = name, id, reject.Code(err)
	return entry
}

// metadataQuery answers for the topics of one request, from one image.
type metadataQuery struct {
	service *Service
	r       *Request
	req     *kmsg.MetadataRequest
	view    *clusterView

	autoCreate bool
	missing    []kmsg.CreateTopicsRequestTopic // to be created
}

// isLarge reports whether the reply has to wait for its turn. That of an ordinary client does not.
func (q *metadataQuery) isLarge(all bool, names []string, topicIDs []ids.TopicID) bool {
	room := smallMetadata
	outgrows := func(topic *metadata.Topic) bool {
		if room--; topic != nil {
			room -= int(topic.NumPartitions())
		}
		return room < 0
	}
	image := q.view.image
	if all {
		for topic := range image.Topics() {
			if outgrows(topic) {
				return true
			}
		}
	}
	return slices.ContainsFunc(names, func(name string) bool { return outgrows(image.Topic(name)) }) ||
		slices.ContainsFunc(topicIDs, func(id ids.TopicID) bool { return outgrows(image.TopicByID(id)) })
}

// all leaves out, with no error, what the caller may not see.
func (q *metadataQuery) all() []kmsg.MetadataResponseTopic {
	entries := make([]kmsg.MetadataResponseTopic, 0, q.view.image.NumTopics())
	for topic := range q.view.image.Topics() {
		if q.r.Allowed(auth.Describe, auth.Topic.Named(topic.Name)) {
			entries = append(entries, q.describe(topic))
		}
	}
	return entries
}

func (q *metadataQuery) byID(id ids.TopicID) kmsg.MetadataResponseTopic {
	topic := q.view.image.TopicByID(id)
	if topic == nil {
		return failedMetadata(nil, id, kerr.UnknownTopicID)
	}
	if err := q.r.Authorize(topic.Name); err != nil {
		return failedMetadata(nil, id, err)
	}
	return q.describe(topic)
}

func (q *metadataQuery) byName(name string) kmsg.MetadataResponseTopic {
	if err := q.r.Authorize(name); err != nil {
		return failedMetadata(&name, ids.TopicID{}, err)
	}
	if topic := q.view.image.Topic(name); topic != nil {
		return q.describe(topic)
	}

	// A topic that this request creates is still unknown in its reply.
	err := missingTopic(name)
	entry := failedMetadata(&name, ids.TopicID{}, err)
	entry.IsInternal = metadata.IsInternal(name)
	if q.autoCreate && authorizeCreation(q.r, name) != nil {
		entry.ErrorCode = kerr.TopicAuthorizationFailed.Code
		return entry
	}
	switch {
	case !q.autoCreate || !errors.Is(err, kerr.UnknownTopicOrPartition):
	case !entry.IsInternal:
		q.missing = append(q.missing, controller.DefaultTopic(name))
	default:
		if topic, ok := q.service.newInternalTopic(q.view.image, name); ok {
			q.missing = append(q.missing, topic)
		}
	}
	q.addOperations(&entry)
	return entry
}

func (q *metadataQuery) describe(topic *metadata.Topic) kmsg.MetadataResponseTopic {
	entry := kmsg.NewMetadataResponseTopic()
	entry.Topic, entry.TopicID, entry.IsInternal = &topic.Name, topic.ID, metadata.IsInternal(topic.Name)
	entry.Partitions = make([]kmsg.MetadataResponseTopicPartition, topic.NumPartitions())
	for index, partition := range topic.Partitions() {
		entry.Partitions[index] = q.partition(index, partition)
	}
	q.addOperations(&entry)
	return entry
}

func (q *metadataQuery) addOperations(entry *kmsg.MetadataResponseTopic) {
	if q.req.IncludeTopicAuthorizedOperations {
		entry.AuthorizedOperations = q.r.AuthorizedOperations(auth.Topic.Named(*entry.Topic))
	}
}

func (q *metadataQuery) partition(index int32, partition metadata.Partition) kmsg.MetadataResponseTopicPartition {
	nodes := q.view.nodes(partition)
	entry := kmsg.MetadataResponseTopicPartition{
		Partition: index, Leader: nodes.leader, LeaderEpoch: int32(partition.LeaderEpoch),
		Replicas: nodes.replicas, ISR: nodes.isr, OfflineReplicas: nodes.offline,
	}
	// Version 0 lists only the replicas whose brokers a client can reach, whatever their disks' state.
	unreachable := func(node int32) bool { return !q.view.online(ids.NodeID(node)) }
	if q.r.Version == 0 && slices.ContainsFunc(nodes.offline, unreachable) {
		entry.Replicas, entry.ISR = slices.DeleteFunc(nodes.replicas, unreachable), slices.DeleteFunc(nodes.isr, unreachable)
		entry.ErrorCode = kerr.ReplicaNotAvailable.Code
	}
	if ids.NodeID(nodes.leader) == ids.NoNode {
		entry.ErrorCode = kerr.LeaderNotAvailable.Code
		if partition.Leader != ids.NoNode && q.r.Version >= 6 {
			entry.ErrorCode = kerr.ListenerNotFound.Code
		}
	}
	return entry
}

// autoCreate waits for the topics, so that the client's next request finds them.
// The reply has no room for a refusal, which therefore goes to the log.
func (s *Service) autoCreate(r *Request, topics []kmsg.CreateTopicsRequestTopic) {
	// With no quorum the wait would only hold back news of the other topics.
	if len(topics) == 0 || !s.Member.InTouch() {
		return
	}
	r.endTurn() // nobody else is to wait for the controller
	// Too many would be refused together. The client asks again for the rest.
	fit := max(1, int(controller.MaxNewPartitions/s.Member.Settings().NumPartitions))
	topics = topics[:min(len(topics), fit)]
	ctx, cancel := context.WithTimeout(r.Context, briefWait)
	defer cancel()
	outcomes, err := s.autoCreateWithinQuota(ctx, r, topics)
	s.auditCreations(r, topics, outcomes, err)
	name := topics[0].Topic
	for i, outcome := range outcomes {
		if outcome.Err != nil && !errors.Is(outcome.Err, kerr.TopicAlreadyExists) {
			name, err = topics[i].Topic, outcome.Err
			break
		}
	}
	if err != nil {
		s.refusals.Warn("could not create a topic on first use", "topic", name, "client", r.ClientID, "error", err)
	}
}
