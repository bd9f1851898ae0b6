package offsets

import (
	"math"
	"slices"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// BrokersRetention is the RetentionMs of a commit that asks for none of its own.
const BrokersRetention = -1

// Commit is a request to store offsets.
type Commit struct {
	Group       string
	By          kind.Committer
	RetentionMs int64 // only versions 2 to 4 of the request can choose it
	Partitions  []Position
	// Transaction is where the offsets are staged, if By.Transactional.
	Transaction coordinator.Transaction
}

// Position is the offset to store for one partition, which exists in Topic.
type Position struct {
	Topic       *metadata.Topic
	Partition   int32
	LeaderEpoch ids.LeaderEpoch
	Offset      ids.Offset
	Metadata    string
	CommitMs    int64 // record.NoTime for now; only version 1 can choose it
}

// Refusals has an error or nil for each partition of a request. It is itself nil
// if none was refused.
type Refusals []error

// Of returns the error for the request's i-th partition.
func (r Refusals) Of(i int) error {
	if r == nil {
		return nil
	}
	return r[i]
}

func (r *Refusals) set(i, of int, err error) {
	if *r == nil {
		*r = make(Refusals, of)
	}
	(*r)[i] = err
}

// Commit stores or stages, all in one batch, the offsets that it does not refuse one
// by one. After an error it has stored none. The group has admitted the commit, and
// given check, which may be nil.
func (s *Store) Commit(op *coordinator.Op, c *Commit, check kind.PartitionCheck) (Refusals, error) {
	refusals, err := s.judge(c, check)
	if err != nil {
		return nil, err
	}
	if err := s.clearNamesakes(op, c, refusals); err != nil {
		return nil, err
	}
	nowMs := op.Now().UnixMilli()
	if err := c.write(op, refusals, nowMs); err != nil {
		return nil, err
	}
	for i := range c.Partitions {
		if refusals.Of(i) != nil {
			continue
		}
		if key, value := c.record(i, nowMs); c.By.Transactional {
			s.staging.add(c.Transaction.Producer.ID, key, &value)
		} else {
			s.putPlain(key, &value)
		}
	}
	return refusals, nil
}

func (s *Store) judge(c *Commit, check kind.PartitionCheck) (refusals Refusals, err error) {
	for i := range c.Partitions {
		switch p := &c.Partitions[i]; {
		case s.gone(p.Topic.ID): // deleted since the caller looked
			refusals.set(i, len(c.Partitions), kerr.UnknownTopicOrPartition)
		case tooLong(p.Metadata, s.env.Settings.Groups.MaxOffsetMetadata):
			refusals.set(i, len(c.Partitions), kerr.OffsetMetadataTooLarge)
		case check != nil:
			if err := check(p.Topic.Name, p.Topic.ID, p.Partition); err != nil {
				return nil, err
			}
		}
	}
	return refusals, nil
}

// tooLong counts characters as Java does, although the setting speaks of bytes.
func tooLong(text string, limit int) bool {
	if len(text) > record.MaxStringBytes {
		return true
	}
	if len(text) <= limit {
		return false
	}
	units := 0
	for _, r := range text {
		units += utf16.RuneLen(r)
	}
	return units > max(limit, 0)
}

// clearNamesakes removes the offsets of deleted topics whose names c commits to.
// There are some only if the log took no tombstones when the topic went.
func (s *Store) clearNamesakes(op *coordinator.Op, c *Commit, refusals Refusals) error {
	g, pending := s.group(c.Group), s.staging.group(c.Group)
	for i, p := range c.Partitions {
		t, u := g.topic(p.Topic.Name), pending[p.Topic.Name]
		if (t != nil && t.id != p.Topic.ID || u != nil && u.id != p.Topic.ID) && refusals.Of(i) == nil {
			return s.removeGone(op, nil, c.Group)
		}
	}
	return nil
}

// write encodes the offsets that were not refused into one buffer.
func (c *Commit) write(op *coordinator.Op, refusals Refusals, nowMs int64) error {
	const fixedBytes, fewRecords = 64, 16 // a record's besides its strings
	size := 0
	for _, p := range c.Partitions {
		size += fixedBytes + len(c.Group) + len(p.Topic.Name) + len(p.Metadata)
	}
	// Every key repeats the group's id, so a request can stand for gigabytes.
	// Encoding stops when there is enough for Write to refuse.
	limit := op.MaxBatchBytes()
	buf := make([]byte, 0, min(size, limit))
	records := make([]coordinator.Record, 0, fewRecords)
	for i := 0; i < len(c.Partitions) && len(buf) <= limit; i++ {
		if refusals.Of(i) != nil {
			continue
		}
		key, value := c.record(i, nowMs)
		start := len(buf)
		buf = key.Append(buf)
		middle := len(buf)
		buf = value.Append(buf)
		records = append(records, coordinator.Record{Key: buf[start:middle], Value: buf[middle:]})
	}
	if c.By.Transactional {
		// The copy is what escapes, so that the list of a plain commit stays on the stack.
		return op.Stage(c.Transaction, slices.Clone(records)...)
	}
	return op.Write(records...)
}

func (c *Commit) record(i int, nowMs int64) (record.Key, record.Offset) {
	p := &c.Partitions[i]
	value := record.Offset{
		Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata,
		CommitMs: nowMs, ExpireMs: record.NoTime, TopicID: p.Topic.ID,
	}
	if p.CommitMs != record.NoTime {
		value.CommitMs = p.CommitMs
	}
	if c.RetentionMs != BrokersRetention {
		value.ExpireMs = nowMs + min(max(c.RetentionMs, 0), math.MaxInt64-nowMs)
		value.LeaderEpoch = ids.NoLeaderEpoch // such a record cannot hold one
	}
	return keyOf(c.Group, p.Topic.Name, p.Partition), value
}
