package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A loginModule is one entry of JAAS: CLASS FLAG key=value … ;
type loginModule struct {
	class   string
	options map[string]string
}

// parseJAAS reads the value of sasl.jaas.config. Its errors, like those of
// parseJAASFile, give a place and no text, since any word may be a password.
func parseJAAS(text string) ([]loginModule, error) {
	p := newJAASParser(text)
	modules := p.modules()
	if len(modules) == 0 || p.kind != jaasEnd {
		p.fail("want the class of a login module")
	}
	return modules, p.err
}

// parseJAASFile reads sections, each of the form NAME { MODULE… };
func parseJAASFile(text string) (map[string][]loginModule, error) {
	p := newJAASParser(text)
	sections := map[string][]loginModule{}
	for p.kind != jaasEnd {
		if _, repeated := sections[p.word]; repeated {
			p.fail("an earlier section has the same name")
		}
		name := p.take(jaasWord, "want the name of a section, such as KafkaServer")
		p.take('{', "want { after the name of a section")
		sections[name] = p.modules()
		p.take('}', "want } at the end of a section")
		if p.kind == ';' {
			p.next()
		}
	}
	return sections, p.err
}

// The kinds of token, besides the marks in jaasMarks, each of which is its own.
const (
	jaasEnd  = 0
	jaasWord = 'w' // with quotes or without

	jaasMarks  = "=;{}"
	jaasQuotes = `"'`
)

// A jaasParser looks one token ahead. After its first error there is only jaasEnd.
type jaasParser struct {
	text       string
	start, end int // of the token, in text
	kind       byte
	word       string
	err        error
}

func newJAASParser(text string) *jaasParser {
	p := &jaasParser{text: strings.TrimPrefix(text, "\ufeff")}
	if !utf8.ValidString(text) {
		p.err = errors.New("the text is not UTF-8")
		return p
	}
	p.next()
	return p
}

func (p *jaasParser) modules() (modules []loginModule) {
	const wantFlag = "want required, requisite, sufficient or optional after the class of a login module"
	for p.kind == jaasWord {
		m := loginModule{class: p.take(jaasWord, ""), options: map[string]string{}}
		if !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, strings.ToLower(p.word)) {
			p.fail(wantFlag)
		}
		p.take(jaasWord, wantFlag)
		for p.kind == jaasWord {
			key := p.take(jaasWord, "")
			p.take('=', `want key="value", and ; after the last`)
			m.options[key] = p.take(jaasWord, "want a value after =")
		}
		p.take(';', "want ; at the end of a login module")
		modules = append(modules, m)
	}
	return modules
}

func (p *jaasParser) take(kind byte, complaint string) string {
	if p.kind != kind {
		p.fail(complaint)
		return ""
	}
	word := p.word
	p.next()
	return word
}

func (p *jaasParser) fail(complaint string) {
	if p.err == nil {
		before := p.text[:p.start]
		column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
		p.err = fmt.Errorf("line %d, column %d: %s", strings.Count(before, "\n")+1, column+1, complaint)
	}
	p.kind, p.word = jaasEnd, ""
}

func (p *jaasParser) next() {
	rest := skipBlanks(p.text[p.end:])
	p.start, p.kind, p.word = len(p.text)-len(rest), jaasWord, ""
	switch {
	case rest == "":
		p.kind = jaasEnd
	case strings.HasPrefix(rest, "/*"):
		p.fail("the comment has no end")
	case strings.IndexByte(jaasMarks, rest[0]) >= 0:
		p.kind, rest = rest[0], rest[1:]
	case strings.IndexByte(jaasQuotes, rest[0]) >= 0:
		var closed bool
		if p.word, rest, closed = cutQuoted(rest); !closed {
			p.fail("the quote is not closed on its line")
		}
	default:
		p.word, rest = cutWord(rest)
	}
	p.end = len(p.text) - len(rest)
}

// skipBlanks drops white space and whole comments from the front of text.
func skipBlanks(text string) string {
	for {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
		switch {
		case strings.HasPrefix(text, "//"):
			text = strings.TrimLeftFunc(text, func(r rune) bool { return r != '\n' && r != '\r' })
		case strings.HasPrefix(text, "/*") && strings.Contains(text[2:], "*/"):
			_, text, _ = strings.Cut(text[2:], "*/")
		default:
			return text
		}
	}
}

func cutWord(text string) (word, rest string) {
	for i, r := range text {
		rest = text[i:]
		if unicode.IsSpace(r) || strings.ContainsRune(jaasMarks+jaasQuotes, r) || strings.HasPrefix(rest, "//") || strings.HasPrefix(rest, "/*") {
			return text[:i], rest
		}
	}
	return text, ""
}

// cutQuoted takes text that starts with a quote.
func cutQuoted(text string) (word, rest string, closed bool) {
	var out []byte
	for rest = text[1:]; rest != "" && rest[0] != '\n' && rest[0] != '\r'; {
		c := rest[0]
		rest = rest[1:]
		switch {
		case c == text[0]:
			return string(out), rest, true
		case c == '\\' && rest != "":
			var r rune
			r, rest = cutEscape(rest)
			out = utf8.AppendRune(out, r)
		default:
			out = append(out, c)
		}
	}
	return "", "", false
}

// cutEscape reads what follows a backslash as Java does: up to three octal digits,
// the letter of a control character, or any other character, which stands for itself.
func cutEscape(text string) (r rune, rest string) {
	n := 0
	for ; n < min(3, len(text)) && '0' <= text[n] && text[n] <= '7' && r < 0o40; n++ {
		r = r<<3 | rune(text[n]-'0')
	}
	if n > 0 {
		return r, text[n:]
	}
	if i := strings.IndexByte("abfnrtv", text[0]); i >= 0 {
		return rune("\a\b\f\n\r\t\v"[i]), text[1:]
	}
	r, n = utf8.DecodeRuneInString(text)
	return r, text[n:]
}
