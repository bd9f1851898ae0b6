// Package quorum keeps the metadata log: it is the shell that gives etcd's Raft
// a disk, and folds the entries that Raft commits into a metadata.Image.
//
// It owns the subdirectory "quorum" of the metadata directory. It starts no
// goroutine and no timer, and a Quorum is used by one goroutine at a time.
// After any error, only Close may be called.
//
// The quorum has one voter, this node. A lone voter has nobody to send to, to
// time out on or to lose its term to, so it needs no messages and no ticks.
package quorum

import (
	"fmt"
	"log/slog"
	"math"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// Quorum is this node's part in the metadata log.
type Quorum struct {
	node  *raft.RawNode
	store *store

	image       *metadata.Image
	applied     uint64 // the last entry in image; applied <= committed <= synced
	appliedTerm uint64
}

// Open reads the metadata log under dir, or begins one there.
func Open(fsys vfs.FS, dir string, logger *slog.Logger) (*Quorum, error) {
	store, snapshot, err := openStore(fsys, dir, logger)
	if err != nil {
		return nil, err
	}
	q := &Quorum{store: store, applied: snapshot.GetMetadata().GetIndex(), appliedTerm: snapshot.GetMetadata().GetTerm()}
	if err := q.start(snapshot.GetData(), logger); err != nil {
		_ = store.log.Close() // the first error is the one to report
		return nil, err
	}
	return q, nil
}

func (q *Quorum) start(snapshot []byte, logger *slog.Logger) error {
	change, err := new(metadata.Image).Replay(snapshot)
	if err != nil {
		return fmt.Errorf("read the snapshot in %s: %w", q.store.path, err)
	}
	q.image = change.After
	q.node, err = raft.NewRawNode(&raft.Config{
		ID:          q.store.id,
		Storage:     q.store.memory,
		Applied:     q.applied,
		PreVote:     true,
		CheckQuorum: true,
		Logger:      raftLogger{logger},
		// Raft insists on these, though they only pace traffic to other voters.
		HeartbeatTick:   1,
		ElectionTick:    10,
		MaxInflightMsgs: 1,
		MaxSizePerMsg:   math.MaxUint64,
	})
	return err
}

// Lead wins a new term and applies an entry of that term. Only then is Image
// known to hold all that was ever committed, and only then may decisions be made.
func (q *Quorum) Lead() error {
	if err := q.node.Campaign(); err != nil {
		return fmt.Errorf("campaign for the metadata quorum: %w", err)
	}
	if err := q.Commit(func(metadata.Change) {}); err != nil {
		return err
	}
	if status := q.node.BasicStatus(); status.RaftState != raft.StateLeader || status.GetTerm() != q.appliedTerm {
		return fmt.Errorf("%s belongs to a quorum that this node cannot lead alone", q.store.path)
	}
	return nil
}

// Image returns the sum of the entries applied so far.
func (q *Quorum) Image() *metadata.Image { return q.image }

// Propose offers records as one entry and returns its size. The entry is neither
// durable nor committed until Commit has applied it.
func (q *Quorum) Propose(records []metadata.Record) (int, error) {
	data := metadata.Encode(slices.Values(records))
	if err := q.node.Propose(data); err != nil {
		return 0, fmt.Errorf("propose a metadata entry: %w", err)
	}
	return len(data), nil
}

// Commit works until every proposal is committed, and calls apply for each in
// order. The proposals since the last Commit share one write and one sync.
func (q *Quorum) Commit(apply func(metadata.Change)) error {
	for q.node.HasReady() {
		ready := q.node.Ready()
		if err := q.store.save(ready); err != nil {
			return err
		}
		for _, entry := range ready.CommittedEntries {
			if err := q.apply(entry, apply); err != nil {
				return fmt.Errorf("apply entry %d of %s: %w", entry.GetIndex(), q.store.path, err)
			}
		}
		q.node.Advance(ready)
	}
	return nil
}

func (q *Quorum) apply(entry *raftpb.Entry, apply func(metadata.Change)) error {
	if entry.GetType() != raftpb.EntryNormal {
		return fmt.Errorf("%w: the entry changes the set of voters", metadata.ErrNewerFormat)
	}
	// Each term opens with an empty entry.
	if len(entry.GetData()) > 0 {
		change, err := q.image.Replay(entry.GetData())
		if err != nil {
			return err
		}
		q.image = change.After
		apply(change)
	}
	q.applied, q.appliedTerm = entry.GetIndex(), entry.GetTerm()
	return nil
}

// Compact replaces the log with a snapshot if it has grown enough for that to
// pay. There must be no proposal since the last Commit.
func (q *Quorum) Compact() error {
	if !q.store.outgrown() {
		return nil
	}
	return q.store.compact(q.applied, metadata.Encode(q.image.Records()))
}

// Close releases the log. Everything committed is durable already.
func (q *Quorum) Close() error { return q.store.close() }
