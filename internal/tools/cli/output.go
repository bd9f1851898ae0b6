package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// printable spells out what a terminal would obey or hide, as a Go string does.
// Text that came from a broker goes through it, since anyone may have chosen it.
func printable(s string) string {
	var out strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if unicode.IsGraphic(r) && r != utf8.RuneError {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.Quote(s[:size]), `"`))
		}
		s = s[size:]
	}
	return out.String()
}

// writeJSON is as safe for a terminal as printable. Package json alone would let
// through DEL, the C1 controls and those that turn the direction of text.
func writeJSON(w io.Writer, value any) error {
	return encodeJSON(w, value, "  ")
}

// writeJSONLine is writeJSON on one line.
func writeJSONLine(w io.Writer, value any) error { return encodeJSON(w, value, "") }

func encodeJSON(w io.Writer, value any, indent string) error {
	var encoded, out strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	out.Grow(encoded.Len())
	for _, r := range encoded.String() {
		if unicode.IsGraphic(r) || r == '\n' {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// byteSize rounds n for people. It has no space in it, so that it is one field to awk.
func byteSize(n int64) string {
	const step = 1024
	if n < step {
		return fmt.Sprint(n, "B")
	}
	size, prefixes := float64(n)/step, "KMGTPE"
	for size >= step {
		size, prefixes = size/step, prefixes[1:]
	}
	return fmt.Sprintf("%.1f%ciB", size, prefixes[0])
}
