package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const compatibilityPage = "../../docs/compatibility.md"

// differs marks a deliberate difference, and returns what the broker under test
// must do. Its first argument is a literal that names a row of compatibilityPage.
func differs[T any](_ string, odradek, kafka T) T {
	if onKafka() {
		return kafka
	}
	return odradek
}

// matches returns the pattern's first group from everywhere in the files, sorted and without repeats.
func matches(t *testing.T, pattern string, files ...string) []string {
	t.Helper()
	var all []string
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
			all = append(all, string(match[1]))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func TestEveryMarkedDifferenceIsDocumentedAndNoOther(t *testing.T) {
	sources, err := filepath.Glob("*_test.go")
	if err != nil {
		t.Fatal(err)
	}
	marked := matches(t, `\bdiffers(?:\[\w+\])?\("([^"]*)"`, sources...)
	documented := matches(t, "(?m)^\\| `([a-z0-9-]+)` \\|", compatibilityPage)
	if !slices.Equal(marked, documented) {
		t.Errorf("the tests mark\n%q, but %s lists\n%q", marked, compatibilityPage, documented)
	}
}

// apiName is Kafka's name for an API, give or take capitals.
func apiName(api kmsg.Key) string {
	if api == kmsg.AlterPartitionAssignments {
		return "AlterPartitionReassignments"
	}
	return api.Name()
}

func TestTheServedVersionsAreDocumented(t *testing.T) {
	column := differs("dropped-versions", 1, 2)
	text, err := os.ReadFile(compatibilityPage)
	if err != nil {
		t.Fatal(err)
	}
	for api, versions := range served() {
		want := fmt.Sprintf("%d-%d", versions.oldest, versions.newest)
		row := regexp.MustCompile(`(?mi)^\| ` + apiName(api) + ` \| (\S+) \| (\S+) \|`).FindSubmatch(text)
		if row == nil || string(row[column]) != want {
			t.Errorf("%s has %q for %s, want versions %s", compatibilityPage, row, api.Name(), want)
		}
	}
}
