package wire

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAnErrorCodeIsFoundAtAnyDepth(t *testing.T) {
	commit := &kmsg.OffsetCommitResponse{Topics: []kmsg.OffsetCommitResponseTopic{
		{Partitions: make([]kmsg.OffsetCommitResponseTopicPartition, 2)},
		{Partitions: []kmsg.OffsetCommitResponseTopicPartition{{}, {ErrorCode: 27}, {ErrorCode: 3}}},
	}}
	for want, resp := range map[int16]kmsg.Response{27: commit, 25: &kmsg.HeartbeatResponse{ErrorCode: 25}} {
		if got := FirstErrorCode(resp); got != want {
			t.Errorf("%T has the code %d, want %d", resp, got, want)
		}
	}
	for key := range int16(kmsg.MaxKey + 1) {
		if resp := kmsg.ResponseForKey(key); resp != nil && FirstErrorCode(resp) != 0 {
			t.Errorf("an empty %T has an error", resp)
		}
	}
	if allocs := testing.AllocsPerRun(10, func() { FirstErrorCode(commit) }); allocs != 0 {
		t.Errorf("a search allocates %v times", allocs)
	}
}
