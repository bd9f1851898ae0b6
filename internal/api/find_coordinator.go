package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// The types of key that have a coordinator.
const (
	groupKey       = 0
	transactionKey = 1
	shareKey       = 2
)

func (s *Service) findCoordinator(r *Request, req *kmsg.FindCoordinatorRequest) *kmsg.FindCoordinatorResponse {
	const batchedFrom = 4
	keys := req.CoordinatorKeys
	if r.Version < batchedFrom {
		keys = []string{req.CoordinatorKey}
	}
	q := coordinatorQuery{service: s, r: r, view: s.view(r), refusal: s.checkKeyType(r, req.CoordinatorType)}
	resp := kmsg.NewPtrFindCoordinatorResponse()
	for i, key := range keys {
		node, endpoint, err := q.find(key)
		entry := kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: int32(node), Host: endpoint.Host, Port: endpoint.Port}
		if err != nil {
			entry = kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: int32(ids.NoNode), Port: -1, ErrorCode: reject.Code(err)}
		}
		if i == 0 { // a message for each would make a small request's reply large
			entry.ErrorMessage = reject.Message(err)
		}
		resp.Coordinators = append(resp.Coordinators, entry)
	}
	if r.Version < batchedFrom {
		only := resp.Coordinators[0]
		resp.ErrorCode, resp.ErrorMessage = only.ErrorCode, only.ErrorMessage
		resp.NodeID, resp.Host, resp.Port = only.NodeID, only.Host, only.Port
	}
	return resp
}

// checkKeyType refuses all but groups. librdkafka retries a refusal in silence, so
// the log has it too.
func (s *Service) checkKeyType(r *Request, keyType int8) error {
	const sharesFrom = 6
	var err error
	switch {
	case keyType == groupKey:
		return nil
	case keyType == transactionKey:
		err = reject.With(kerr.UnsupportedVersion, "this broker has no transactions: set no transactional.id")
	case keyType == shareKey && r.Version >= sharesFrom:
		err = reject.With(kerr.UnsupportedVersion, "this broker has no share groups: use a consumer group")
	default:
		err = reject.With(kerr.InvalidRequest, "FindCoordinator v%d has no key type %d", r.Version, keyType)
	}
	s.refusals.Warn("refused to name a coordinator", "client", r.ClientID, "reason", err)
	return err
}

// coordinatorQuery answers for the keys of one request.
type coordinatorQuery struct {
	service *Service
	r       *Request
	view    *clusterView
	refusal error // of every key

	triedToCreate bool
}

func (q *coordinatorQuery) find(groupID string) (ids.NodeID, metadata.Endpoint, error) {
	err := q.refusal
	if err == nil {
		err = q.r.Authorize(groupID)
	}
	if err != nil {
		return ids.NoNode, metadata.Endpoint{}, err
	}
	topic := q.topic()
	index, ok := q.service.Groups.PartitionFor(groupID)
	if topic == nil || !ok {
		return ids.NoNode, metadata.Endpoint{}, kerr.CoordinatorNotAvailable
	}
	partition, ok := topic.Partition(index)
	if !ok || !q.view.online(partition.Leader) {
		return ids.NoNode, metadata.Endpoint{}, kerr.CoordinatorNotAvailable
	}
	endpoint, _ := q.view.image.Broker(partition.Leader).Endpoint(q.r.Listener)
	return partition.Leader, endpoint, nil
}

// topic returns the groups' topic, or nil. The first request to need it creates
// it, and waits, which spares its client a round of backing off.
func (q *coordinatorQuery) topic() *metadata.Topic {
	if s := q.service; q.view.image.Topic(group.Topic) == nil && !q.triedToCreate {
		s.autoCreate(q.r, []kmsg.CreateTopicsRequestTopic{group.NewTopic(q.view.image, &s.Settings.Groups)})
		q.view, q.triedToCreate = s.view(q.r), true
	}
	return q.view.image.Topic(group.Topic)
}
