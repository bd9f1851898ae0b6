// Package pattern matches whole names against the RE2 expressions of clients, and
// refuses those that would cost too much. It is pure, and a Pattern is safe for
// concurrent use.
package pattern

import (
	"regexp"
	"regexp/syntax"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/reject"
)

// maxBytes and maxSize bound the cost of parsing and of matching.
const (
	maxBytes = 8 << 10
	maxSize  = 20_000
)

// The parser folds the case of a range one character at a time, so a few wide
// ranges take it seconds.
var (
	foldsCase   = regexp.MustCompile(`\(\?[msU]*i`)
	beyondASCII = regexp.MustCompile(`[^[:ascii:]]|\\x\{`)
)

// Pattern is a compiled expression.
type Pattern struct {
	// Size counts what is left when repetitions such as x{100} are written out. A
	// match costs at most this for each byte of the name.
	Size int

	compiled *regexp.Regexp
}

// Check returns the Size of an expression, or the error for its client.
func Check(text string) (int, error) {
	if len(text) > maxBytes {
		return 0, reject.With(kerr.InvalidRegularExpression, "a regular expression of %d bytes exceeds the limit of %d", len(text), maxBytes)
	}
	if foldsCase.MatchString(text) && beyondASCII.MatchString(text) {
		return 0, reject.With(kerr.InvalidRegularExpression, "%q both ignores case and has characters beyond ASCII; do without one of the two", text)
	}
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return 0, reject.With(kerr.InvalidRegularExpression, "%q is not an RE2 expression: %v", text, err)
	}
	size := sizeOf(parsed)
	if size > maxSize {
		return 0, reject.With(kerr.InvalidRegularExpression, "%q repeats too much: its size is %d, and the limit is %d", text, size, maxSize)
	}
	return size, nil
}

// sizeOf cannot overflow, since the parser lets nested repetitions multiply to 1000 at most.
func sizeOf(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += sizeOf(sub)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(re.Min, re.Max, 1)
	}
	return size
}

// Compile refuses what Check does.
func Compile(text string) (*Pattern, error) {
	size, err := Check(text)
	if err != nil {
		return nil, err
	}
	compiled := regexp.MustCompile(text)
	compiled.Longest()
	return &Pattern{Size: size, compiled: compiled}, nil
}

// Matches reports whether the longest match is all of name. Anchors pasted around
// the text would not do, since an open \Q swallows them.
func (p *Pattern) Matches(name string) bool {
	return slices.Equal(p.compiled.FindStringIndex(name), []int{0, len(name)})
}
