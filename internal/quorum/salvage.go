package quorum

import (
	"errors"
	"fmt"
	"log/slog"
	"math"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// Remains is what one node's metadata log holds.
type Remains struct {
	ID ids.RaftID
	// Image is the sum of all entries. Those that are not known to be committed may be:
	// the commit index is written late. Any that were not had merely timed out.
	Image *metadata.Image

	index, term uint64
}

// Salvage reads the metadata log under dir, and changes nothing.
func Salvage(fsys vfs.FS, dir string) (Remains, error) {
	r := recovery{store: newStore(dir)}
	if err := logFormat().ReadLog(fsys, r.path, r.load); err != nil {
		return Remains{}, err
	}
	image, err := r.replayAll()
	if err != nil {
		return Remains{}, fmt.Errorf("read %s: %w", r.path, err)
	}
	return Remains{ID: r.id, Image: image, index: r.last, term: r.hardState.GetTerm()}, nil
}

// Check reads the metadata log under dir, changes nothing, and fails if the log is damaged
// or needs a later release. Raft stores an entry that raises the format level before the
// node can act on it, so the level of the directory does not vouch for this file.
func Check(fsys vfs.FS, dir string) error {
	r := recovery{store: newStore(dir)}
	if err := logFormat().ReadLog(fsys, r.path, r.load); err != nil {
		return fmt.Errorf("open the metadata log: %w", err)
	}
	err := r.eachDecision(func(data []byte) error {
		return metadata.Decode(data, func(metadata.Record) error { return nil })
	})
	if err != nil {
		return fmt.Errorf("open the metadata log %s: %w", r.path, err)
	}
	return nil
}

func (r *recovery) replayAll() (*metadata.Image, error) {
	image := new(metadata.Image)
	err := r.eachDecision(func(data []byte) error {
		change, err := image.Replay(data)
		image = change.After
		return err
	})
	return image, err
}

// eachDecision passes on the records of the snapshot, and then those of each entry.
func (r *recovery) eachDecision(each func(data []byte) error) error {
	if err := r.finish(); err != nil {
		return err
	}
	first := r.snapshot.GetMetadata().GetIndex() + 1
	if err := each(r.snapshot.GetData()); err != nil || first > r.last {
		return err
	}
	entries, err := r.memory.Entries(first, r.last+1, math.MaxUint64)
	for i := 0; err == nil && i < len(entries); i++ {
		var data []byte
		if data, err = recordsOf(entries[i]); err == nil {
			err = each(data)
		}
	}
	return err
}

// Refound replaces the log that remains came from with a snapshot of image, at a later
// term. It returns where it has put a copy of the old one. A crash leaves either log.
func Refound(fsys vfs.FS, dir string, remains Remains, image *metadata.Image) (backup string, err error) {
	backup = fmt.Sprintf("%s.term-%d", logPath(dir), remains.term)
	old, err := vfs.ReadFile(fsys, logPath(dir))
	if err == nil {
		err = diskfile.ReplacePlain(fsys, backup, old)
	}
	if err != nil {
		return "", fmt.Errorf("copy the metadata log: %w", err)
	}
	s, _, err := openStore(fsys, dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return "", err
	}
	q := Quorum{image: image, applied: remains.index + 1, appliedTerm: remains.term + 1}
	s.hardState = &raftpb.HardState{Term: &q.appliedTerm, Commit: &q.applied}
	return backup, errors.Join(s.rewrite(q.snapshot(), nil), s.close())
}
