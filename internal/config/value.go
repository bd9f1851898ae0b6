package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxValueBytes is the longest value that the protocol's strings can describe.
const maxValueBytes = math.MaxInt16

// check returns an error, which reads well after the key's name, unless raw is
// a value that k allows and that this broker can live up to.
func (k *key) check(raw string) error {
	if len(raw) > maxValueBytes && k.typ != secretT { // a secret is never described
		return fmt.Errorf("the value has %d bytes: want at most %d", len(raw), maxValueBytes)
	}
	value, ok := k.normalise(raw)
	if !ok {
		return fmt.Errorf("%s is not allowed: want %s", quote(raw), k.want())
	}
	if k.support.refused() && value != k.def && value != "" {
		return &refusal{k.support}
	}
	return nil
}

// A refusal is the error for a valid value that asks for what this broker lacks.
type refusal struct{ support support }

func (r *refusal) Error() string {
	return "cannot be honoured: " + r.support.reason() + "; remove the setting"
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[*refusal](err)
	return ok
}

// normalise returns raw as Kafka prints it once parsed, and whether k allows it.
func (k *key) normalise(raw string) (string, bool) {
	value := strings.TrimSpace(raw)
	switch k.typ {
	case boolT:
		value = strings.ToLower(value)
		return value, value == "true" || value == "false"
	case int16T, int32T, int64T:
		n, err := strconv.ParseInt(value, 10, k.bits())
		value = strconv.FormatInt(n, 10)
		return value, err == nil && k.allows(value)
	case floatT:
		f, err := strconv.ParseFloat(value, 64)
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return "", false
		}
		return formatFloat(f), k.allows(value)
	case listT:
		return k.normaliseList(splitList(value))
	default:
		return value, k.allows(value) || k.is(anyCase) && k.allows(strings.ToLower(value))
	}
}

func (k *key) normaliseList(members []string) (string, bool) {
	if k.allowed == replicaList {
		return strings.Join(members, ","), isReplicaList(members)
	}
	if slices.ContainsFunc(members, func(member string) bool { return member == "" || !k.allows(member) }) {
		return "", false
	}
	return strings.Join(distinct(members), ","), true
}

// distinct drops, in place, every member that repeats an earlier one.
func distinct(members []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(members, func(member string) bool {
		repeat := seen[member]
		seen[member] = true
		return repeat
	})
}

func isReplicaList(members []string) bool {
	return strings.Join(members, "") == "*" || !slices.ContainsFunc(members, func(member string) bool {
		partition, broker, _ := strings.Cut(member, ":")
		return member != "" && (!isDigits(partition) || !isDigits(broker))
	})
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// allows reports whether one value of k's type is among k.allowed.
func (k *key) allows(value string) bool {
	if k.allowed == "" {
		return true
	}
	for choice := range strings.SplitSeq(k.allowed, "|") {
		low, high, isRange := strings.Cut(choice, "..")
		if !isRange && value == choice {
			return true
		}
		// Every bound in the table is small enough to be exact as a float.
		if isRange && toFloat(value) >= toFloat(low) && (high == "" || toFloat(value) <= toFloat(high)) {
			return true
		}
	}
	return false
}

// want says in words which values k allows.
func (k *key) want() string {
	choices := strings.Split(k.allowed, "|")
	switch k.typ {
	case boolT:
		return "true or false"
	case int16T, int32T, int64T, floatT:
		for i, choice := range choices {
			choices[i] = k.wantNumber(choice)
		}
		return strings.Join(choices, " or ")
	case listT:
		if k.allowed == "" {
			return "a comma-separated list with no empty member"
		}
		return "a comma-separated list of " + strings.Join(choices, ", ")
	default:
		return "one of " + strings.Join(choices, ", ")
	}
}

func (k *key) wantNumber(choice string) string {
	low, high, isRange := strings.Cut(choice, "..")
	switch {
	case choice == "" && k.typ == floatT:
		return "a number"
	case choice == "":
		return fmt.Sprintf("a whole number that fits in %d bits", k.bits())
	case !isRange:
		return choice
	case k.typ == floatT:
		return "a number from " + low + " to " + high
	case high == "":
		high = strconv.FormatInt(math.MaxInt64>>(64-k.bits()), 10)
	}
	return "a whole number from " + low + " to " + high
}

func (k *key) bits() int {
	switch k.typ {
	case int16T:
		return 16
	case int32T:
		return 32
	default:
		return 64
	}
}

// formatFloat prints f as Java does, since tools compare described values as text.
func formatFloat(f float64) string {
	digits, exponent := strconv.FormatFloat(f, 'f', -1, 64), ""
	if size := math.Abs(f); size != 0 && (size < 1e-3 || size >= 1e7) {
		digits, exponent, _ = strings.Cut(strconv.FormatFloat(f, 'E', -1, 64), "E")
		exponent = "E" + strconv.FormatInt(toInt(exponent), 10)
	}
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	return digits + exponent
}

// quote returns a user's text for a message. It stops at an "=", because a
// stray backslash joins the next line to a value, and that line may set a secret.
func quote(text string) string {
	const maxQuoted = 120
	shown, _, cut := strings.Cut(text, "=")
	if cut || len(shown) > maxQuoted {
		return fmt.Sprintf("%.*q...", maxQuoted, shown)
	}
	return strconv.Quote(shown)
}

// splitList returns the trimmed members of a comma-separated list.
func splitList(list string) []string {
	if strings.TrimSpace(list) == "" {
		return nil
	}
	members := strings.Split(list, ",")
	for i, member := range members {
		members[i] = strings.TrimSpace(member)
	}
	return members
}

// The conversions below are for values that have been checked.

func toInt(value string) int64 {
	n, _ := strconv.ParseInt(value, 10, 64)
	return n
}

func toFloat(value string) float64 {
	f, _ := strconv.ParseFloat(value, 64)
	return f
}

// toDuration converts milliseconds, of which an int64 holds more than a Duration does.
func toDuration(value string) time.Duration {
	const longest = math.MaxInt64 / int64(time.Millisecond)
	ms := toInt(value)
	if ms > longest {
		return math.MaxInt64
	}
	return time.Duration(max(ms, -longest)) * time.Millisecond
}

// secondsToDuration is toDuration for a number of seconds that is not negative.
func secondsToDuration(value string) time.Duration {
	return time.Duration(min(toInt(value), math.MaxInt64/int64(time.Second))) * time.Second
}
