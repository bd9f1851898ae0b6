//go:build volumes && linux

// Package volumes runs the odradek binary on real file systems that are blocked, read-only,
// full, failing, hung or damaged. The build tag keeps it out of a plain go test.
//
// The tests run in a mount namespace of their own, so that no mount outlives them, even
// if they are killed. They touch only volumes that they have made, and listen on loopback.
package volumes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"github.com/odradek-mq/odradek/test/process"
)

// binaryVariable is set only for the run inside the namespace.
const binaryVariable = "ODRADEK_VOLUMES_BINARY"

// binary is the path of the odradek command under test.
var binary = os.Getenv(binaryVariable)

func TestMain(m *testing.M) {
	if binary != "" {
		m.Run()
	} else if err := rerunInNamespace(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// rerunInNamespace takes a new process, since one that has threads cannot change its namespaces.
func rerunInNamespace() (err error) {
	dir, err := os.MkdirTemp("", "odradek-volumes-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	built, err := process.BuildOdradek(context.Background(), dir)
	if err != nil {
		return err
	}

	tests := exec.Command("/proc/self/exe", os.Args[1:]...)
	tests.Env = append(os.Environ(), binaryVariable+"="+built, "TMPDIR="+dir)
	tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
	tests.SysProcAttr = new(syscall.SysProcAttr)
	if os.Geteuid() != 0 {
		tests.SysProcAttr = inUserNamespace(0)
	}
	// Unlike Cloneflags, this also keeps mounts from propagating to the parent's namespace.
	tests.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
	tests.SysProcAttr.Pdeathsig = syscall.SIGKILL
	runtime.LockOSThread() // The parent that the tests die with is this thread.
	if err := tests.Start(); err != nil {
		return fmt.Errorf("enter a mount namespace, which takes root or unprivileged user namespaces: %w", err)
	}
	return tests.Wait()
}

// inUserNamespace has a child see its user and group as id. It may mount if that is 0,
// and has no privilege otherwise, even as a child of root.
func inUserNamespace(id int) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Getegid(), Size: 1}},
	}
}
