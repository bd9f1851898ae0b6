package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/coordinator/txn"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// markerWait waits for a marker's commit, or tells why there is no marker.
type markerWait = func(context.Context) error

// writeTxnMarkers is how an operator aborts a transaction by hand: coordinators send
// their own markers by the nodes' protocol. The reply has one entry for each producer.
func (s *Service) writeTxnMarkers(r *Request, req *kmsg.WriteTxnMarkersRequest) *kmsg.WriteTxnMarkersResponse {
	var refusal error
	if !r.Allowed(auth.Alter, auth.TheCluster()) {
		refusal = r.Authorize(auth.ClusterName)
	}
	if refusal == nil {
		r.waiveTime()
	}
	resp := kmsg.NewPtrWriteTxnMarkersResponse()
	waits := make(map[int64]*mentions[markerWait])
	for _, m := range req.Markers {
		for _, p := range markedPartitions(m) {
			if waits[m.ProducerID] == nil {
				waits[m.ProducerID] = new(mentions[markerWait])
				resp.Markers = append(resp.Markers, kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID})
			}
			wait := noMarker(refusal)
			if refusal == nil {
				wait = s.writeMarker(p, endingOf(m))
			}
			waits[m.ProducerID].add(p.Topic, p.Index, wait)
		}
	}
	for i, m := range resp.Markers {
		resp.Markers[i].Topics = awaitMarkers(r.Context, waits[m.ProducerID])
	}
	return resp
}

func markedPartitions(m kmsg.WriteTxnMarkersRequestMarker) (partitions []txn.Partition) {
	for _, topic := range m.Topics {
		for _, index := range topic.Partitions {
			partitions = append(partitions, txn.Partition{Topic: topic.Topic, Index: index})
		}
	}
	partitions, _ = tally(partitions)
	return partitions
}

func endingOf(m kmsg.WriteTxnMarkersRequestMarker) producer.Ending {
	return producer.Ending{
		Producer: producerOf(m.ProducerID, m.ProducerEpoch),
		Marker:   batch.Marker{Commit: m.Committed, CoordinatorEpoch: m.CoordinatorEpoch},
		V2:       int16(m.TransactionVersion) >= metadata.TransactionLevel,
	}
}

func (s *Service) writeMarker(p txn.Partition, e producer.Ending) markerWait {
	// As in Kafka, a partition is unknown to a node that has no replica of it.
	if _, err := s.Replicas.Partition(p.Topic, p.Index); errors.Is(err, kerr.NotLeaderForPartition) {
		return noMarker(kerr.UnknownTopicOrPartition)
	}
	if e.Producer.ID < 0 || e.Producer.Epoch < 0 {
		return noMarker(kerr.InvalidRequest)
	}
	return s.Transactions.WriteMarker(p, ids.NoLeaderEpoch, e)
}

func noMarker(reason error) markerWait { return func(context.Context) error { return reason } }

func awaitMarkers(ctx context.Context, waits *mentions[markerWait]) (topics []kmsg.WriteTxnMarkersResponseMarkerTopic) {
	for _, t := range waits.topics {
		topic := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.name}
		for _, p := range t.partitions {
			topic.Partitions = append(topic.Partitions,
				kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: p.index, ErrorCode: reject.Code(p.last(ctx))})
		}
		topics = append(topics, topic)
	}
	return topics
}
