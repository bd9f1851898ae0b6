//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
)

// hasHub says that this process has a network of its own to add hosts to.
var hasHub bool

// Address returns the IP address of the n-th host on the bridge. The tests are host 0.
func Address(n int) string { return fmt.Sprint("10.99.0.", n+1) }

// buildHub covers /run too, which is where ip keeps the names of namespaces.
func buildHub() error {
	err := shell(`mount -t tmpfs tmpfs /run; ip link set lo up
		ip link add hub type bridge; ip address add $1/24 dev hub; ip link set hub up`, Address(0))
	hasHub = err == nil
	return err
}

// Host is a network namespace on the tests' bridge.
type Host struct {
	// IP is the host's address.
	IP   string
	name string
}

// NewHost adds a host at [Address](n), from 1 up. Its name must suit a network link.
func NewHost(name string, n int) (*Host, error) {
	if !hasHub {
		return nil, errors.New("a host needs a sandbox with a network: have TestMain call Main with Options.Network")
	}
	h := &Host{IP: Address(n), name: name}
	return h, shell(`ip netns add $1; ip link add name $1 type veth peer eth0 netns $1; ip link set dev $1 master hub up
		nsenter --net=/run/netns/$1 sh -ec "ip address add $2/24 dev eth0; ip link set eth0 up; ip link set lo up"`, name, h.IP)
}

// Command returns a command that runs on the host. The process is the program's own, so signals reach it.
func (h *Host) Command(args ...string) *exec.Cmd {
	return exec.Command("nsenter", slices.Concat([]string{"--net=/run/netns/" + h.name}, args)...)
}

// Remove frees the name and the address of a host on which nothing runs any more.
func (h *Host) Remove() error {
	return shell("ip link delete dev $1; ip netns delete $1; ip neighbour flush dev hub", h.name)
}

func shell(script string, args ...string) error {
	if out, err := exec.Command("sh", slices.Concat([]string{"-ec", script, "sh"}, args)...).CombinedOutput(); err != nil {
		return fmt.Errorf("run %q with %q: %w\n%s", script, args, err, out)
	}
	return nil
}
