package stored

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/odradek-mq/odradek/internal/vfs"
)

// tree is the contents of a disk, by absolute path. A directory's ends with a slash.
// The bytes are shared between copies, so they are replaced and never changed.
type tree map[string][]byte

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func isDir(name string) bool { return strings.HasSuffix(name, "/") }

func (tr tree) names() []string { return slices.Sorted(maps.Keys(tr)) }

// matching returns the files whose paths match a pattern.
func (tr tree) matching(pattern string) []string {
	return slices.DeleteFunc(tr.names(), func(name string) bool {
		ok, _ := path.Match(pattern, name)
		return !ok || isDir(name)
	})
}

// changed returns the paths at which two trees differ.
func (tr tree) changed(other tree) []string {
	both := maps.Clone(tr)
	maps.Copy(both, other)
	return slices.DeleteFunc(both.names(), func(name string) bool {
		a, inThis := tr[name]
		b, inOther := other[name]
		return inThis == inOther && bytes.Equal(a, b)
	})
}

func readTree(t testing.TB, disk vfs.FS) tree {
	tr := tree{}
	var walk func(dir string)
	walk = func(dir string) {
		names, err := disk.List(dir)
		must(t, err)
		for _, name := range names {
			info, err := disk.Stat(dir + name)
			must(t, err)
			if info.IsDir() {
				tr[dir+name+"/"] = nil
				walk(dir + name + "/")
			} else {
				tr[dir+name], err = vfs.ReadFile(disk, dir+name)
				must(t, err)
			}
		}
	}
	walk("/")
	return tr
}

// disk returns a new disk that holds the tree.
func (tr tree) disk(t testing.TB) *vfs.Mem {
	disk := vfs.NewMem(1)
	for _, name := range tr.names() {
		if isDir(name) {
			must(t, disk.Mkdir(name))
		} else {
			writeFile(t, disk, name, tr[name])
		}
	}
	return disk
}

func writeFile(t testing.TB, disk vfs.FS, name string, data []byte) {
	f, err := disk.Create(name)
	must(t, err)
	_, err = f.WriteAt(data, 0)
	must(t, errors.Join(err, f.Sync(), f.Close()))
}

// pack returns a .tar.gz file.
func (tr tree) pack(t testing.TB) []byte {
	var packed bytes.Buffer
	zipper, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	must(t, err)
	archive := tar.NewWriter(zipper)
	for _, name := range tr.names() {
		must(t, archive.WriteHeader(&tar.Header{Name: name[1:], Mode: 0o755, Size: int64(len(tr[name]))}))
		_, err := archive.Write(tr[name])
		must(t, err)
	}
	must(t, errors.Join(archive.Close(), zipper.Close()))
	return packed.Bytes()
}

func unpack(t testing.TB, packed []byte) tree {
	unzipper, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	tr := tree{}
	for archive := tar.NewReader(unzipper); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return tr
		}
		must(t, err)
		tr["/"+header.Name], err = io.ReadAll(archive)
		must(t, err)
	}
}
