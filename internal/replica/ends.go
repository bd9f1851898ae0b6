package replica

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/replica/stream"
)

// Extent is the offsets that consumers may read of a partition.
type Extent struct{ Start, End ids.Offset }

// Extents yields those of the partitions that this node leads, but for one whose new leader
// does not know yet how much is committed.
func (m *Manager) Extents() iter.Seq2[ids.Partition, Extent] {
	return func(yield func(ids.Partition, Extent) bool) {
		for p := range m.partitions {
			end, err := p.ListOffset(OffsetQuery{Timestamp: Latest, CurrentEpoch: ids.NoLeaderEpoch})
			if err == nil && !yield(p.ID(), Extent{p.log.Start(), end.Offset}) {
				return
			}
		}
	}
}

// tellEnds sends one frame, with a topic id, an index and an end for each of its Extents.
func (m *Manager) tellEnds(call *peer.Call) {
	conn, err := call.Accept(nil)
	if err != nil {
		return
	}
	var frame []byte
	for id, extent := range m.Extents() {
		frame = kbin.AppendInt64(kbin.AppendInt32(kbin.AppendUuid(frame, id.TopicID), id.Index), int64(extent.End))
	}
	_ = conn.Send(frame) // the caller will notice
}

// EndsAt returns where the partitions end that another broker leads.
func (m *Manager) EndsAt(ctx context.Context, leader ids.NodeID) (map[stream.Key]ids.Offset, error) {
	conn, err := m.dial(ctx, leader, peer.Ends, nil, nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()
	frame, err := conn.Receive(time.Minute)
	if err != nil {
		return nil, err
	}
	ends, r := map[stream.Key]ids.Offset{}, kbin.Reader{Src: frame}
	for len(r.Src) > 0 {
		key := stream.Key{Topic: r.Uuid(), Index: r.Int32()}
		ends[key] = ids.Offset(r.Int64())
	}
	if !r.Ok() {
		return nil, fmt.Errorf("node %d has sent a malformed list of ends", leader)
	}
	return ends, nil
}
