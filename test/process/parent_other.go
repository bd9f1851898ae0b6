//go:build !linux

package process

import "os/exec"

// dieWithParent does nothing, because only Linux can tie a child to its parent.
func dieWithParent(*exec.Cmd) {}
