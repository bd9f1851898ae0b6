//go:build !race

// The race detector makes sync.Pool drop things at random.

package api_test

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/vfs"
	"github.com/odradek-mq/odradek/internal/wire"
)

func TestProduceAllocatesNothing(t *testing.T) {
	r := newRig(t, vfs.OS, t.TempDir(), "log.durability=buffered")
	req := produceRequest("t", plainBatch(100), plainBatch(100), plainBatch(100))
	req.Topics[0].TopicID = r.createTopic("t", 3)
	for _, req.Version = range []int16{3, 12, 13} {
		r.wantCode(ask[*kmsg.ProduceResponse](r, req).Topics[0].Partitions[0].ErrorCode, nil)
		original := frameOf(req)
		frame := bytes.Clone(original)
		var out wire.Replies
		// The count is the whole process's, rounded down. With this many runs the
		// node's own work, such as pings and reports, comes to less than one.
		allocations := testing.AllocsPerRun(3000, func() {
			copy(frame, original)
			reply, err := r.client.Serve(frame)
			r.must(err)
			reply.AppendTo(t.Context(), &out)
			out.Reset()
		})
		if allocations > 0 {
			t.Errorf("v%d: %v allocations for each request", req.Version, allocations)
		}
	}
}
