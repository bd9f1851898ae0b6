//go:build !race

// The race detector makes sync.Pool drop things at random.

package api_test

import (
	"bytes"
	"runtime"
	"strings"
	"testing"
	"weak"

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

// allocationsOf counts those of serving and answering the requests that next returns.
func (r *rig) allocationsOf(next func() kmsg.Request) (count float64, size uint64) {
	const runs = 1000
	frames := make([][]byte, runs+1)
	for i := range frames {
		frames[i] = frameOf(next())
	}
	var (
		out           wire.Replies
		before, after runtime.MemStats
	)
	runtime.ReadMemStats(&before)
	count = testing.AllocsPerRun(runs, func() {
		reply, err := r.client.Serve(frames[0])
		r.must(err)
		reply.AppendTo(r.Context(), &out)
		out.Reset()
		frames = frames[1:]
	})
	runtime.ReadMemStats(&after)
	return count, (after.TotalAlloc - before.TotalAlloc) / runs
}

func TestAFetchAllocatesNothingForItsRecordsOrItsIdlePartitions(t *testing.T) {
	const mostAllocations, mostBytes = 13, 3 << 10
	r := newRig(t, vfs.OS, t.TempDir(), "log.durability=buffered")
	req := r.dozingSession(1000)
	for range 100 {
		r.produceTo(7, plainBatch(1000))
	}
	req.SessionEpoch--
	count, size := r.allocationsOf(func() kmsg.Request {
		req.SessionEpoch++
		return req
	})
	if count > mostAllocations || size > mostBytes {
		t.Errorf("%v allocations of %d bytes in all for each request", count, size)
	}
	req.SessionEpoch++
	if got := ask[*kmsg.FetchResponse](r, req).Topics[0].Partitions; len(got) != 1 || len(got[0].RecordBatches) != 100*len(plainBatch(1000)) {
		t.Errorf("the requests were not served: %+v", got)
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // for what pools held
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestASessionDoesNotKeepItsClientsRack(t *testing.T) {
	const sessions, rackBytes = 500, 32_000
	r := newRig(t, vfs.OS, t.TempDir())
	id, before := r.createTopic("t", 1), liveBytes()
	for range sessions {
		req := fetchRequest(12, "t", id, 1)
		req.SessionEpoch, req.MaxWaitMillis, req.Rack = 0, 0, strings.Repeat("r", rackBytes)
		req.SessionID, req.SessionEpoch = ask[*kmsg.FetchResponse](r, req).SessionID, 1
		r.wantCode(ask[*kmsg.FetchResponse](r, req).ErrorCode, nil)
	}
	if kept := liveBytes() - before; kept > sessions*rackBytes/4 {
		t.Errorf("%d sessions keep %d bytes", sessions, kept)
	}
}

func TestAnAbandonedSessionLetsGoOfADeletedPartition(t *testing.T) {
	r := newRig(t, vfs.OS, t.TempDir())
	r.dozingSession(1)
	partition, err := r.service.Replicas.Partition("t", 0)
	r.must(err)
	id, left := partition.ID().TopicID, weak.Make(partition)
	r.deleteTopic(id)
	for left.Value() != nil { // the test's time-out is the failure
		runtime.GC()
	}
	runtime.KeepAlive(r)
}
