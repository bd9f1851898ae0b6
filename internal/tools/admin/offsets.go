package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// What ListOffsets takes in place of a time.
const (
	latest   = -1
	earliest = -2
)

// Position is a place in each of some partitions. The zero Position is their start.
type Position struct {
	kind positionKind
	n    int64
}

type positionKind int

const (
	atStart positionKind = iota
	atOffset
	beforeEnd
	atTime // in milliseconds
)

// AtOffset is the same offset in each partition.
func AtOffset(offset int64) Position { return Position{atOffset, offset} }

// BeforeEnd is so many offsets before the end of each partition.
func BeforeEnd(offsets int64) Position { return Position{beforeEnd, offsets} }

// PositionForms says what ParsePosition takes.
const PositionForms = `start, end, an offset, -N for N before the end, an age such as 90m or 2d,
or a time such as 2026-01-31, 2026-01-31T18:30 (both local), 2026-01-31T18:30:00Z or @MILLISECONDS`

// ParsePosition counts an age from now, and takes a time with no zone to be in that of now.
func ParsePosition(s string, now time.Time) (Position, error) {
	switch strings.ToLower(s) {
	case "start", "earliest", "beginning":
		return Position{}, nil
	case "end", "latest":
		return BeforeEnd(0), nil
	}
	for prefix, kind := range map[string]positionKind{"": atOffset, "-": beforeEnd, "@": atTime} {
		digits, ok := strings.CutPrefix(s, prefix)
		if n, err := strconv.ParseUint(digits, 10, 63); ok && err == nil {
			return Position{kind, int64(n)}, nil
		}
	}
	if t, ok := parseTime(s, now); ok {
		return Position{atTime, max(t.UnixMilli(), 0)}, nil
	}
	return Position{}, errors.New("want " + strings.ReplaceAll(PositionForms, "\n", " "))
}

func parseTime(s string, now time.Time) (time.Time, bool) {
	if digits, ok := strings.CutSuffix(s, "d"); ok {
		days, err := strconv.ParseUint(digits, 10, 16)
		return now.AddDate(0, 0, -int(days)), err == nil
	}
	if age, err := time.ParseDuration(s); err == nil {
		return now.Add(-age.Abs()), true
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(s, " ", "T", 1), now.Location()); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// Span is the offsets that a partition has, and where a Position falls. Only an offset
// that was given as such can fall outside of them.
type Span struct{ Start, End, At int64 }

// Within returns At, or the nearer end if it is outside.
func (s Span) Within() int64 { return min(max(s.At, s.Start), s.End) }

// Spans finds a position in some partitions. With committed, they end where their oldest open
// transaction begins. It fails at once if one has no leader.
func (c *Client) Spans(ctx context.Context, partitions []Partition, at Position, committed bool) (map[PartitionID]Span, error) {
	for _, p := range partitions {
		if p.Leader == NoLeader {
			return nil, fmt.Errorf(`partition %v has no leader; "odradek cluster health" says more`, p.PartitionID)
		}
	}
	var timed map[PartitionID]int64
	starts, err := c.listOffsets(ctx, partitions, earliest, committed)
	if err == nil && at.kind == atTime {
		timed, err = c.listOffsets(ctx, partitions, at.n, committed)
	}
	if err != nil {
		return nil, err
	}
	ends, err := c.listOffsets(ctx, partitions, latest, committed)
	spans := make(map[PartitionID]Span, len(partitions))
	for id, end := range ends {
		s := Span{Start: starts[id], End: end, At: starts[id]}
		switch {
		case at.kind == atOffset:
			s.At = at.n
		case at.kind == beforeEnd:
			s.At = max(s.End-at.n, s.Start)
		case at.kind == atTime && timed[id] < 0: // no record is that new
			s.At = s.End
		case at.kind == atTime:
			s.At = timed[id]
		}
		spans[id] = s
	}
	return spans, err
}

func (c *Client) listOffsets(ctx context.Context, partitions []Partition, timestamp int64, committed bool) (map[PartitionID]int64, error) {
	req := kmsg.NewPtrListOffsetsRequest()
	if committed {
		req.IsolationLevel = 1
	}
	for _, p := range partitions {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != p.Topic {
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.Topic})
		}
		asked, last := kmsg.NewListOffsetsRequestTopicPartition(), &req.Topics[len(req.Topics)-1]
		asked.Partition, asked.Timestamp = p.Index, timestamp
		last.Partitions = append(last.Partitions, asked)
	}
	// A topic that was just created, or a leader that was just elected, may not be ready.
	for giveUp := time.Now().Add(c.opts.Timeout); ; {
		offsets, err := c.tryListOffsets(ctx, req)
		if !kerr.IsRetriable(err) || time.Now().After(giveUp) || !pause(ctx) {
			return offsets, err
		}
	}
}

func (c *Client) tryListOffsets(ctx context.Context, req *kmsg.ListOffsetsRequest) (map[PartitionID]int64, error) {
	offsets := map[PartitionID]int64{}
	if len(req.Topics) == 0 {
		return offsets, nil
	}
	resp, err := req.RequestWith(ctx, c.kgo)
	if err != nil {
		return nil, err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			id := PartitionID{t.Topic, p.Partition}
			offsets[id], err = p.Offset, cmp.Or(err, about(kerr.ErrorForCode(p.ErrorCode), "partition %v", id))
		}
	}
	return offsets, err
}

func errBeyondEnd(id PartitionID, s Span) error {
	return fmt.Errorf("partition %v ends at offset %d, before %d; name the partitions that are meant, or give end", id, s.End, s.At)
}
