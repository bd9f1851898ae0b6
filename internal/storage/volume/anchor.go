package volume

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/odradek-mq/odradek/internal/vfs"
)

// ErrVanished is the cause of a volume's going offline when its path leads elsewhere.
var ErrVanished = errors.New("it no longer holds this node's data: it was deleted, or its disk was unmounted")

// Anchor names a file that is there for as long as the volume's path leads to its disk.
//
// A mount can vanish while files on it are open. New names would then be made under the
// mount point, with records that are gone once the disk is back, and old ones would
// pass for deleted. So the volume looks for its anchor in both cases.
func (v *Volume) Anchor(path string) { v.anchor.Store(&path) }

// checkAnchor is part of an operation, and timed with it.
func (v *Volume) checkAnchor() error {
	anchor := v.anchor.Load()
	if anchor == nil {
		return nil
	}
	_, err := v.opts.FS.Stat(*anchor)
	if errors.Is(err, fs.ErrNotExist) {
		// On FUSE, a look that overlaps the file's replacement can find neither the old one nor the new.
		_, err = v.opts.FS.Stat(*anchor)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return ErrVanished
	}
	return err
}

// checkParent comes before making a name. One further down needs a directory that a
// mount point lacks.
func (v *Volume) checkParent(name string) error {
	if filepath.Dir(name) != v.opts.Dir {
		return nil
	}
	return v.checkAnchor()
}

// checkMissing judges a name that was not found.
func (v *Volume) checkMissing(missing error) error {
	if err := v.checkAnchor(); err != nil && !vfs.IsPassing(err) {
		return v.blame(err)
	}
	return storageError{missing}
}
