package filecache

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/odradek-mq/odradek/internal/vfs"
)

func create(t *testing.T, c *Cache, name, contents string) *File {
	t.Helper()
	file := c.File(name)
	f, err := file.Create()
	if err != nil {
		t.Fatal(err)
	}
	defer file.Release()
	if _, err := f.WriteAt([]byte(contents), 0); err != nil {
		t.Fatal(err)
	}
	return file
}

func read(file *File) (string, error) {
	f, err := file.Acquire()
	if err != nil {
		return "", err
	}
	defer file.Release()
	b, err := vfs.ReadAll(f)
	return string(b), err
}

func TestMoreFilesThanTheLimitStayUsable(t *testing.T) {
	c := New(vfs.NewMem(1), 3)
	var files []*File
	for i := range 20 {
		files = append(files, create(t, c, fmt.Sprint(i), fmt.Sprint("file ", i)))
		if c.Len() > 3 {
			t.Fatalf("%d files are open, with a limit of 3", c.Len())
		}
	}
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for i := range 2000 {
				if got, err := read(files[i%20]); err != nil || got != fmt.Sprint("file ", i%20) {
					t.Errorf("file %d reads as %q, %v", i%20, got, err)
					return
				}
			}
		})
	}
	readers.Wait()
	for _, f := range files {
		f.Retire()
	}
	if c.Len() != 0 {
		t.Errorf("%d files are open after all were retired", c.Len())
	}
}

func TestIdleFilesAreClosedAndBusyOnesAreNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(vfs.NewMem(1), 10)
		create(t, c, "idle", "")
		busy := create(t, c, "busy", "")
		if _, err := busy.Acquire(); err != nil {
			t.Fatal(err)
		}
		time.Sleep(2*sweepInterval + time.Second)
		if c.Len() != 1 {
			t.Fatalf("%d files are open, want only the busy one", c.Len())
		}
		busy.Release()
		time.Sleep(2 * sweepInterval)
		c.mu.Lock()
		defer c.mu.Unlock()
		if len(c.open) != 0 || c.sweep != nil {
			t.Errorf("an idle cache has %d files and the timer %v", len(c.open), c.sweep)
		}
	})
}

func TestAPinOutlivesTheFileAndItsSuccessor(t *testing.T) {
	disk := vfs.NewMem(1)
	c := New(disk, 1)
	old := create(t, c, "name", "old")
	old.Pin()
	create(t, c, "other", "evicts the pinned file")

	old.Retire()
	if err := disk.Remove("name"); err != nil {
		t.Fatal(err)
	}
	create(t, c, "name", "new")
	if got, err := read(old); got != "old" {
		t.Errorf("the pinned file reads as %q, %v", got, err)
	}
	old.Unpin()
	if got, err := read(old); !errors.Is(err, ErrRetired) {
		t.Errorf("after the last pin it reads as %q, %v", got, err)
	}
}
