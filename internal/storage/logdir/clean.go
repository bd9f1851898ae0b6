package logdir

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/vfs"
)

const cleanName = "odradek.clean"

var cleanFormat = diskfile.Format{Magic: "ODCL", Version: 1}

// cleanMark says that a run ended with every record of some directories synced.
// Each of them has a copy, so one that is restored from a backup does not pass.
// The zero cleanMark says nothing.
type cleanMark struct {
	epoch ids.BrokerEpoch
	dirs  []ids.DirID
}

// MarkClean has Close leave epoch for the next start's CleanEpoch.
func (s *Set) MarkClean(epoch ids.BrokerEpoch) { s.leaving = epoch }

// CleanEpoch returns what the last run gave to MarkClean, if the logs have all
// that they had then, and otherwise 0. It is known once Recover has returned.
func (s *Set) CleanEpoch() ids.BrokerEpoch { return s.cleanEpoch }

// writeCleanMarks follows the last write to any log. Without room for them, the
// next start merely counts as unclean.
func (s *Set) writeCleanMarks() error {
	dirs := s.Dirs()
	b := kbin.AppendArrayLen(kbin.AppendInt64(nil, int64(s.leaving)), len(dirs))
	for _, d := range dirs {
		b = kbin.AppendUuid(b, d.ID())
	}
	for _, d := range dirs {
		if err := cleanFormat.Replace(d.upkeep, d.cleanPath(), b); err != nil && !vfs.IsPassing(err) {
			return err
		}
	}
	return nil
}

func (d *Dir) cleanPath() string { return filepath.Join(d.Path(), cleanName) }

// readCleanMark takes a damaged mark for none.
func (d *Dir) readCleanMark() (cleanMark, error) {
	b, err := cleanFormat.Read(d.disk, d.cleanPath())
	if _, damaged := errors.AsType[*diskfile.DamageError](err); err != nil && !damaged {
		return cleanMark{}, err
	}
	r := kbin.Reader{Src: b}
	mark := cleanMark{epoch: ids.BrokerEpoch(r.Int64())}
	for range r.ArrayLen() {
		mark.dirs = append(mark.dirs, r.Uuid())
	}
	if r.Complete() != nil {
		mark = cleanMark{}
	}
	return mark, nil
}

func (d *Dir) removeCleanMark() error {
	if err := d.disk.Remove(d.cleanPath()); err != nil {
		return err
	}
	return d.disk.SyncDir(d.Path())
}

// agreedEpoch returns the epoch of the directories' marks, if all that the marks
// list are here, with the same epoch, and were recovered whole.
func agreedEpoch(surveys []*survey) (epoch ids.BrokerEpoch) {
	for _, s := range surveys {
		for _, id := range s.clean.dirs {
			if !slices.ContainsFunc(surveys, func(other *survey) bool {
				return other.dir.ID() == id && other.clean.epoch == s.clean.epoch && other.whole()
			}) {
				return 0
			}
		}
		epoch = max(epoch, s.clean.epoch)
	}
	return epoch
}
