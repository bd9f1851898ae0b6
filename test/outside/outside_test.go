//go:build cluster

// Package outside checks that the public packages work from another module. Each
// directory of testdata is a package of that module.
package outside

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const module = "github.com/odradek-mq/odradek"

// newModule returns the directory of a module that has this checkout in place of a release.
// It starts from the checkout's requirements, which the module cache is sure to have.
func newModule(t *testing.T) string {
	t.Helper()
	checkout, err := filepath.Abs("../..")
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata")))

	sums, err := os.ReadFile(filepath.Join(checkout, "go.sum"))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "go.sum"), sums, 0o600))
	ours, err := os.ReadFile(filepath.Join(checkout, "go.mod"))
	must(t, err)
	theirs := strings.Replace(string(ours), "module "+module, "module example.com/user", 1) +
		fmt.Sprintf("\nrequire %[1]s v0.0.0\n\nreplace %[1]s => %[2]q\n", module, checkout)
	must(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte(theirs), 0o600))
	return dir
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// goInModule runs the go command in a new module, with no network.
func goInModule(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Env = newModule(t), append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	return string(output)
}

func TestAnotherModulePassesItsTests(t *testing.T) {
	goInModule(t, "test", "-count=1", "-timeout=2m", "./...")
}

func TestAProgramThatImportsOnlyQueueLinksNoneOfTheBroker(t *testing.T) {
	var ours []string
	for name := range strings.FieldsSeq(goInModule(t, "list", "-deps", "./program")) {
		if strings.HasPrefix(name, module) || strings.HasPrefix(name, "go.etcd.io/") {
			ours = append(ours, name)
		}
	}
	if len(ours) != 1 || ours[0] != module+"/queue" {
		t.Errorf("it links %q", ours)
	}
}
