package api

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/replica"
)

func (s *Service) describeLogDirs(r *Request, req *kmsg.DescribeLogDirsRequest) *kmsg.DescribeLogDirsResponse {
	resp := kmsg.NewPtrDescribeLogDirsResponse()
	if err := r.Authorize(auth.ClusterName); err != nil {
		resp.ErrorCode = reject.Code(err)
		return resp
	}
	unwanted := unwantedLogs(req)
	for _, info := range s.Replicas.LogDirs() {
		dir := kmsg.NewDescribeLogDirsResponseDir()
		dir.Dir = info.Path
		if info.Err != nil {
			dir.ErrorCode = kerr.KafkaStorageError.Code
		} else {
			dir.TotalBytes, dir.UsableBytes = info.Space.Total, info.Space.Usable
			dir.IsCordoned = info.Cordoned
			dir.Topics = logsByTopic(slices.DeleteFunc(info.Logs, unwanted))
		}
		resp.Dirs = append(resp.Dirs, dir)
	}
	return resp
}

// unwantedLogs returns the test for a log that req does not ask about. A null
// list of topics asks about all of them, and an empty one about none.
func unwantedLogs(req *kmsg.DescribeLogDirsRequest) func(replica.LogInfo) bool {
	wanted := make(map[string][]int32)
	for _, t := range req.Topics {
		wanted[t.Topic] = append(wanted[t.Topic], t.Partitions...)
	}
	for _, indexes := range wanted {
		slices.Sort(indexes)
	}
	return func(l replica.LogInfo) bool {
		_, named := slices.BinarySearch(wanted[l.ID.Topic], l.ID.Index)
		return !named && req.Topics != nil
	}
}

// logsByTopic sorts logs and groups them. Only a future one lags, not a follower's: Kafka
// measures that against the replica's own watermark, which is never past its end.
func logsByTopic(logs []replica.LogInfo) []kmsg.DescribeLogDirsResponseDirTopic {
	slices.SortFunc(logs, func(a, b replica.LogInfo) int {
		return cmp.Or(cmp.Compare(a.ID.Topic, b.ID.Topic), cmp.Compare(a.ID.Index, b.ID.Index))
	})
	var topics []kmsg.DescribeLogDirsResponseDirTopic
	for i, l := range logs {
		if i == 0 || l.ID.Topic != logs[i-1].ID.Topic {
			topics = append(topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: l.ID.Topic})
		}
		topic := &topics[len(topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{
			Partition: l.ID.Index, Size: l.Size, OffsetLag: l.Lag, IsFuture: l.Future,
		})
	}
	return topics
}
