package process

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// BuildOdradek is Build for the odradek command.
func BuildOdradek(ctx context.Context, dir string, env ...string) (string, error) {
	return Build(ctx, "cmd/odradek", dir, env...)
}

// Build compiles one of the module's commands into dir, and returns the binary's
// path. The working directory must be inside the module. Unless env adds settings,
// the build shares the packages that go test has compiled for its caller.
func Build(ctx context.Context, command, dir string, env ...string) (string, error) {
	binary := filepath.Join(dir, filepath.Base(command))
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/odradek-mq/odradek/"+command)
	build.Env = append(os.Environ(), env...)
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", command, err, out)
	}
	return binary, nil
}

// Odradek is the Program that serves a node with the given odradek binary.
func Odradek(binary string) Program {
	return func(_ context.Context, config, _ string) (*exec.Cmd, error) {
		return exec.Command(binary, "serve", "--config", config), nil
	}
}
