package quorum

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// recovery fills a store from its file. Checksums have vouched for the bytes;
// it checks the order of records, on which Raft would otherwise panic.
type recovery struct {
	*store
	snapshot *raftpb.Snapshot
	last     uint64 // index of the last entry, or else of the snapshot
}

func (r *recovery) load(record []byte) error {
	if err := r.loadRecord(record); err != nil {
		return fmt.Errorf("read %s: %w", r.path, err)
	}
	return nil
}

func (r *recovery) loadRecord(record []byte) error {
	if len(record) == 0 {
		return errors.New("a record is empty")
	}
	switch tag, body := record[0], record[1:]; tag {
	case identityTag:
		if len(body) != 8 {
			return fmt.Errorf("the identity is %d bytes long, not 8", len(body))
		}
		r.id = ids.RaftID(binary.BigEndian.Uint64(body))
		return nil
	case snapshotTag:
		return r.loadSnapshot(body)
	case entryTag:
		return r.loadEntry(body)
	case hardStateTag:
		r.hardState = new(raftpb.HardState)
		return proto.Unmarshal(body, r.hardState)
	default:
		return fmt.Errorf("%w: record tag %q is unknown", metadata.ErrNewerFormat, tag)
	}
}

func (r *recovery) loadSnapshot(body []byte) error {
	r.snapshot = new(raftpb.Snapshot)
	if err := proto.Unmarshal(body, r.snapshot); err != nil {
		return err
	}
	position := r.snapshot.GetMetadata()
	r.last, r.snapshotBytes = position.GetIndex(), int64(len(r.snapshot.GetData()))
	return r.memory.ApplySnapshot(&raftpb.Snapshot{Metadata: position})
}

func (r *recovery) loadEntry(body []byte) error {
	entry := new(raftpb.Entry)
	if err := proto.Unmarshal(body, entry); err != nil {
		return err
	}
	if entry.GetIndex() > r.last+1 || entry.GetIndex() <= r.snapshot.GetMetadata().GetIndex() {
		return fmt.Errorf("entry %d follows entry %d", entry.GetIndex(), r.last)
	}
	r.last = entry.GetIndex()
	return r.memory.Append([]*raftpb.Entry{entry})
}

func (r *recovery) finish() error {
	if r.id == 0 && r.last == 0 {
		r.identify()
	}
	commit := r.hardState.GetCommit()
	if r.id == 0 || r.snapshot == nil && r.last > 0 || commit < r.snapshot.GetMetadata().GetIndex() || commit > r.last {
		return errors.New("its identity, snapshot or hard state is missing or out of step; restore it from a backup")
	}
	if err := r.checkNumbers(); err != nil {
		return fmt.Errorf("%w; restore it from a backup", err)
	}
	return r.memory.SetHardState(r.hardState)
}

// maxCount is more terms or entries than a cluster can live to see, and far from an overflow.
const maxCount = 1 << 62

// checkNumbers refuses ids and counts that no node writes.
func (r *recovery) checkNumbers() error {
	at := r.snapshot.GetMetadata()
	term := at.GetTerm()
	if r.hardState.GetTerm() > maxCount || r.last > maxCount || r.snapshot != nil && (at.GetIndex() == 0 || term == 0) {
		return fmt.Errorf("it cannot be at term %d and entry %d", r.hardState.GetTerm(), r.last)
	}
	for index := at.GetIndex() + 1; index <= r.last; index++ {
		next, _ := r.memory.Term(index) // it is in range
		if next < term {
			return fmt.Errorf("entry %d goes back from term %d to %d", index, term, next)
		}
		term = next
	}
	if term > r.hardState.GetTerm() {
		return fmt.Errorf("it is at term %d, and has an entry of term %d", r.hardState.GetTerm(), term)
	}
	for _, id := range slices.Concat([]uint64{uint64(r.id)}, at.GetConfState().GetVoters(), at.GetConfState().GetLearners()) {
		if id == raft.None || raft.IsLocalMsgTarget(id) {
			return fmt.Errorf("no node has the Raft id %d", id)
		}
	}
	return nil
}
