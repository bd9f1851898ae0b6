package monitor

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/replica/stream"
)

func TestASumOfLagIsUnknownIfAPartIs(t *testing.T) {
	committed := func(id string, partitions ...int32) group.Progress {
		topic := kmsg.OffsetFetchResponseGroupTopic{Topic: "t"}
		for _, index := range partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{Partition: index, Offset: 4})
		}
		return group.Progress{ID: id, Offsets: []kmsg.OffsetFetchResponseGroupTopic{topic}}
	}
	ends := map[stream.Key]ids.Offset{{Index: 0}: 10, {Index: 2}: 3}
	_, sums := standings([]group.Progress{committed("partly", 0, 1, 2), committed("wholly", 0, 2)}, ends)
	if want := []standing{{"wholly", "t", 0, 8, 6}, {"partly", "t", 0, 12, unknown}}; !slices.Equal(sums, want) {
		t.Errorf("got %v, want %v", sums, want)
	}
}
