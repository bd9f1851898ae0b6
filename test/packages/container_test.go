//go:build packages && linux

package packages

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/odradek-mq/odradek/test/process"
	"github.com/odradek-mq/odradek/test/sandbox"
)

// readyLine is what Testcontainers waits for.
const readyLine = "Transitioning from RECOVERY to RUNNING"

// A container is as near to one of the image as can be had without an engine: the image's own
// files under a root of their own, with a network and a host name of their own. The shell and
// its tools are this machine's, and the user is root.
type container struct {
	*process.Child
	t          *testing.T
	host       *sandbox.Host
	name, root string
	env        []string
}

// newContainers lays out one for each host, which is a name and then its aliases.
func newContainers(t *testing.T, hosts ...string) (all []*container) {
	t.Helper()
	names := []byte("127.0.0.1 localhost\n")
	for i, host := range hosts {
		names = fmt.Appendf(names, "%s %s\n", sandbox.Address(i+1), host)
	}
	for i, host := range hosts {
		c := &container{t: t, name: strings.Split(strings.Fields(host)[0], ".")[0], root: t.TempDir()}
		c.Child = process.NewChild(c.name, filepath.Join(t.TempDir(), "log"))
		c.furnish()
		c.write("/etc/hosts", string(names))
		var err error
		c.host, err = sandbox.NewHost(c.name, i+1)
		must(t, err)
		t.Cleanup(func() {
			if c.Kill(); t.Failed() {
				t.Logf("the log of %s:\n%s", c.name, c.Output())
			}
			must(t, c.host.Remove())
		})
		all = append(all, c)
	}
	return all
}

// instruction returns the list in a line of the Dockerfile.
func instruction(t *testing.T, name string) (list []string) {
	t.Helper()
	text, err := os.ReadFile(checkout + "/Dockerfile")
	must(t, err)
	must(t, json.Unmarshal(regexp.MustCompile("(?m)^" + name + " (.*)").FindSubmatch(text)[1], &list))
	return list
}

func (c *container) furnish() {
	must(c.t, os.CopyFS(c.root, os.DirFS(checkout+"/packaging/image")))
	for _, dir := range append(instruction(c.t, "VOLUME"), "/usr/local/bin", "/tmp") {
		must(c.t, os.MkdirAll(c.root+dir, 0o755))
	}
	must(c.t, os.Link(binary, c.root+"/usr/local/bin/odradek"))
}

func (c *container) write(path, text string) {
	must(c.t, os.WriteFile(c.root+path, []byte(text), 0o755))
}

// command is as docker exec. Its mounts are in a namespace that ends with it, so that nothing
// which tidies up can reach this machine's files through them.
func (c *container) command(args ...string) *exec.Cmd {
	const enter = `hostname "$HOSTNAME"
		for dir in /bin /lib /lib64 /usr/bin /usr/lib /dev /proc; do
			[ ! -e $dir ] || { mkdir -p "$0$dir"; mount --rbind $dir "$0$dir"; }
		done
		exec chroot "$0" "$@"`
	cmd := c.host.Command(slices.Concat([]string{"unshare", "--mount", "--uts", "sh", "-ec", enter, c.root}, args)...)
	cmd.Env = append([]string{"PATH=/opt/kafka/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOSTNAME=" + c.name}, c.env...)
	return cmd
}

// start runs a command, or else the image's.
func (c *container) start(args ...string) {
	c.t.Helper()
	if len(args) == 0 {
		args = instruction(c.t, "CMD")
	}
	must(c.t, c.Spawn(c.command(args...)))
}

func (c *container) awaitReady() {
	c.t.Helper()
	await(c.t, c.name, func() bool { return strings.Contains(c.Log(), readyLine) || !c.Running() })
	if !c.Running() {
		c.t.Fatal(c.name, "has exited")
	}
}

// publish forwards a port of the tests' own loopback.
func (c *container) publish(from, to string) {
	listener, err := net.Listen("tcp", "127.0.0.1:"+from)
	must(c.t, err)
	c.t.Cleanup(func() { listener.Close() })
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go func() {
		for {
			outer, err := listener.Accept()
			if err != nil {
				return
			}
			if inner, err := net.Dial("tcp", net.JoinHostPort(c.host.IP, to)); err != nil {
				outer.Close()
			} else {
				go relay(inner, outer)
				go relay(outer, inner)
			}
		}
	}()
}
