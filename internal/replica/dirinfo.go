package replica

import (
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metrics"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// DirInfo describes a log directory. With an Err, it has no Space and no Logs.
type DirInfo struct {
	Path string // absolute
	ID   ids.DirID
	// Err is the first reason why it is offline.
	Err            error
	Full, Cordoned bool
	Space          vfs.Space
	Logs           []LogInfo
	// Syncs is how long those have taken since it was last admitted.
	Syncs metrics.Distribution
}

// LogInfo describes a log.
type LogInfo struct {
	ID   ids.Partition
	Size int64
	// A Future log is the copy of one that is moving in, and lacks about Lag offsets.
	Future bool
	Lag    int64
}

// LogDirs describes the log directories, in the order of the settings.
func (m *Manager) LogDirs() []DirInfo {
	var infos []DirInfo
	for _, dir := range m.opts.Dirs.Dirs() {
		infos = append(infos, m.describeDir(dir))
	}
	return infos
}

// LogDir describes the log directory with an absolute path, and touches no other disk.
func (m *Manager) LogDir(path string) (DirInfo, error) {
	dir, err := m.dirAt(path)
	if err != nil {
		return DirInfo{}, err
	}
	return m.describeDir(dir), nil
}

func (m *Manager) describeDir(dir *logdir.Dir) DirInfo {
	info := DirInfo{Path: absolute(dir.Path()), ID: dir.ID(), Cordoned: m.opts.Dirs.Cordoned(dir), Syncs: dir.Syncs()}
	if info.Space, info.Err = dir.Space(); info.Err == nil {
		info.Full, info.Logs = dir.Full(), describeLogs(dir)
	} else if cause := dir.Cause(); cause != nil {
		info.Err = cause
	}
	return info
}

func describeLogs(dir *logdir.Dir) (infos []LogInfo) {
	logs, moves := dir.Contents()
	for _, l := range logs {
		infos = append(infos, LogInfo{ID: l.ID(), Size: l.Size()})
	}
	for _, move := range moves {
		size, lag := move.Progress()
		infos = append(infos, LogInfo{ID: move.ID(), Size: size, Future: true, Lag: lag})
	}
	return infos
}

// dirAt finds a log directory by the path that clients are shown.
func (m *Manager) dirAt(path string) (*logdir.Dir, error) {
	for _, dir := range m.opts.Dirs.Dirs() {
		if absolute(dir.Path()) == path {
			return dir, nil
		}
	}
	return nil, reject.With(kerr.LogDirNotFound, "%.300q is not the absolute path of one of this broker's log.dirs; give it as \"odradek cluster disks\" shows it", path)
}

// absolute spells path as Kafka reports it, for a client that cannot know the
// broker's working directory.
func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}
