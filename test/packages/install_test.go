//go:build packages && linux

package packages

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/odradek-mq/odradek/test/process"
)

// quickStart runs a broker, and beside it the README's commands for a first record, from a new
// directory and with only the given one's odradek.
func quickStart(t *testing.T, bin, serve string) {
	t.Helper()
	readme, err := os.ReadFile(checkout + "/README.md")
	must(t, err)
	commands := regexp.MustCompile("(?s)```sh\n(odradek topic create.*?)```").FindSubmatch(readme)[1]
	dir := t.TempDir()
	as := func(script string) *exec.Cmd {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + bin + ":/usr/bin:/bin"}
		return cmd
	}
	broker := process.NewChild("the broker", filepath.Join(t.TempDir(), "log"))
	must(t, broker.Spawn(as("exec "+serve)))
	defer broker.Kill()
	await(t, "the broker", func() bool { return strings.Contains(broker.Log(), "msg=ready") || !broker.Running() })
	wantIn(t, output(t, as(string(commands))), "\nhello\n")
	must(t, broker.Stop())
}

func TestInstalledFromAnArchiveOrADebianPackageItRunsTheQuickStart(t *testing.T) {
	dir := t.TempDir()
	shell(t, checkout+`/packaging/dist `+dir+` linux/$(go env GOARCH)
		cd `+dir+`; shasum -c SHA256SUMS; mkdir archive; tar -xzf *.tar.gz -C archive --strip-components 1; dpkg-deb -x *.deb root`)
	wantIn(t, shell(t, "cd "+dir+"; ldd archive/odradek 2>&1 || true; cat archive/THIRD_PARTY_LICENSES"), "not a dynamic executable", "== go.etcd.io/raft/v3\n\n\n")
	quickStart(t, dir+"/archive", "odradek serve")

	// The unit's command, with the package's files where they were unpacked.
	root := dir + "/root"
	serve := shell(t, `sed -i 's, */var/,`+root+`&,' `+root+`/etc/odradek/server.properties
		sed -n 's,^ExecStart=, ,p' `+root+`/lib/systemd/system/odradek.service | sed 's, /, `+root+`/,g'`)
	quickStart(t, root+"/usr/bin", serve)
	if _, err := os.Stat(root + "/var/lib/odradek/greetings-0"); err != nil {
		t.Error(err)
	}
}

// It tests the last commit, and not the working tree.
func TestInstalledFromACloneItRunsTheQuickStart(t *testing.T) {
	dir := t.TempDir()
	shell(t, `git clone --quiet "file://$(cd `+checkout+` && pwd)" `+dir+`/clone
		cd `+dir+`/clone; GOBIN=`+dir+` go install ./cmd/odradek; cd ..; rm -rf clone`)
	quickStart(t, dir, "odradek serve")
}
