package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestARunThatCouldKeepNothingIsRefusedBeforeItBegins(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for want, args := range map[string][][]string{
		missing:                 {{"-dir", missing}, {"-results", missing + "/r.json"}, {"-chart", missing + "/c.svg"}},
		"none of those brokers": {{"-brokers", "bare", "-loads", "start"}},
	} {
		for _, args := range args {
			if _, err := parseFlags(args); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want an error with %q", args, err, want)
			}
		}
	}
}

func TestSomeOtherFileIsNotTakenForResults(t *testing.T) {
	path := filepath.Join(t.TempDir(), "package.json")
	if err := os.WriteFile(path, []byte(`{"name": "mine"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := loadResults(path); err == nil {
		t.Error("it was read, and would be overwritten")
	}
}
