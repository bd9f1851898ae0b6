package pattern

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAPatternMatchesWholeNames(t *testing.T) {
	for text, want := range map[string][]string{
		"":      nil,
		"a":     {"a"},
		"a|ab":  {"a", "ab"},
		"a.*?":  {"a", "a.b", "ab"},
		"(?i)B": {"b"},
		`\Qa.b`: {"a.b"},
		"é+":    {"éé"},
	} {
		p, err := Compile(text)
		if err != nil {
			t.Fatal(err)
		}
		got := slices.DeleteFunc([]string{"a", "a.b", "ab", "b", "ba", "éé"}, func(name string) bool { return !p.Matches(name) })
		if !slices.Equal(got, want) {
			t.Errorf("%s matches %q, want %q", text, got, want)
		}
	}
}

func TestBadAndCostlyExpressionsAreRefused(t *testing.T) {
	for _, text := range []string{
		"[", "a)(b", "(?=a)", `(a)\1`, "\xff", `(?i)[B-\x{1e942}]`, "(?si:[B-\U0001e942])",
		strings.Repeat("a", maxBytes+1), strings.Repeat(".{1000}", 20),
	} {
		if _, err := Compile(text); !errors.Is(err, kerr.InvalidRegularExpression) {
			t.Errorf("%.40q gives %v", text, err)
		}
	}
}
