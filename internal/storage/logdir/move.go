package logdir

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
)

// stagingExt ends the name of a directory that a log is being copied into.
const stagingExt = ".odradek-move"

// What a round leaves over is copied with appends held back, so a move goes on until
// that is little, or the round too short to have left much.
const (
	smallRest  = 1 << 20
	shortRound = 100 * time.Millisecond
)

// Intent names a partition that was being moved into a directory.
type Intent struct {
	Topic ids.TopicID
	Index int32
}

func stagingName(id ids.Partition) string {
	return fmt.Sprintf("%s.%d.%s%s", id.TopicID, id.Index, ids.FormatUUID(ids.NewUUID()), stagingExt)
}

// parseStagingName is the inverse of stagingName.
func parseStagingName(name string) (Intent, bool) {
	topic, rest, _ := strings.Cut(name, ".")
	digits, _, _ := strings.Cut(rest, ".")
	id, idErr := ids.ParseUUID(topic)
	index, indexErr := strconv.ParseInt(digits, 10, 32)
	return Intent{id, int32(index)}, idErr == nil && indexErr == nil && strings.HasSuffix(name, stagingExt)
}

// TakeInterrupted returns, once, the moves into the directory that its recovery found
// unfinished. What they had copied is gone.
func (d *Dir) TakeInterrupted() []Intent {
	intents := d.interrupted
	d.interrupted = nil
	return intents
}

// Move takes a log to another directory while it is in use.
//
// Which of the two copies counts after a crash is for the metadata to say. So from the
// end of Run until the metadata has the new directory, the log's owner must count nothing
// more as stored. Then it calls DropFormer.
type Move struct {
	log        *Log
	to         *Dir
	staging    string
	relocation *log.Relocation
}

// BeginMove durably notes that the log is to go to another directory. Without an End,
// the next recovery tells of the move. A log has one move at a time.
func (l *Log) BeginMove(to *Dir) (*Move, error) {
	m := &Move{log: l, to: to, staging: filepath.Join(to.Path(), stagingName(l.ID()))}
	m.relocation = l.Relocate(&to.env, m.staging)
	if err := to.disk.Room(); err != nil {
		return nil, err
	}
	if err := to.disk.Mkdir(m.staging); err != nil {
		return nil, err
	}
	if err := to.disk.SyncDir(to.Path()); err != nil {
		return nil, err
	}
	to.mu.Lock()
	defer to.mu.Unlock()
	to.moves[m] = struct{}{}
	return m, nil
}

// ID returns the partition that is being moved.
func (m *Move) ID() ids.Partition { return m.log.ID() }

// Progress returns the bytes that are copied, and about how many offsets are not.
func (m *Move) Progress() (bytes, lag int64) {
	bytes, reached := m.relocation.Progress()
	return bytes, max(int64(m.log.End().Offset-reached), 0)
}

// Run copies the log and has it go on in the new directory. pace is called before each
// part is copied, and ready before the end, by when an earlier move's copy must have
// been dropped. Both may wait, and may give up.
func (m *Move) Run(pace log.Pace, ready func() error) error {
	room := m.to.roomCheck()
	for {
		began := time.Now()
		err := m.relocation.Round(func(n int) error { return errors.Join(pace(n), room(n)) })
		if err == nil {
			err = ready()
		}
		if err != nil {
			return err
		}
		if time.Since(began) < shortRound || m.relocation.Remaining() < smallRest {
			return m.finish()
		}
	}
}

func (m *Move) finish() error {
	l, to := m.log, m.to
	if err := to.vacate(l.ID()); err != nil {
		return err
	}
	l.moving.Lock()
	defer l.moving.Unlock()
	from, next := l.berth.Load(), &berth{log: l, dir: to}
	wasOnDisk := l.OnDisk()
	named, err := m.relocation.Finish(func(state log.State) error {
		next.recorded.Store(int64(state.Synced.Offset))
		return to.manifest.put(l.ID(), state)
	}, func(end log.Mark) {
		from.leftFiles = wasOnDisk || l.OnDisk()
		l.former.Store(from)
		l.berth.Store(next)
		l.stored(end)
	})
	if named {
		m.staging = ""
	}
	if err != nil {
		next.leftFiles = named
		to.discard([]*berth{next}, to.moveToTrash)
		return err
	}

	to.mu.Lock()
	to.berths[l.ID()] = next
	delete(to.moves, m)
	to.mu.Unlock()
	from.dir.mu.Lock()
	delete(from.dir.berths, l.ID())
	from.dir.mu.Unlock()
	to.checkpointer.add(next)
	if to.offline() {
		l.Close() // the directory may have closed its logs without this one
	}
	// No word from the old syncer may come after a truncation in the new directory.
	_ = from.dir.syncer.forget()
	return nil
}

// End removes what is left of a move, finished or not.
func (m *Move) End() {
	m.to.mu.Lock()
	delete(m.to.moves, m)
	m.to.mu.Unlock()
	if m.staging == "" {
		return
	}
	// If this fails, the next recovery finds the move and has it done after all.
	if trash, err := m.to.trash(m.staging); err == nil && m.to.disk.SyncDir(m.to.Path()) == nil {
		m.to.janitor.delete([]string{trash})
	}
}

// DropFormer deletes the copy that a move has left behind, if there is one and the
// metadata has the log in the directory that it is in.
func (l *Log) DropFormer(recorded ids.DirID) {
	if l.former.Load() == nil {
		return
	}
	l.moving.Lock()
	defer l.moving.Unlock()
	b := l.former.Load()
	if b == nil || recorded != l.Dir().ID() {
		return
	}
	l.former.Store(nil)
	move := b.dir.moveToTrash
	if l.Dir().offline() {
		move = b.dir.setAside // it may be all that is left
	}
	b.dir.discard([]*berth{b}, move)
}
