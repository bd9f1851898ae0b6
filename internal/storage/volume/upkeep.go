package volume

import "github.com/odradek-mq/odradek/internal/vfs"

// ForUpkeep returns the volume as a file system on which each operation that needs
// room is insisted on, as Upkeep.
func (v *Volume) ForUpkeep() vfs.FS { return upkeepFS{v} }

type upkeepFS struct{ *Volume }

func (u upkeepFS) Create(name string) (vfs.File, error) { return u.open(u.Volume.Create, name) }

func (u upkeepFS) Open(name string) (vfs.File, error) { return u.open(u.Volume.Open, name) }

func (u upkeepFS) open(open func(string) (vfs.File, error), name string) (vfs.File, error) {
	var f vfs.File
	err := u.Insist(Upkeep, func() (err error) {
		f, err = open(name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return upkeepFile{f, u.Volume}, nil
}

func (u upkeepFS) Mkdir(name string) error {
	return u.Insist(Upkeep, func() error { return u.Volume.Mkdir(name) })
}

func (u upkeepFS) Rename(from, to string) error {
	return u.Insist(Upkeep, func() error { return u.Volume.Rename(from, to) })
}

type upkeepFile struct {
	vfs.File
	volume *Volume
}

func (f upkeepFile) WriteAt(p []byte, off int64) (n int, err error) {
	err = f.volume.Insist(Upkeep, func() (err error) {
		n, err = f.File.WriteAt(p, off)
		return err
	})
	return n, err
}
