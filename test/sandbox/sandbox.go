//go:build linux

// Package sandbox runs a package's tests in namespaces of their own, where they may mount
// file systems, make network links and filter packets. None of that reaches the machine, or
// outlives the tests even if they are killed. It takes root or unprivileged user namespaces.
//
// [Main] is for TestMain. The rest is for the tests, and is safe for concurrent use.
package sandbox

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

// binaryVariable is set only for the run inside the namespaces.
const binaryVariable = "ODRADEK_SANDBOX_BINARY"

// Binary returns the path of the odradek command under test.
func Binary() string { return os.Getenv(binaryVariable) }

// Options describe a sandbox, which has a mount namespace in any case.
type Options struct {
	// Network gives the tests a network with nobody else on it, and no way out. They have
	// loopback, and are at [Address](0) on a bridge to which [NewHost] adds others.
	Network bool
	// BuildEnv adds to the environment in which Binary is built.
	BuildEnv []string
	// Prepare, if set, does first what needs the machine's network. dir is that of Binary.
	Prepare func(ctx context.Context, dir string) error
}

// Main builds the odradek command and runs the tests in a sandbox.
func Main(m *testing.M, opts Options) {
	var err error
	if Binary() == "" {
		err = rerun(opts)
	} else if opts.Network {
		err = buildHub()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	if Binary() != "" {
		m.Run()
	}
}

// rerun takes a new process, since one that has threads cannot change its namespaces.
func rerun(opts Options) (err error) {
	dir, err := os.MkdirTemp("", "odradek-sandbox-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	built, err := process.BuildOdradek(context.Background(), dir, opts.BuildEnv...)
	if err == nil && opts.Prepare != nil {
		err = opts.Prepare(context.Background(), dir)
	}
	if err != nil {
		return err
	}

	tests := exec.Command("/proc/self/exe", os.Args[1:]...)
	tests.Env = append(os.Environ(), binaryVariable+"="+built, "TMPDIR="+dir, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
	tests.SysProcAttr = new(syscall.SysProcAttr)
	if os.Geteuid() != 0 {
		tests.SysProcAttr = InUserNamespace(0)
	}
	// Unlike Cloneflags, this also keeps mounts from propagating to the parent's namespace.
	tests.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
	if opts.Network {
		tests.SysProcAttr.Unshareflags |= syscall.CLONE_NEWNET
	}
	tests.SysProcAttr.Pdeathsig = syscall.SIGKILL
	runtime.LockOSThread() // The parent that the tests die with is this thread.
	if err := tests.Start(); err != nil {
		return fmt.Errorf("enter new namespaces, which takes root or unprivileged user namespaces: %w", err)
	}
	return tests.Wait()
}

// InUserNamespace has a child see its user and group as id. It may mount if that is 0,
// and has no privilege otherwise, even as a child of root.
func InUserNamespace(id int) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Getegid(), Size: 1}},
	}
}
