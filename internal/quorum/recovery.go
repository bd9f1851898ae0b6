package quorum

import (
	"encoding/binary"
	"errors"
	"fmt"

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
	return r.memory.SetHardState(r.hardState)
}
