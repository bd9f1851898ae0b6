//go:build interop

package interop

import "testing"

// copyPartitions is the size of a copier's output. Each node of three leads one partition.
const copyPartitions = 3

// A copier is a program that is running its copy command.
type copier struct{ *dialogue }

func startCopier(t *testing.T, c client, input, output string) *copier {
	t.Helper()
	return &copier{startDialogue(t, c.copy(bounded(t), input, output))}
}

// take has the copier take steps that must succeed.
func (p *copier) take(t *testing.T, steps ...string) {
	t.Helper()
	for _, step := range steps {
		p.expect(t, step, "ok")
	}
}

func (p *copier) expect(t *testing.T, step, want string) {
	t.Helper()
	if got := p.ask(t, step); got != want {
		t.Fatalf("the step %s gave %q, want %s", step, got, want)
	}
}
