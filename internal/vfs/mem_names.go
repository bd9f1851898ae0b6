package vfs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Create implements FS.
func (m *Mem) Create(name string) (File, error) {
	f := &memFile{mem: m, name: path.Clean(name)}
	err := m.do(Op{OpCreate, f.name}, func() error {
		at, err := m.disk.locate(name)
		if err != nil {
			return err
		}
		switch node := at.node(); {
		case node == nil:
			f.content = &content{named: true, modified: time.Now()}
			at.bind(&inode{file: f.content}, new(nameChange))
		case node.file == nil:
			return syscall.EISDIR
		default:
			f.content = node.file
			f.account(func() { f.content.truncate(0) })
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Open implements FS.
func (m *Mem) Open(name string) (File, error) {
	f := &memFile{mem: m, name: path.Clean(name)}
	err := m.visit(OpOpen, name, func(node *inode) error {
		if node.file == nil {
			return syscall.EISDIR
		}
		f.content = node.file
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Mkdir implements FS.
func (m *Mem) Mkdir(name string) error {
	return m.do(Op{OpMkdir, path.Clean(name)}, func() error {
		if _, err := m.disk.find(split(name)); err == nil {
			return syscall.EEXIST
		}
		at, err := m.disk.locate(name)
		if err != nil {
			return err
		}
		at.bind(&inode{dir: newDirectory()}, new(nameChange))
		return nil
	})
}

// Rename implements FS.
func (m *Mem) Rename(from, to string) error {
	return m.do(Op{OpRename, path.Clean(to)}, func() error {
		source, err := m.disk.locate(from)
		if err != nil {
			return err
		}
		target, err := m.disk.locate(to)
		if err != nil {
			return err
		}
		moved, replaced := source.node(), target.node()
		switch {
		case moved == nil:
			return syscall.ENOENT
		case replaced != nil && replaced.dir != nil:
			return syscall.EEXIST
		case replaced == moved:
			return nil
		case replaced != nil && moved.dir != nil:
			return syscall.ENOTDIR
		case strings.HasPrefix(path.Join("/", to), path.Join("/", from)+"/"):
			return syscall.EINVAL
		case replaced != nil:
			m.disk.release(replaced)
		}
		change := new(nameChange)
		source.bind(nil, change)
		target.bind(moved, change)
		return nil
	})
}

// Remove implements FS.
func (m *Mem) Remove(name string) error {
	return m.do(Op{OpRemove, path.Clean(name)}, func() error {
		at, err := m.disk.locate(name)
		if err != nil {
			return err
		}
		node := at.node()
		if node == nil {
			return syscall.ENOENT
		}
		if node.dir != nil && len(node.dir.entries) > 0 {
			return syscall.ENOTEMPTY
		}
		m.disk.release(node)
		at.bind(nil, new(nameChange))
		return nil
	})
}

// RemoveAll implements FS. Like the real one, it can be interrupted halfway.
func (m *Mem) RemoveAll(name string) error {
	children, err := m.List(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil && !errors.Is(err, syscall.ENOTDIR) {
		return err
	}
	for _, child := range children {
		if err := m.RemoveAll(path.Join(name, child)); err != nil {
			return err
		}
	}
	if err := m.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// List implements FS.
func (m *Mem) List(dir string) (names []string, err error) {
	err = m.visitDir(OpList, dir, func(node *inode) error {
		names = slices.Sorted(maps.Keys(node.dir.entries))
		return nil
	})
	return names, err
}

// Stat implements FS. A directory has no modification time.
func (m *Mem) Stat(name string) (info fs.FileInfo, err error) {
	err = m.visit(OpStat, name, func(node *inode) error {
		if node.dir != nil {
			info = memInfo{name: path.Base(name), mode: fs.ModeDir | 0o755}
		} else {
			info = memInfo{name: path.Base(name), mode: 0o644, size: node.file.footprint(), modified: node.file.modified}
		}
		return nil
	})
	return info, err
}

// SyncDir implements FS.
func (m *Mem) SyncDir(dir string) error {
	return m.visitDir(OpSyncDir, dir, func(node *inode) error {
		node.dir.sync()
		return nil
	})
}

// Lock implements FS.
func (m *Mem) Lock(dir string) (lock io.Closer, err error) {
	err = m.visitDir(OpLock, dir, func(node *inode) error {
		if m.locked[node] {
			return ErrLocked
		}
		m.locked[node] = true
		lock = &memLock{mem: m, node: node}
		return nil
	})
	return lock, err
}

// Space implements FS.
func (m *Mem) Space(dir string) (space Space, err error) {
	err = m.visit(OpSpace, dir, func(*inode) error {
		space = Space{Total: m.disk.capacity, Usable: m.disk.free()}
		return nil
	})
	return space, err
}

// Reserve implements FS. It takes no memory.
func (m *Mem) Reserve(name string, size int64) error {
	return m.do(Op{OpReserve, path.Clean(name)}, func() error {
		at, err := m.disk.locate(name)
		if err != nil {
			return err
		}
		if at.node() == nil {
			at.bind(&inode{file: &content{named: true}}, new(nameChange))
		}
		file := at.node().file
		if file == nil {
			return syscall.EISDIR
		}
		growth := size - file.footprint()
		if growth > m.disk.free() {
			return syscall.ENOSPC
		}
		file.reserved += growth
		m.disk.used += growth
		return nil
	})
}

// visit runs an operation on something that has to exist.
func (m *Mem) visit(kind OpKind, name string, effect func(*inode) error) error {
	return m.do(Op{kind, path.Clean(name)}, func() error {
		node, err := m.disk.find(split(name))
		if err != nil {
			return err
		}
		return effect(node)
	})
}

func (m *Mem) visitDir(kind OpKind, name string, effect func(*inode) error) error {
	return m.visit(kind, name, func(node *inode) error {
		if node.dir == nil {
			return syscall.ENOTDIR
		}
		return effect(node)
	})
}

// split returns the names on the way from the root to name.
func split(name string) []string {
	return strings.FieldsFunc(path.Join("/", name), func(r rune) bool { return r == '/' })
}

func (d *disk) find(names []string) (*inode, error) {
	node := d.root
	for _, name := range names {
		if node.dir == nil {
			return nil, syscall.ENOTDIR
		}
		if node = node.dir.entries[name]; node == nil {
			return nil, syscall.ENOENT
		}
	}
	return node, nil
}

// locate returns the slot of name, whose parent has to exist.
func (d *disk) locate(name string) (slot, error) {
	names := split(name)
	if len(names) == 0 {
		return slot{}, syscall.EINVAL
	}
	last := len(names) - 1
	parent, err := d.find(names[:last])
	if err != nil {
		return slot{}, err
	}
	if parent.dir == nil {
		return slot{}, syscall.ENOTDIR
	}
	return slot{parent.dir, names[last]}, nil
}

// release gives back the space of a node that is losing its name.
func (d *disk) release(node *inode) {
	if node.file != nil {
		d.used -= node.file.footprint()
		node.file.named = false
	}
}

type memLock struct {
	mem  *Mem
	node *inode // nil once closed
}

func (l *memLock) Close() error {
	l.mem.disk.mu.Lock()
	defer l.mem.disk.mu.Unlock()
	if l.node == nil {
		return fs.ErrClosed
	}
	delete(l.mem.locked, l.node)
	l.node = nil
	return nil
}

type memInfo struct {
	name     string
	mode     fs.FileMode
	size     int64
	modified time.Time
}

func (i memInfo) Name() string       { return i.name }
func (i memInfo) Size() int64        { return i.size }
func (i memInfo) Mode() fs.FileMode  { return i.mode }
func (i memInfo) ModTime() time.Time { return i.modified }
func (i memInfo) IsDir() bool        { return i.mode.IsDir() }
func (i memInfo) Sys() any           { return nil }
