package sim

import (
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/odradek-mq/odradek/internal/vfs"
)

// storage is a way to spread a node over disks: one directory on each.
type storage struct {
	logDirs     int
	ownMetadata bool // or else it is in the first log directory
}

var (
	oneDisk             = storage{logDirs: 1}
	twoDisks            = storage{logDirs: 2}
	threeDisks          = storage{logDirs: 3}
	metadataApart       = storage{logDirs: 1, ownMetadata: true}
	twoDisksAndMetadata = storage{logDirs: 2, ownMetadata: true}
)

const dirA, dirB, dirC, metadataDir = "/a/data", "/b/data", "/c/data", "/m/data"

func (s storage) logPaths() []string { return []string{dirA, dirB, dirC}[:s.logDirs] }

// paths begins with the directory that has the metadata.
func (s storage) paths() []string {
	if s.ownMetadata {
		return append([]string{metadataDir}, s.logPaths()...)
	}
	return s.logPaths()
}

func (s storage) settings() []string {
	return []string{"log.dirs=" + strings.Join(s.logPaths(), ","), "metadata.log.dir=" + s.paths()[0]}
}

func (p plan) storageOf(id int32) storage {
	if id > p.brokers || p.storage == (storage{}) {
		return oneDisk
	}
	return p.storage
}

// mounts is a machine's disks, in the order of storage.paths.
type mounts []*disk

func (c *cluster) newDisks(id int32) (disks mounts) {
	for _, dir := range c.storageOf(id).paths() {
		d := &disk{dir: dir}
		c.must(d.insertBlank(c.rand))
		disks = append(disks, d)
	}
	return disks
}

// under returns the disk that has a name.
func (m mounts) under(name string) *disk {
	return m[slices.IndexFunc(m, func(d *disk) bool { return strings.HasPrefix(name, filepath.Dir(d.dir)) })]
}

// doom reports whether a life has lost what a node cannot do without, and so may stop by itself.
func (m mounts) doom(l *life) bool {
	logs := slices.DeleteFunc(slices.Clone(m), func(d *disk) bool { return d.dir == metadataDir })
	return l.hasFailed(m[0]) ||
		slices.ContainsFunc(logs, l.hasFailed) && !slices.ContainsFunc(logs, func(d *disk) bool { return !l.hasLost(d) })
}

// spoilStop reports whether the disks are to blame for the error of a stop, which rightly
// says so if it could not take a last checkpoint.
func (m mounts) spoilStop(l *life, err error) bool {
	return vfs.IsFull(err) || slices.ContainsFunc(m, l.hasLost)
}

// attach returns the file system of a life. before is called ahead of each operation.
func (m mounts) attach(l *life, before func(vfs.Op)) vfs.FS {
	for _, d := range m {
		d.attach(l, before)
	}
	return view{m, l}
}

// view is what one life sees of a machine's disks.
type view struct {
	mounts
	life *life
}

func (v view) at(name string) vfs.FS {
	if name == "/" {
		return vfs.NewMem(0) // It has only the mount points.
	}
	return v.under(name).seenBy(v.life)
}

func (v view) Create(name string) (vfs.File, error)  { return v.at(name).Create(name) }
func (v view) Open(name string) (vfs.File, error)    { return v.at(name).Open(name) }
func (v view) Mkdir(name string) error               { return v.at(name).Mkdir(name) }
func (v view) Rename(from, to string) error          { return v.at(from).Rename(from, to) }
func (v view) Remove(name string) error              { return v.at(name).Remove(name) }
func (v view) RemoveAll(name string) error           { return v.at(name).RemoveAll(name) }
func (v view) List(dir string) ([]string, error)     { return v.at(dir).List(dir) }
func (v view) Stat(name string) (fs.FileInfo, error) { return v.at(name).Stat(name) }
func (v view) SyncDir(dir string) error              { return v.at(dir).SyncDir(dir) }
func (v view) Lock(dir string) (io.Closer, error)    { return v.at(dir).Lock(dir) }
func (v view) Space(dir string) (vfs.Space, error)   { return v.at(dir).Space(dir) }
func (v view) Reserve(name string, size int64) error { return v.at(name).Reserve(name, size) }
