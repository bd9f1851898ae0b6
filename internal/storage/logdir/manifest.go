package logdir

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/storage/iolock"
	"github.com/odradek-mq/odradek/internal/storage/log"
)

const (
	manifestName = "odradek.manifest"
	// manifestSlack is how many outdated records a manifest may have beyond
	// one for each log before it is rewritten.
	manifestSlack = 10_000
)

var manifestFormat = diskfile.Format{Magic: "ODMF", Version: 1}

// manifest remembers the log.State of each log in a directory. It is one file
// that grows by the logs that changed, so recording any number of sync points
// takes one sync, and idle logs cost nothing. The zero State stands for a log
// that it does not know.
type manifest struct {
	mu      iolock.Mutex
	file    *diskfile.Log
	states  map[ids.Partition]log.State
	records int // in the file
	closed  bool
}

func (d *Dir) manifestPath() string { return filepath.Join(d.Path(), manifestName) }

// openManifest reads the directory's manifest, or creates an empty one. After a clean stop
// it must be whole: with its sync points gone back, a recovery would cut a compacted log
// at its first gap.
func (d *Dir) openManifest(clean bool) (err error) {
	m, path := &manifest{states: make(map[ids.Partition]log.State)}, d.manifestPath()
	var torn int64
	if clean {
		m.file, err = manifestFormat.OpenWholeLog(d.upkeep, path, m.loader(path))
	} else {
		m.file, torn, err = manifestFormat.OpenLog(d.upkeep, path, m.loader(path))
	}
	if err != nil {
		return err
	}
	if torn > 0 {
		d.env.Logger.Warn("cut off an unfinished checkpoint", "file", path, "bytes", torn)
	}
	d.manifest = m
	return nil
}

// surveyManifest opens the manifest that the directory has, or durably sets it aside.
func (d *Dir) surveyManifest(clean bool) error {
	err := d.openManifest(clean)
	if _, damaged := errors.AsType[*diskfile.DamageError](err); !damaged {
		return err
	}
	d.env.Logger.Error("setting a damaged manifest aside", "error", err)
	if err := d.upkeep.Rename(d.manifestPath(), d.manifestPath()+".damaged"); err != nil {
		return err
	}
	return d.upkeep.SyncDir(d.Path())
}

// loader returns what takes the records of the file at path.
func (m *manifest) loader(path string) func([]byte) error {
	return func(record []byte) error {
		id, state, err := decodeState(record)
		if err != nil {
			return &diskfile.DamageError{Path: path, Reason: err.Error()}
		}
		m.apply(id, state)
		return nil
	}
}

func (m *manifest) apply(id ids.Partition, state log.State) {
	m.records++
	if state == (log.State{}) {
		delete(m.states, id)
	} else {
		m.states[id] = state
	}
}

// record makes the present states of logs durable. It reads them under its
// lock, so a state never overwrites a later one, nor a log's removal.
func (m *manifest) record(berths ...*berth) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	states := make(map[ids.Partition]log.State, len(berths))
	for _, b := range berths {
		if state := b.log.State(); !b.log.Closed() && b.current() {
			states[b.id()] = state
		}
	}
	err := m.write(states)
	for _, b := range berths {
		b.recorded.Store(int64(m.states[b.id()].Synced.Offset))
	}
	return err
}

// put durably takes note of a log that is about to move in.
func (m *manifest) put(id ids.Partition, state log.State) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.write(map[ids.Partition]log.State{id: state})
}

// forget durably drops partitions whose logs are closed.
func (m *manifest) forget(partitions []ids.Partition) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	states := make(map[ids.Partition]log.State, len(partitions))
	for _, id := range partitions {
		states[id] = log.State{}
	}
	return m.write(states)
}

func (m *manifest) write(states map[ids.Partition]log.State) error {
	for id, state := range states {
		if m.states[id] == state {
			delete(states, id)
		}
	}
	if len(states) == 0 {
		return nil
	}
	if err := m.file.Append(encodeStates(states)...); err != nil {
		return err
	}
	for id, state := range states {
		m.apply(id, state)
	}
	if m.records > 2*len(m.states)+manifestSlack {
		if err := m.file.Rewrite(encodeStates(m.states)...); err != nil {
			return err
		}
		m.records = len(m.states)
	}
	return nil
}

// close may be repeated.
func (m *manifest) close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil
	}
	m.closed = true
	return m.file.Close()
}

func encodeStates(states map[ids.Partition]log.State) [][]byte {
	records := make([][]byte, 0, len(states))
	for id, state := range states {
		b := kbin.AppendString(make([]byte, 0, 88+len(id.Topic)), id.Topic)
		b = kbin.AppendUuid(b, id.TopicID)
		b = kbin.AppendInt32(b, id.Index)
		b = kbin.AppendInt64(b, int64(state.Start))
		b = kbin.AppendInt64(b, int64(state.Synced.Offset))
		b = kbin.AppendInt64(b, int64(state.Synced.Segment))
		b = kbin.AppendInt64(b, state.Synced.Position)
		b = kbin.AppendInt64(b, state.Bytes)
		b = kbin.AppendInt64(b, int64(state.Cleaned))
		b = kbin.AppendInt64(b, int64(state.Purged))
		records = append(records, kbin.AppendInt64(b, int64(state.Committed)))
	}
	return records
}

func decodeState(record []byte) (ids.Partition, log.State, error) {
	r := kbin.Reader{Src: record}
	id := ids.Partition{Topic: r.String(), TopicID: r.Uuid(), Index: r.Int32()}
	state := log.State{
		Start:     ids.Offset(r.Int64()),
		Synced:    log.Mark{Offset: ids.Offset(r.Int64()), Segment: ids.Offset(r.Int64()), Position: r.Int64()},
		Bytes:     r.Int64(),
		Cleaned:   ids.Offset(r.Int64()),
		Purged:    ids.Offset(r.Int64()),
		Committed: ids.Offset(r.Int64()),
	}
	if err := r.Complete(); err != nil {
		return id, state, fmt.Errorf("a record is malformed: %w", err)
	}
	for _, n := range []int64{int64(state.Start), int64(state.Synced.Offset), int64(state.Synced.Segment), state.Synced.Position} {
		if n>>log.OffsetBits != 0 {
			return id, state, fmt.Errorf("the record of %v has %d for an offset or a position", id, n)
		}
	}
	return id, state, nil
}
