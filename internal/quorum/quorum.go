// Package quorum keeps the metadata log: it is the shell that gives etcd's Raft
// a disk, and folds the entries that Raft commits into a metadata.Image. The
// image's members are Raft's configuration.
//
// It owns the subdirectory "quorum" of the metadata directory. It starts no
// goroutine and no timer, and a Quorum is used by one goroutine at a time, which
// gives it ticks, messages and proposals and then calls Flush. After an error of
// Step or Flush, only Close may be called.
package quorum

import (
	"encoding/binary"
	"fmt"
	"log/slog"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/vfs"
)

const (
	// ElectionTicks is how many ticks a voter waits for its leader, at the least,
	// and how many a leader stays without hearing from a majority.
	ElectionTicks = 10

	// What is on its way to one member is at most maxInflight messages, each of
	// maxMessageBytes or else of one entry.
	maxInflight     = 32
	maxMessageBytes = 1 << 20
)

// Quorum is this node's part in the metadata log.
type Quorum struct {
	node   *raft.RawNode
	store  *store
	logger *slog.Logger

	image       *metadata.Image
	applied     uint64 // the last entry in image; applied <= committed <= synced
	appliedTerm uint64

	confirmed, tickets uint64 // the last that was answered, and given out

	vacancy vacancy
}

// Open reads the metadata log under dir, or begins an empty one there. Image is
// that of its snapshot until the first Flush.
func Open(fsys vfs.FS, dir string, logger *slog.Logger) (*Quorum, error) {
	store, snapshot, err := openStore(fsys, dir, logger)
	if err != nil {
		return nil, err
	}
	q := &Quorum{store: store, logger: logger, image: new(metadata.Image)}
	if _, err = q.restore(snapshot); err == nil {
		err = q.start()
	}
	if err != nil {
		_ = store.log.Close() // the first error is the one to report
		return nil, err
	}
	return q, nil
}

func (q *Quorum) start() (err error) {
	q.vacancy = vacancy{open: true, term: q.store.hardState.GetTerm()}
	q.node, err = raft.NewRawNode(&raft.Config{
		ID:              uint64(q.store.id),
		Storage:         storage{q.store.memory, q},
		Applied:         q.applied,
		HeartbeatTick:   1,
		ElectionTick:    ElectionTicks,
		MaxInflightMsgs: maxInflight,
		MaxSizePerMsg:   maxMessageBytes,
		PreVote:         true,
		CheckQuorum:     true,
		// Only the leader decides, since only its image is known to be whole.
		DisableProposalForwarding: true,
		StepDownOnRemoval:         true,
		Logger:                    raftLogger{q.logger},
	})
	return err
}

// Found begins a cluster in a log that is of none. The records make this node its
// only voter.
func (q *Quorum) Found(records []metadata.Record) (metadata.Change, error) {
	change, err := q.image.Apply(records...)
	if err != nil {
		return change, err
	}
	q.image, q.applied, q.appliedTerm = change.After, 1, 1
	if err := q.store.found(q.snapshot()); err != nil {
		return change, err
	}
	return change, q.start()
}

// ID returns this node's Raft id.
func (q *Quorum) ID() ids.RaftID { return q.store.id }

// Image returns the sum of the entries applied so far.
func (q *Quorum) Image() *metadata.Image { return q.image }

// Status is where a node stands in the log.
type Status struct {
	Term    uint64
	Leader  ids.RaftID // 0 if none is known
	Applied uint64
	// Confirmed is the highest ticket for which a majority has answered Confirm.
	Confirmed uint64
	// Deciding says that this node leads and has applied an entry of its term.
	// Only then is Image known to hold all that was ever committed.
	Deciding bool
}

// Status returns where this node stands.
func (q *Quorum) Status() Status {
	s := q.node.BasicStatus()
	return Status{
		Term: s.GetTerm(), Leader: ids.RaftID(s.Lead), Applied: q.applied, Confirmed: q.confirmed,
		Deciding: s.RaftState == raft.StateLeader && s.GetTerm() == q.appliedTerm,
	}
}

// Matched returns, on the leader, the last entry that each member is known to have.
func (q *Quorum) Matched() map[ids.RaftID]uint64 {
	matched := make(map[ids.RaftID]uint64)
	for id, progress := range q.node.Status().Progress {
		matched[ids.RaftID(id)] = progress.Match
	}
	return matched
}

// Confirm asks a majority whether this node still leads, which a reply that wrote
// nothing has to know. It has said so once Status has confirmed the ticket.
func (q *Quorum) Confirm() (ticket uint64) {
	q.tickets++
	q.node.ReadIndex(binary.BigEndian.AppendUint64(nil, q.tickets))
	return q.tickets
}

// Step takes a message from another member.
func (q *Quorum) Step(m *raftpb.Message) error {
	// Raft would panic: it counts on a member never to lose what it acknowledged.
	if last := q.store.lastIndex(); m.GetType() == raftpb.MsgHeartbeat && m.GetCommit() > last && m.GetTerm() >= q.Status().Term {
		return fmt.Errorf("%s ends at entry %d, though this node once had entry %d: if it was restored from a backup, "+
			"delete it and start again, and the node will fetch it anew", q.store.path, last, m.GetCommit())
	}
	if kind := m.GetType(); kind != raftpb.MsgProp && kind != raftpb.MsgReadIndex && kind != raftpb.MsgReadIndexResp {
		_ = q.node.Step(m) // it refuses only what comes from a node that is no longer a member
	}
	return nil
}

// Flush does all the work that Raft has: it saves, then sends, then applies. What
// was proposed since the last Flush shares one write and one sync. send reports
// whether it could pass a message on, and neither callback may block.
func (q *Quorum) Flush(send func(*raftpb.Message) bool, apply func(metadata.Change)) error {
	for q.node.HasReady() || q.campaignIfDue() {
		ready := q.node.Ready()
		if err := q.store.save(ready); err != nil {
			return err
		}
		for _, m := range ready.Messages {
			q.sent(m, send(m))
		}
		if err := q.apply(ready, apply); err != nil {
			return err
		}
		for _, read := range ready.ReadStates {
			q.confirmed = max(q.confirmed, binary.BigEndian.Uint64(read.RequestCtx))
		}
		q.node.Advance(ready)
	}
	return nil
}

// sent takes a snapshot that is on its way for delivered. If it is not, the member
// refuses the entries that follow, and gets another.
func (q *Quorum) sent(m *raftpb.Message, ok bool) {
	outcome := raft.SnapshotFinish
	if !ok {
		outcome = raft.SnapshotFailure
		q.node.ReportUnreachable(m.GetTo())
	}
	if m.GetType() == raftpb.MsgSnap {
		q.node.ReportSnapshot(m.GetTo(), outcome)
	}
}

// Compact replaces the log with a snapshot if it has grown enough for that to
// pay. It follows a Flush.
func (q *Quorum) Compact() error {
	if !q.store.outgrown(q.applied) {
		return nil
	}
	err := q.store.compact(q.snapshot())
	if vfs.IsFull(err) {
		q.store.snapshotBytes = q.store.log.Size() // which puts the next attempt off
		return nil
	}
	return err
}

// Close releases the log. Everything committed is durable already.
func (q *Quorum) Close() error { return q.store.close() }
