package txn

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// An orphan is a transaction that is open on a partition although no coordinator will
// ever end it there: its marker was lost with an unsynced log or in an unclean
// election, or its write was not verified. It would hold read_committed readers back
// for ever, so the partition's leader ends it.

const (
	// orphanAge is how long a transaction has to be quiet before it is asked about.
	orphanAge = time.Minute
	// minOrphanInterval bounds how often coordinators are asked.
	minOrphanInterval = time.Second
	// maxSuspects bounds one inquiry.
	maxSuspects = 10_000
	// inquiryWait bounds one round.
	inquiryWait = 30 * time.Second
)

// suspect is a transaction as a partition sees it.
type suspect struct {
	Partition Partition
	Open      producer.Open
}

// inquiry asks every coordinator on a node about some transactions.
type inquiry struct {
	Suspects []suspect
	// Outcomes asks about finished transactions too, which takes a look at every id.
	Outcomes bool
}

// finding is one shard's answer. Its lists are of indexes in Suspects.
type finding struct {
	Shard int32
	Epoch ids.LeaderEpoch
	// Claimed will get a marker from this shard.
	Claimed   []int `json:",omitempty"`
	Committed []int `json:",omitempty"`
}

func (s *Service) watchForOrphans(ctx context.Context) {
	tick := time.NewTicker(max(s.opts.Settings.Transactions.AbortInterval, minOrphanInterval))
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		for suspects := range slices.Chunk(s.suspects(), maxSuspects) {
			if err := s.endOrphans(ctx, suspects); err != nil {
				s.opts.Logger.Debug("cannot tell yet whether old transactions are orphans", "error", err)
			}
		}
	}
}

func (s *Service) suspects() (suspects []suspect) {
	quietSinceMs := s.opts.Now().Add(-orphanAge).UnixMilli()
	for at, open := range s.opts.Replicas.OpenTransactions() {
		if open.AppendedMs <= quietSinceMs {
			suspects = append(suspects, suspect{Partition: Partition{Topic: at.Topic, Index: at.Index}, Open: open})
		}
	}
	return suspects
}

func (s *Service) endOrphans(ctx context.Context, suspects []suspect) error {
	ctx, cancel := context.WithTimeout(ctx, inquiryWait)
	defer cancel()
	// A coordinator that has been replaced would deny what its successor has added.
	if err := s.opts.CatchUp(ctx); err != nil {
		return err
	}
	var committed map[int]bool
	for _, outcomes := range []bool{false, true} {
		findings, err := s.inquire(ctx, inquiry{Suspects: suspects, Outcomes: outcomes})
		if err != nil {
			return err
		}
		if suspects, committed = unclaimed(suspects, findings); len(suspects) == 0 {
			return nil
		}
	}
	for i, orphan := range suspects {
		// Only makes sure that this is still the transaction that was asked about.
		ending := producer.Ending{
			Producer: orphan.Open.Producer, Only: &orphan.Open,
			Marker: batch.Marker{Commit: committed[i], CoordinatorEpoch: max(orphan.Open.CoordinatorEpoch, 0)},
		}
		if s.WriteMarker(orphan.Partition, ids.NoLeaderEpoch, ending)(ctx) == nil {
			s.logger.Warn("ended a transaction that no coordinator knew to be open", "topic", orphan.Partition.Topic,
				"partition", orphan.Partition.Index, "producer", orphan.Open.Producer.ID, "first_offset", orphan.Open.First, "committed", committed[i])
		}
	}
	return nil
}

// unclaimed returns the orphans among the suspects, and which of those are committed.
func unclaimed(suspects []suspect, findings []finding) (orphans []suspect, committed map[int]bool) {
	isClaimed, isCommitted := make(map[int]bool), make(map[int]bool)
	for _, f := range findings {
		for _, i := range f.Claimed {
			isClaimed[i] = true
		}
		for _, i := range f.Committed {
			isCommitted[i] = true
		}
	}
	committed = make(map[int]bool)
	for i, s := range suspects {
		if !isClaimed[i] {
			committed[len(orphans)] = isCommitted[i]
			orphans = append(orphans, s)
		}
	}
	return orphans, committed
}

// inquire fails unless it has heard from every shard, in its present epoch.
func (s *Service) inquire(ctx context.Context, q inquiry) ([]finding, error) {
	topic := s.image.Load().Topic(Topic)
	if topic == nil {
		return nil, nil
	}
	var findings []finding
	asked, heard := map[ids.NodeID]bool{ids.NoNode: true}, make(map[int32]ids.LeaderEpoch)
	for index, shard := range topic.Partitions() {
		if !asked[shard.Leader] {
			asked[shard.Leader] = true
			for _, f := range s.inquireOf(ctx, shard.Leader, q) {
				findings, heard[f.Shard] = append(findings, f), max(f.Epoch, heard[f.Shard])
			}
		}
		if epoch, ok := heard[index]; !ok || epoch < shard.LeaderEpoch {
			return nil, fmt.Errorf("the coordinator of %s-%d did not answer", Topic, index)
		}
	}
	return findings, nil
}

// inquireOf returns nothing if it cannot reach the node.
func (s *Service) inquireOf(ctx context.Context, node ids.NodeID, q inquiry) []finding {
	if node == s.opts.Node {
		return s.investigate(ctx, q)
	}
	answer, _ := s.links.call(ctx, node, request{Inquire: &q})
	return answer.Findings
}

// investigate returns nothing while a shard of this node is not loaded.
func (s *Service) investigate(ctx context.Context, q inquiry) []finding {
	byProducer := make(map[ids.ProducerID][]int)
	for i, suspect := range q.Suspects {
		id := suspect.Open.Producer.ID
		byProducer[id] = append(byProducer[id], i)
	}
	findings, _ := coordinator.Gather(ctx, s.shards, func(m *machine, op *coordinator.Op) finding {
		return m.investigate(op, q, byProducer)
	})
	return findings
}

func (m *machine) investigate(op *coordinator.Op, q inquiry, byProducer map[ids.ProducerID][]int) finding {
	f := finding{Shard: op.Partition(), Epoch: op.Epoch()}
	for id, t := range m.transactions.All() {
		owner := m.identity(id)
		for _, i := range byProducer[owner.producerID] {
			if owner.state.decided() || t.partitions.has(q.Suspects[i].Partition) {
				f.Claimed = append(f.Claimed, i)
			}
		}
	}
	if !q.Outcomes {
		return f
	}
	for _, owner := range m.identities.All() {
		for _, i := range byProducer[owner.previousID] {
			if owner.committed(q.Suspects[i].Open.Producer) {
				f.Committed = append(f.Committed, i)
			}
		}
	}
	return f
}
