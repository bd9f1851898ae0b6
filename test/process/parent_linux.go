package process

import (
	"os/exec"
	"syscall"
)

// dieWithParent keeps a test that panics or times out from leaving a process behind.
func dieWithParent(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}
