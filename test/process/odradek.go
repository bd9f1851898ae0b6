package process

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// BuildOdradek compiles the odradek command into dir, and returns the binary's
// path. The working directory must be inside the module. Unless env adds settings,
// the build shares the packages that go test has compiled for its caller.
func BuildOdradek(ctx context.Context, dir string, env ...string) (string, error) {
	binary := filepath.Join(dir, "odradek")
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/odradek-mq/odradek/cmd/odradek")
	build.Env = append(os.Environ(), env...)
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build odradek: %w\n%s", err, out)
	}
	return binary, nil
}

// Odradek is the Program that serves a node with the given odradek binary.
func Odradek(binary string) Program {
	return func(_ context.Context, config, _ string) (*exec.Cmd, error) {
		return exec.Command(binary, "serve", "--config", config), nil
	}
}
