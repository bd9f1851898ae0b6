package quorum

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// Subdir is the directory, inside the metadata directory, that the quorum owns.
const Subdir = "quorum"

// minCompactBytes is the least that entries take up before a snapshot replaces
// them. They must also outweigh the last snapshot, so that the cost of writing
// snapshots stays in proportion to the changes.
const minCompactBytes = 1 << 20

// The first byte of a record in the file says what the rest is. A file is an
// identity, a snapshot unless the node has yet to be given one, and then any number
// of entries and hard states. An entry replaces those at and after its index.
const (
	identityTag  = 'I'
	snapshotTag  = 'S'
	entryTag     = 'E'
	hardStateTag = 'H'
)

func logFormat() diskfile.Format { return diskfile.Format{Magic: "ODKQ", Version: 1} }

func logPath(dir string) string { return filepath.Join(dir, Subdir, "log") }

// IsBlank reports whether the metadata directory dir has no metadata log. It
// writes nothing.
func IsBlank(fsys vfs.FS, dir string) (bool, error) {
	_, err := fsys.Stat(logPath(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return false, err
}

// store is Raft's durable state: one file, mirrored in memory for Raft to read.
// The mirror leaves out the snapshot's data, which the image makes redundant.
type store struct {
	path   string
	log    *diskfile.Log
	memory *raft.MemoryStorage

	id        ids.RaftID
	hardState *raftpb.HardState
	// commitPending says that the file is sound, but has an old commit index.
	commitPending bool

	unwritten     [][]byte // the head of a new file, which rides on the first save
	snapshotBytes int64
}

func newStore(dir string) *store {
	return &store{path: logPath(dir), memory: raft.NewMemoryStorage(), hardState: new(raftpb.HardState)}
}

func openStore(fsys vfs.FS, dir string, logger *slog.Logger) (*store, *raftpb.Snapshot, error) {
	s := newStore(dir)
	if err := vfs.MkdirAll(fsys, filepath.Dir(s.path)); err != nil {
		return nil, nil, fmt.Errorf("make the metadata log's directory: %w", err)
	}
	r := recovery{store: s}
	log, torn, err := logFormat().OpenLog(fsys, s.path, r.load)
	if err != nil {
		return nil, nil, fmt.Errorf("open the metadata log: %w", err)
	}
	s.log = log
	if torn > 0 {
		logger.Warn("cut a torn write from the end of the metadata log", "path", s.path, "bytes", torn)
	}
	if err := r.finish(); err != nil {
		_ = log.Close() // the first error is the one to report
		return nil, nil, fmt.Errorf("open the metadata log %s: %w", s.path, err)
	}
	return s, r.snapshot, nil
}

// identify gives a new store its random id. That is written before the node first
// answers Raft, so one that is lost in a crash was never relied on.
func (s *store) identify() {
	for s.id == 0 || raft.IsLocalMsgTarget(uint64(s.id)) {
		var b [8]byte
		rand.Read(b[:])
		s.id = ids.RaftID(binary.BigEndian.Uint64(b[:]))
	}
	s.unwritten = [][]byte{s.identity()}
}

func (s *store) identity() []byte {
	return binary.BigEndian.AppendUint64([]byte{identityTag}, uint64(s.id))
}

// found begins a store that has no snapshot with one.
func (s *store) found(snapshot *raftpb.Snapshot) error {
	at := snapshot.GetMetadata()
	s.hardState = &raftpb.HardState{Term: new(max(at.GetTerm(), s.hardState.GetTerm())), Commit: new(at.GetIndex())}
	s.unwritten = append(s.unwritten, marshal(snapshotTag, snapshot))
	s.snapshotBytes = int64(len(snapshot.GetData()))
	return errors.Join(s.memory.ApplySnapshot(&raftpb.Snapshot{Metadata: at}), s.memory.SetHardState(s.hardState))
}

// save makes a Ready's snapshot, entries and hard state durable. A change to the
// commit index alone waits for the next write, since Raft finds that index again
// by itself, unless it changes who votes.
func (s *store) save(ready raft.Ready) error {
	if !raft.IsEmptyHardState(ready.HardState) {
		s.hardState, s.commitPending = ready.HardState, true
	}
	switch {
	case !raft.IsEmptySnap(ready.Snapshot):
		if err := s.rewrite(ready.Snapshot, ready.Entries); err != nil {
			return err
		}
		if err := s.memory.ApplySnapshot(&raftpb.Snapshot{Metadata: ready.Snapshot.GetMetadata()}); err != nil {
			return err
		}
	case ready.MustSync || s.commitPending && slices.ContainsFunc(ready.CommittedEntries, changesMembers):
		if err := s.log.Append(s.tail(s.unwritten, ready.Entries)...); err != nil {
			return fmt.Errorf("write the metadata log: %w", err)
		}
		s.unwritten, s.commitPending = nil, false
	}
	return s.memory.Append(ready.Entries)
}

// tail returns head followed by entries and the hard state.
func (s *store) tail(head [][]byte, entries []*raftpb.Entry) [][]byte {
	for _, entry := range entries {
		head = append(head, marshal(entryTag, entry))
	}
	return append(head, marshal(hardStateTag, s.hardState))
}

// rewrite replaces the file with a snapshot and the entries that follow it.
func (s *store) rewrite(snapshot *raftpb.Snapshot, entries []*raftpb.Entry) error {
	if err := s.log.Rewrite(s.tail([][]byte{s.identity(), marshal(snapshotTag, snapshot)}, entries)...); err != nil {
		return fmt.Errorf("write a snapshot of the metadata: %w", err)
	}
	s.unwritten, s.commitPending, s.snapshotBytes = nil, false, int64(len(snapshot.GetData()))
	return nil
}

// outgrown reports whether a snapshot at applied would pay.
func (s *store) outgrown(applied uint64) bool {
	return applied == s.lastIndex() && s.log.Size()-s.snapshotBytes > max(minCompactBytes, s.snapshotBytes)
}

// compact replaces the file with a snapshot of all its entries.
func (s *store) compact(snapshot *raftpb.Snapshot) error {
	if err := s.rewrite(snapshot, nil); err != nil {
		return err
	}
	return s.memory.Compact(snapshot.GetMetadata().GetIndex())
}

func (s *store) lastIndex() uint64 {
	last, _ := s.memory.LastIndex() // memory cannot fail
	return last
}

// close writes the commit index, so that no committed entry is left in the
// file's last write, where damage could not be told from a torn write.
func (s *store) close() error {
	var err error
	if s.commitPending && s.unwritten == nil {
		err = s.log.Append(marshal(hardStateTag, s.hardState))
	}
	if vfs.IsFull(err) {
		err = nil // the file is whole without it
	}
	return errors.Join(err, s.log.Close())
}

func marshal(tag byte, message proto.Message) []byte {
	record, err := proto.MarshalOptions{}.MarshalAppend([]byte{tag}, message)
	if err != nil {
		panic(fmt.Sprintf("quorum: marshal %T: %v", message, err))
	}
	return record
}
