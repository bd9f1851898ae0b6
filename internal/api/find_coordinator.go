package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/coordinator/txn"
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
	q := s.newCoordinatorQuery(r, req.CoordinatorType)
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

// coordinatorQuery answers for the keys of one request.
type coordinatorQuery struct {
	service *Service
	r       *Request
	refusal error // of every key

	kind         auth.Kind // of the keys
	topic        string
	partitionFor func(key string) (int32, bool)

	view *clusterView // nil until a key is allowed
}

func (s *Service) newCoordinatorQuery(r *Request, keyType int8) coordinatorQuery {
	const sharesFrom = 6
	q := coordinatorQuery{service: s, r: r}
	switch {
	case keyType == groupKey:
		q.kind, q.topic, q.partitionFor = auth.Group, group.Topic, s.Groups.PartitionFor
	case keyType == transactionKey:
		q.kind, q.topic, q.partitionFor = auth.TransactionalID, txn.Topic, s.Transactions.PartitionFor
	case keyType == shareKey && r.Version >= sharesFrom:
		q.refusal = reject.With(kerr.UnsupportedVersion, "this broker has no share groups: use a consumer group")
	default:
		q.refusal = reject.With(kerr.InvalidRequest, "FindCoordinator v%d has no key type %d", r.Version, keyType)
	}
	if q.refusal != nil { // which librdkafka retries in silence
		s.refusals.Warn("refused to name a coordinator", "client", r.ClientID, "reason", q.refusal)
	}
	return q
}

func (q *coordinatorQuery) find(key string) (ids.NodeID, metadata.Endpoint, error) {
	switch {
	case q.refusal != nil:
		return ids.NoNode, metadata.Endpoint{}, q.refusal
	case q.r.Require(auth.Describe, q.kind.Named(key)) != nil:
		return ids.NoNode, metadata.Endpoint{}, q.kind.Denied()
	case q.view == nil:
		q.service.ensureTopic(q.r, q.topic)
		q.view = q.service.view(q.r)
	}
	topic := q.view.image.Topic(q.topic)
	index, ok := q.partitionFor(key)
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
