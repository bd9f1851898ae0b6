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
	// All are written before any is waited for, so that they share a sync.
	var markers []sentMarker
	for _, m := range req.Markers {
		for _, p := range markedPartitions(m) {
			sent := sentMarker{p, endingOf(m), noMarker(refusal)}
			if refusal == nil {
				sent.wait = s.writeMarker(p, sent.ending)
			}
			markers = append(markers, sent)
		}
	}

	resp := kmsg.NewPtrWriteTxnMarkersResponse()
	outcomes := make(map[int64]*mentions[error])
	for _, m := range markers {
		id, err := int64(m.ending.Producer.ID), m.wait(r.Context)
		if refusal == nil {
			s.auditTopic(r, m.Topic, err, "partition", m.Index, "producer", id, "commit", m.ending.Commit)
		}
		if outcomes[id] == nil {
			outcomes[id] = new(mentions[error])
			resp.Markers = append(resp.Markers, kmsg.WriteTxnMarkersResponseMarker{ProducerID: id})
		}
		outcomes[id].add(m.Topic, m.Index, err)
	}
	for i, m := range resp.Markers {
		resp.Markers[i].Topics = markerResults(outcomes[m.ProducerID])
	}
	return resp
}

type sentMarker struct {
	txn.Partition
	ending producer.Ending
	wait   markerWait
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

func markerResults(outcomes *mentions[error]) (topics []kmsg.WriteTxnMarkersResponseMarkerTopic) {
	for _, t := range outcomes.topics {
		topic := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.name}
		for _, p := range t.partitions {
			topic.Partitions = append(topic.Partitions,
				kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: p.index, ErrorCode: reject.Code(p.last)})
		}
		topics = append(topics, topic)
	}
	return topics
}
