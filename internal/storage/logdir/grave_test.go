package logdir

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/odradek-mq/odradek/internal/vfs"
)

func TestALogRemovedFromAFullDiskLeavesNothingToItsSuccessor(t *testing.T) {
	for name, successor := range map[string][]string{"after a power cut": nil, "in the same run": {"<new"}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				disk := vfs.NewMem(1)
				h := start(t, disk, "data")
				w := h.writer(small, true)
				w.commit(t, "<in the manifest")
				time.Sleep(time.Minute)
				w.commit(t, "<in the journal")

				disk.Intercept(func(op vfs.Op) error {
					if op.Kind == vfs.OpWrite {
						return syscall.ENOSPC
					}
					return nil
				})
				h.Remove([]*Log{w.Log})
				disk.Intercept(nil)
				if successor != nil {
					h.writer(small, true).commit(t, successor...)
				}

				disk = disk.PowerCut()
				h = start(t, disk, "data")
				if got := h.writer(small, true).values(t); !slices.Equal(got, successor) || strings.Contains(h.logged.String(), "ERROR") {
					t.Errorf("the log has %q, want %q\n%s", got, successor, &h.logged)
				}
				if names := list(t, disk, "data"); slices.Contains(names, graveName(small)) {
					t.Errorf("the grave is still there: %v", names)
				}
			})
		})
	}
}
