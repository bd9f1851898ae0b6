package vfs

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"syscall"
	"testing"
)

func TestASyncReportsTheKernelsError(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	for _, err := range []error{osFile{w}.Sync(), syncDir(w)} {
		if !errors.Is(err, syscall.EINVAL) {
			t.Errorf("syncing a pipe gave %v", err)
		}
	}
}

// The collector walks the stacks of goroutines that wait for the disk, and the
// runtime ends the process if awaitDisk has left one in a state that it does not know.
func TestSyncsGoOnThroughCollections(t *testing.T) {
	dir := t.TempDir()
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for range 20 {
				if err := OS.SyncDir(dir); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for range 20 {
		runtime.GC()
	}
	all.Wait()
}
