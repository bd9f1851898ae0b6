package cli

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"unicode"
)

func TestTextIsShownWithNothingThatATerminalObeys(t *testing.T) {
	for text, want := range map[string]string{
		`/mnt/größe "1"\`:  `/mnt/größe "1"\`,
		"a\tb\r\nc":        `a\tb\r\nc`,
		"\x1b[2J\x7f\x00":  `\x1b[2J\x7f\x00`,
		"\u009b\u202e":     `\u009b\u202e`,
		"\x9b\xff":         `\x9b\xff`,
		"\U000e0041 is it": `\U000e0041 is it`,
	} {
		if got := printable(text); got != want {
			t.Errorf("printable(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestJSONEscapesWhatATerminalObeysAndLosesNothing(t *testing.T) {
	const text = "größe\n\x1b\x7f\u009b\u202e\U000e0041"
	var out strings.Builder
	if err := writeJSON(&out, text); err != nil {
		t.Fatal(err)
	}
	if strings.ContainsFunc(strings.TrimSuffix(out.String(), "\n"), func(r rune) bool { return !unicode.IsGraphic(r) }) {
		t.Errorf("wrote %q", out.String())
	}
	var back string
	if err := json.Unmarshal([]byte(out.String()), &back); err != nil || back != text {
		t.Errorf("read back %q, %v", back, err)
	}
}

func TestSizesTakeTheLargestUnitThatFits(t *testing.T) {
	for n, want := range map[int64]string{0: "0B", 1023: "1023B", 1024: "1.0KiB", 3 << 29: "1.5GiB", math.MaxInt64: "8.0EiB"} {
		if got := byteSize(n); got != want {
			t.Errorf("byteSize(%d) = %s, want %s", n, got, want)
		}
	}
}
