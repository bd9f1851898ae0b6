package logdir

import (
	"path/filepath"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// The functions in this file read a directory that is not open, and change nothing.

// ReadOwner returns the node that a directory belongs to, which is ids.NoNode until it has an id.
func ReadOwner(fsys vfs.FS, dir string) (ids.NodeID, error) {
	id, err := readIdentity(fsys, filepath.Join(dir, identityName))
	return id.node, err
}

// ReadManifest returns what a directory remembers of its logs.
func ReadManifest(fsys vfs.FS, dir string) (map[ids.Partition]log.State, error) {
	path, m := filepath.Join(dir, manifestName), &manifest{states: make(map[ids.Partition]log.State)}
	return m.states, manifestFormat.ReadLog(fsys, path, m.loader(path))
}
