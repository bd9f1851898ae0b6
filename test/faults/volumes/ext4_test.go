//go:build volumes && linux

package volumes

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

var withExt4 = flag.Bool("ext4", false, "also test on ext4, which takes root, loop devices and mkfs.ext4")

// loopAttempts bounds the races for a free loop device, which no call claims atomically.
const loopAttempts = 10

// mountExt4 makes the file system in an image file.
func mountExt4(t *testing.T, path string) *volume {
	t.Helper()
	if !*withExt4 {
		t.Skip("ext4 takes root, and is tested only with -ext4")
	}
	image, err := os.Create(filepath.Join(newTmpfs(t), "image"))
	must(t, err)
	defer image.Close()
	must(t, image.Truncate(volumeBytes))
	// Blocks that are kept for root would be the broker's too, which is root to the disk.
	if out, err := exec.Command("mkfs.ext4", "-q", "-m", "0", "-b", fmt.Sprint(blockBytes), image.Name()).CombinedOutput(); err != nil {
		t.Fatalf("mkfs.ext4: %v\n%s", err, out)
	}
	v := &volume{t: t, path: path, source: attachLoop(t, image), kind: "ext4", options: "errors=remount-ro"}
	v.mount()
	return v
}

// attachLoop returns the path of a device that clears itself once it is neither open nor mounted.
func attachLoop(t *testing.T, image *os.File) string {
	t.Helper()
	control, err := os.Open("/dev/loop-control")
	must(t, err)
	defer control.Close()
	config := unix.LoopConfig{Fd: uint32(image.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	for range loopAttempts {
		free, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		must(t, err)
		device, err := os.OpenFile(fmt.Sprint("/dev/loop", free), os.O_RDWR, 0)
		must(t, err)
		if err = unix.IoctlLoopConfigure(int(device.Fd()), &config); err == nil {
			t.Cleanup(func() { device.Close() })
			return device.Name()
		}
		if device.Close(); !errors.Is(err, unix.EBUSY) {
			t.Fatalf("attach %s: %v", device.Name(), err)
		}
	}
	t.Fatalf("others took %d free loop devices in a row", loopAttempts)
	return ""
}

// raiseExt4Error has the kernel do what it does on finding the file system damaged:
// turn it read-only, though files are open for writing.
func (v *volume) raiseExt4Error() {
	v.t.Helper()
	trigger := filepath.Join("/sys/fs/ext4", filepath.Base(v.source), "trigger_fs_error")
	must(v.t, os.WriteFile(trigger, []byte("raised by a test of odradek"), 0))
}
