package brokertest

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/server"
)

// refusable lists the APIs for which refusal makes a reply that Kafka could have sent.
var refusable = []kmsg.Key{
	kmsg.Produce, kmsg.Fetch, kmsg.ListOffsets, kmsg.OffsetForLeaderEpoch, kmsg.Metadata, kmsg.CreateTopics,
	kmsg.FindCoordinator, kmsg.OffsetCommit, kmsg.OffsetFetch,
	kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup, kmsg.ConsumerGroupHeartbeat,
	kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn,
}

func refusableNames() string {
	names := make([]string, len(refusable))
	for i, key := range refusable {
		names[i] = key.Name()
	}
	return strings.Join(names, ", ")
}

// refusal returns the response that fails all of req. Clients act on an error only
// at the level where Kafka puts it, hence the special cases.
func refusal(ctx context.Context, node server.Handler, req kmsg.Request, code int16) (kmsg.Response, error) {
	if req, ok := req.(*kmsg.MetadataRequest); ok {
		return refuseMetadata(ctx, node, req, code)
	}
	resp := req.ResponseKind()
	mirror(reflect.ValueOf(req).Elem(), reflect.ValueOf(resp).Elem(), code)

	switch resp := resp.(type) {
	case *kmsg.FetchResponse:
		if !isOneOf(code, kerr.FetchSessionIDNotFound, kerr.InvalidFetchSessionEpoch, kerr.FetchSessionTopicIDError) {
			resp.ErrorCode = 0
		}
	case *kmsg.OffsetFetchResponse:
		if isOneOf(code, kerr.UnstableOffsetCommit, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.TopicAuthorizationFailed) {
			resp.ErrorCode = 0
			for i := range resp.Groups {
				resp.Groups[i].ErrorCode = 0
			}
		}
	case *kmsg.FindCoordinatorResponse:
		resp.NodeID, resp.Port = -1, -1
		for _, key := range req.(*kmsg.FindCoordinatorRequest).CoordinatorKeys {
			resp.Coordinators = append(resp.Coordinators, kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1, ErrorCode: code})
		}
	}
	return resp, nil
}

func isOneOf(code int16, errs ...*kerr.Error) bool {
	return slices.ContainsFunc(errs, func(err *kerr.Error) bool { return err.Code == code })
}

// mirror gives a response, or a part of one, the error and the shape of what was asked:
// an entry for each topic, partition, group or member. kmsg names these alike on both sides.
func mirror(asked, answer reflect.Value, code int16) {
	answer.Addr().Interface().(interface{ Default() }).Default()
	if asked.Kind() == reflect.Int32 {
		asked = reflect.ValueOf(struct{ Partition int32 }{int32(asked.Int())})
	}
	for field, to := range answer.Fields() {
		from := asked.FieldByName(field.Name)
		switch field.Name {
		case "ErrorCode":
			to.SetInt(int64(code))
		case "Offset", "BaseOffset", "HighWatermark":
			to.SetInt(-1)
		case "RecordBatches":
			to.SetBytes([]byte{}) // some clients cannot read a null
		case "Topic", "TopicID", "Partition", "Group", "TransactionalID", "MemberID", "InstanceID":
			if from.IsValid() && from.Type() == to.Type() {
				to.Set(from)
			}
		case "Topics", "Partitions", "Groups", "Transactions", "Members":
			if from.IsValid() {
				to.Set(reflect.MakeSlice(to.Type(), from.Len(), from.Len()))
				for i := range from.Len() {
					mirror(from.Index(i), to.Index(i), code)
				}
			}
		}
	}
}

// refuseMetadata fails the topics and still lists the brokers, which the node is asked
// for in a way that creates no topic.
func refuseMetadata(ctx context.Context, node server.Handler, req *kmsg.MetadataRequest, code int16) (kmsg.Response, error) {
	harmless := &kmsg.MetadataRequest{Version: 13, Topics: req.Topics}
	if req.Version == 0 && len(req.Topics) == 0 {
		harmless.Topics = nil // which is how later versions ask for all
	}
	resp, err := exchange[*kmsg.MetadataResponse](ctx, node, harmless)
	for i := range resp.Topics {
		resp.Topics[i].ErrorCode, resp.Topics[i].Partitions = code, nil
	}
	if isOneOf(code, kerr.RebootstrapRequired) {
		resp.ErrorCode = code
	}
	return resp, err
}
