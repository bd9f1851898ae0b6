//go:build mutants

package mutants

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

var maxSeeds = flag.Int("seeds", 128, "how many random schedules may pass before the scripts are tried")

// batchSeeds run in one process. A bug may well make it panic, and the next goes on.
const batchSeeds = 8

func TestTheCheckerCatchesEachBug(t *testing.T) {
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			sim, verdict := build(t, b), regexp.MustCompile(`(?m)(?:^\s*|: )(?:`+b.verdict+`).*`)
			run := func(args ...string) []byte {
				output, _ := exec.CommandContext(t.Context(), sim, append(args, "-test.timeout", "15m")...).CombinedOutput() // What it says decides.
				return verdict.Find(output)
			}
			for seed := 1; seed <= *maxSeeds; seed += batchSeeds {
				if found := run("-test.run", "NoSchedule", "-seed", fmt.Sprint(seed), "-seeds", fmt.Sprint(batchSeeds)); found != nil {
					t.Logf("caught within %d seeds %.200s", seed+batchSeeds-1, found)
					return
				}
			}
			found := run("-test.skip", "NoSchedule")
			if found == nil {
				t.Fatalf("no script, and none of %d schedules, led to the verdict %q", *maxSeeds, b.verdict)
			}
			t.Logf("caught by a script %.200s", found)
		})
	}
}

// build returns the path of a simulation whose broker has the bug.
func build(t *testing.T, b bug) string {
	dir := t.TempDir()
	write := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	replace := map[string]string{}
	for path, source := range b.mutate(t) {
		replace[path] = write(fmt.Sprint(len(replace), ".go"), []byte(source))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		t.Fatal(err)
	}
	sim := filepath.Join(dir, "sim")
	compile := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", write("overlay.json", overlay), "-o", sim, "../sim")
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return sim
}
