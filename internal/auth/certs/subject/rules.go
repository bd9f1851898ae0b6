package subject

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Rules is ssl.principal.mapping.rules. The first that matches a whole subject decides.
type Rules []rule

// A rule with no pattern is DEFAULT, which keeps the subject as it is.
type rule struct {
	whole, pattern *regexp.Regexp
	// atEnd matches a subject's last character if the pattern matches nothing at all after it.
	atEnd    *regexp.Regexp
	template string // for Regexp.Expand
	recase   func(string) string
}

// ParseRules reads a list of DEFAULT and RULE:PATTERN/REPLACEMENT/[L|U], with commas between.
func ParseRules(text string) (Rules, error) {
	const field = `((?:\\.|[^\\/])*)/`
	next := regexp.MustCompile(`\A[\s,]*(?:DEFAULT|(RULE):` + field + field + `([LU]?))\s*(?:,|\z)`)
	var rules Rules
	for strings.Trim(text, ", \t\r\n") != "" {
		parts := next.FindStringSubmatch(text)
		if parts == nil {
			return nil, fmt.Errorf("%.100q is not a rule: want DEFAULT, or RULE:PATTERN/REPLACEMENT/ and then L, U or nothing", text)
		}
		var r rule
		if parts[1] != "" {
			if err := r.compile(parts[2], parts[3]); err != nil {
				return nil, fmt.Errorf("rule %d: %w", len(rules)+1, err)
			}
			r.recase = map[string]func(string) string{"L": strings.ToLower, "U": strings.ToUpper}[parts[4]]
		}
		rules, text = append(rules, r), text[len(parts[0]):]
	}
	return rules, nil
}

func (r *rule) compile(pattern, replacement string) (err error) {
	if r.pattern, err = regexp.Compile(pattern); err != nil {
		return fmt.Errorf("%w; patterns are in RE2's syntax, which has no look-around and no back-references", err)
	}
	enclosed := "(?:" + pattern + ")"
	if r.whole, err = regexp.Compile(`\A` + enclosed + `\z`); err == nil {
		r.atEnd, err = regexp.Compile(`\A(?s:.)` + enclosed)
	}
	if err == nil {
		r.template, err = template(replacement, r.pattern)
	}
	return err
}

// template turns a replacement of Java's into one of Go's.
func template(replacement string, pattern *regexp.Regexp) (string, error) {
	var out strings.Builder
	for rest := replacement; rest != ""; {
		first := rest[0]
		if rest = rest[1:]; first == '$' {
			reference, length, err := reference(rest, pattern)
			if err != nil {
				return "", err
			}
			out.WriteString(reference)
			rest = rest[length:]
			continue
		}
		if first == '\\' && rest != "" {
			first, rest = rest[0], rest[1:]
		}
		if out.WriteByte(first); first == '$' {
			out.WriteByte('$')
		}
	}
	return out.String(), nil
}

// reference reads what follows a dollar sign. It takes as many digits as still name a
// group, and as in Kafka a number that names none stands for itself.
func reference(text string, pattern *regexp.Regexp) (template string, length int, err error) {
	if name, _, closed := strings.Cut(text, "}"); closed && strings.HasPrefix(name, "{") && pattern.SubexpIndex(name[1:]) > 0 {
		return "$" + name + "}", len(name) + 1, nil
	}
	if text == "" || text[0] < '0' || text[0] > '9' {
		return "", 0, errors.New(`a $ in the replacement names no group; write \$ for the sign itself`)
	}
	template = "$$"
	for end := 1; end <= len(text); end++ {
		group, err := strconv.ParseUint(text[:end], 10, 16)
		if err != nil || int(group) > pattern.NumSubexp() {
			break
		}
		template, length = fmt.Sprintf("${%d}", group), end
	}
	return template, length, nil
}

// Apply returns the user's name for a subject, or false if no rule matches.
func (rules Rules) Apply(subject string) (string, bool) {
	for _, r := range rules {
		switch {
		case r.pattern == nil:
			return subject, true
		case !r.whole.MatchString(subject):
		case r.recase != nil:
			return r.recase(r.replace(subject)), true
		default:
			return r.replace(subject), true
		}
	}
	return "", false
}

// replace is Java's replaceAll. Unlike Go's, that goes on to find an empty match
// after one that ends the text, so that .* matches twice.
func (r rule) replace(subject string) string {
	name := r.pattern.ReplaceAllString(subject, r.template)
	matches := r.pattern.FindAllStringIndex(subject, -1)
	if last := matches[len(matches)-1]; last[0] == last[1] || last[1] < len(subject) {
		return name
	}
	_, size := utf8.DecodeLastRuneInString(subject)
	tail := subject[len(subject)-size:]
	groups := r.atEnd.FindStringSubmatchIndex(tail)
	if groups == nil {
		return name
	}
	groups[0] = size
	return string(r.atEnd.ExpandString([]byte(name), r.template, tail, groups))
}
