package quorum

import (
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/odradek-mq/odradek/internal/metadata"
)

// ChangesMembers reports whether records make a configuration change. Such records
// add or remove at most one voter, and are proposed only once the last are applied.
func ChangesMembers(records []metadata.Record) bool {
	return slices.ContainsFunc(records, func(r metadata.Record) bool {
		switch r.(type) {
		case metadata.MemberRecord, metadata.RemoveMemberRecord:
			return true
		}
		return false
	})
}

func changesMembers(entry *raftpb.Entry) bool { return entry.GetType() == raftpb.EntryConfChange }

// Propose offers records as the next entry, while Status is Deciding. It returns
// the entry's size. The entry counts only once Flush has applied it.
func (q *Quorum) Propose(records []metadata.Record) (int, error) {
	data := metadata.Encode(slices.Values(records))
	var err error
	if ChangesMembers(records) {
		// The entry's type is what makes Raft careful. Its own fields stay
		// empty, since the records say what changes.
		err = q.node.ProposeConfChange(&raftpb.ConfChange{Context: data})
	} else {
		err = q.node.Propose(data)
	}
	if err != nil {
		return 0, fmt.Errorf("propose a metadata entry: %w", err)
	}
	return len(data), nil
}

func (q *Quorum) apply(ready raft.Ready, apply func(metadata.Change)) error {
	if !raft.IsEmptySnap(ready.Snapshot) {
		change, err := q.restore(ready.Snapshot)
		if err != nil {
			return err
		}
		apply(change)
	}
	for _, entry := range ready.CommittedEntries {
		data, err := recordsOf(entry)
		var change metadata.Change
		if err == nil {
			change, err = q.image.Replay(data)
		}
		if err == nil && changesMembers(entry) && !keepsAVoter(change) {
			err = errors.New("it leaves the cluster with none of its voters")
		}
		if err != nil {
			return fmt.Errorf("apply entry %d of %s: %w", entry.GetIndex(), q.store.path, err)
		}
		// Raft asks for a snapshot as soon as it learns of a new member.
		q.image, q.applied, q.appliedTerm = change.After, entry.GetIndex(), entry.GetTerm()
		if changesMembers(entry) {
			q.reconfigure(change.Before, change.After)
		}
		apply(change)
	}
	return nil
}

// keepsAVoter holds for every change of members that a controller makes. Raft panics at any other.
func keepsAVoter(change metadata.Change) bool {
	for member := range change.After.Members() {
		if old := change.Before.MemberByRaftID(member.RaftID); member.Voter && old != nil && old.Voter {
			return true
		}
	}
	return false
}

// recordsOf returns an entry's encoded records. The one that opens a term has none.
func recordsOf(entry *raftpb.Entry) ([]byte, error) {
	var wrapper raftpb.ConfChange
	switch entry.GetType() {
	case raftpb.EntryNormal:
		return entry.GetData(), nil
	case raftpb.EntryConfChange:
		err := proto.Unmarshal(entry.GetData(), &wrapper)
		return wrapper.GetContext(), err
	default:
		return nil, fmt.Errorf("%w: an entry of type %v is unknown", metadata.ErrNewerFormat, entry.GetType())
	}
}

// reconfigure tells Raft how the members of two images differ.
func (q *Quorum) reconfigure(before, after *metadata.Image) {
	step := func(kind raftpb.ConfChangeType, member *metadata.Member) {
		q.node.ApplyConfChange(&raftpb.ConfChange{Type: &kind, NodeId: new(uint64(member.RaftID))})
	}
	for member := range before.Members() {
		if after.MemberByRaftID(member.RaftID) == nil {
			step(raftpb.ConfChangeRemoveNode, member)
		}
	}
	for member := range after.Members() {
		switch old := before.MemberByRaftID(member.RaftID); {
		case old != nil && old.Voter == member.Voter:
		case member.Voter:
			step(raftpb.ConfChangeAddNode, member)
		default:
			step(raftpb.ConfChangeAddLearnerNode, member)
		}
	}
}

// restore makes a snapshot, which may be nil, the image.
func (q *Quorum) restore(snapshot *raftpb.Snapshot) (metadata.Change, error) {
	whole, err := new(metadata.Image).Replay(snapshot.GetData())
	if err != nil {
		return whole, fmt.Errorf("read the snapshot in %s: %w", q.store.path, err)
	}
	change := q.image.LeapTo(whole.After)
	q.image, q.applied, q.appliedTerm = whole.After, snapshot.GetMetadata().GetIndex(), snapshot.GetMetadata().GetTerm()
	return change, nil
}

// snapshot returns the image as Raft stores and sends it.
func (q *Quorum) snapshot() *raftpb.Snapshot {
	members := new(raftpb.ConfState)
	for member := range q.image.Members() {
		if member.Voter {
			members.Voters = append(members.Voters, uint64(member.RaftID))
		} else {
			members.Learners = append(members.Learners, uint64(member.RaftID))
		}
	}
	return &raftpb.Snapshot{
		Data:     metadata.Encode(q.image.Records()),
		Metadata: &raftpb.SnapshotMetadata{Index: new(q.applied), Term: new(q.appliedTerm), ConfState: members},
	}
}

// storage is what Raft reads. Its snapshot is always a fresh one, because a new
// member accepts none from before it was added.
type storage struct {
	*raft.MemoryStorage
	quorum *Quorum
}

func (s storage) Snapshot() (*raftpb.Snapshot, error) { return s.quorum.snapshot(), nil }
