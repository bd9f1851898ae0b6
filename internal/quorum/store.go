package quorum

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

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
// identity and a snapshot, and then any number of entries and hard states.
const (
	identityTag  = 'I'
	snapshotTag  = 'S'
	entryTag     = 'E'
	hardStateTag = 'H'
)

func logFormat() diskfile.Format { return diskfile.Format{Magic: "ODKQ", Version: 1} }

func logPath(dir string) string { return filepath.Join(dir, Subdir, "log") }

// IsBlank reports whether the metadata directory dir has no metadata log, so
// that Open would begin a new cluster. It writes nothing.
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

	id        uint64 // random, so that a wiped node is a different voter
	voters    *raftpb.ConfState
	hardState *raftpb.HardState
	// commitPending says that the file is sound, but has an old commit index.
	commitPending bool

	unwritten     [][]byte // the head of a new file, which rides on the first save
	snapshotBytes int64
}

func openStore(fsys vfs.FS, dir string, logger *slog.Logger) (*store, *raftpb.Snapshot, error) {
	s := &store{path: logPath(dir), memory: raft.NewMemoryStorage()}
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

// founding returns the head of a new file: a new identity, and an empty
// snapshot that makes it the only voter.
func founding() [][]byte {
	var id uint64
	for id == raft.None || raft.IsLocalMsgTarget(id) {
		var b [8]byte
		rand.Read(b[:])
		id = binary.BigEndian.Uint64(b[:])
	}
	return head(id, &raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{
		Index: new(uint64(1)), Term: new(uint64(1)), ConfState: &raftpb.ConfState{Voters: []uint64{id}},
	}}, &raftpb.HardState{Term: new(uint64(1)), Commit: new(uint64(1))})
}

func head(id uint64, snapshot *raftpb.Snapshot, hardState *raftpb.HardState) [][]byte {
	return [][]byte{
		binary.BigEndian.AppendUint64([]byte{identityTag}, id),
		marshal(snapshotTag, snapshot),
		marshal(hardStateTag, hardState),
	}
}

// save makes a Ready's entries and hard state durable. A change to the commit
// index alone waits for the next write: Raft finds that index again by itself.
func (s *store) save(ready raft.Ready) error {
	if !raft.IsEmptyHardState(ready.HardState) {
		s.hardState, s.commitPending = ready.HardState, true
	}
	if !ready.MustSync {
		return nil
	}
	s.commitPending = false
	records := s.unwritten
	for _, entry := range ready.Entries {
		records = append(records, marshal(entryTag, entry))
	}
	if err := s.log.Append(append(records, marshal(hardStateTag, s.hardState))...); err != nil {
		return fmt.Errorf("write the metadata log: %w", err)
	}
	s.unwritten = nil
	return s.memory.Append(ready.Entries)
}

func (s *store) outgrown() bool {
	return s.log.Size()-s.snapshotBytes > max(minCompactBytes, s.snapshotBytes)
}

// compact replaces the file with a snapshot at index, its last entry.
func (s *store) compact(index uint64, data []byte) error {
	snapshot, err := s.memory.CreateSnapshot(index, s.voters, nil)
	if err != nil {
		return fmt.Errorf("snapshot the metadata at entry %d: %w", index, err)
	}
	snapshot.Data, s.commitPending = data, false
	if err := s.log.Rewrite(head(s.id, snapshot, s.hardState)...); err != nil {
		return fmt.Errorf("write a snapshot of the metadata: %w", err)
	}
	s.snapshotBytes = int64(len(data))
	return s.memory.Compact(index)
}

// close writes the commit index, so that no committed entry is left in the
// file's last write, where damage could not be told from a torn write.
func (s *store) close() error {
	var err error
	if s.commitPending {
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
