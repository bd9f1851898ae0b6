//go:build interop

package interop

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// Delimiters that none of the samples holds.
const (
	kcatKeyEnd    = "<key>"
	kcatRecordEnd = "<end>"
)

func kcat(t *testing.T, p partition, args ...string) *exec.Cmd {
	return exec.CommandContext(bounded(t), "kcat", append(args, "-b", shared.seed(), "-t", p.topic, "-p", fmt.Sprint(p.index))...)
}

// kcatProduce takes two runs for each partition, because one run gives all its
// records the same headers, and sends all empty fields as null or none of them.
func kcatProduce(t *testing.T, want []partition) {
	var withNulls, withoutNulls []record
	for _, r := range want[0].records {
		if r.key == nil || r.value == nil {
			withNulls = append(withNulls, record{key: r.key, value: r.value})
		} else {
			withoutNulls = append(withoutNulls, record{key: r.key, value: r.value, headers: sampleHeaders()})
		}
	}
	var headerFlags []string
	for _, h := range sampleHeaders() {
		if h.Value == nil {
			headerFlags = append(headerFlags, "-H", h.Key)
		} else {
			headerFlags = append(headerFlags, "-H", h.Key+"="+string(h.Value))
		}
	}

	for i := range want {
		want[i].records = slices.Concat(withNulls, withoutNulls)
		p, c := want[i], codecs[i]
		began := time.Now()
		kcatWrite(t, p, c, withNulls, "-Z")
		kcatWrite(t, p, c, withoutNulls, headerFlags...)
		adoptTimestamps(t, p, began)
	}
}

func kcatWrite(t *testing.T, p partition, c codec, records []record, flags ...string) {
	t.Helper()
	var input bytes.Buffer
	for _, r := range records {
		fmt.Fprintf(&input, "%s%s%s%s", r.key, kcatKeyEnd, r.value, kcatRecordEnd)
	}
	cmd := kcat(t, p, append(flags, "-P", "-K", kcatKeyEnd, "-D", kcatRecordEnd, "-X", "compression.codec="+c.name)...)
	cmd.Stdin = &input
	output(t, cmd)
}

// adoptTimestamps takes the stored timestamps as the expected ones, since kcat
// cannot be told which to send. They must be of the time that it ran.
func adoptTimestamps(t *testing.T, p partition, began time.Time) {
	t.Helper()
	stored := franzFetch(t, readUncommitted, p)
	if len(stored) != len(p.records) {
		t.Fatalf("%v has %d records, want %d", p, len(stored), len(p.records))
	}
	for i, r := range stored {
		if r.Timestamp.UnixMilli() < began.UnixMilli() || r.Timestamp.After(time.Now()) {
			t.Errorf("%v: offset %d is stamped %v, but kcat started at %v", p, i, r.Timestamp, began)
		}
		p.records[i].timestamp = r.Timestamp.UnixMilli()
	}
}

func kcatRead(t *testing.T, level isolation, want []partition) {
	for _, p := range want {
		var expected strings.Builder
		for offset, r := range p.all() {
			fmt.Fprintf(&expected, "%v %d %s\n", p, offset, kcatText(r))
		}
		requireSame(t, kcatPrint(t, level, p, `%t-%p %o %T %K:%k %S:%s %h\n`), expected.String())
	}
}

// kcatPrint formats each record up to the end, which read_committed puts at the last stable offset.
func kcatPrint(t *testing.T, level isolation, p partition, format string) string {
	t.Helper()
	// kcat learns of the end from an empty fetch, so that should not wait long.
	return output(t, kcat(t, p, "-C", "-e", "-o", "beginning", "-f", format,
		"-X", "isolation.level="+string(level), "-X", "check.crcs=true", "-X", "fetch.wait.max.ms=10"))
}

// kcatMember needs -E, or it exits when the only broker is down.
func kcatMember(ctx context.Context, topic, group, _ string) *exec.Cmd {
	return exec.CommandContext(ctx, "kcat", "-b", shared.seed(), "-G", group, "-E", "-u", "-f", `%p %o %s\n`,
		"-X", "auto.offset.reset=earliest", "-X", fmt.Sprint("session.timeout.ms=", sessionTimeout.Milliseconds()), topic)
}

// kcatText is how kcat prints a record.
func kcatText(r record) string {
	var headers []string
	for _, h := range r.headers {
		if h.Value == nil {
			h.Value = []byte("NULL")
		}
		headers = append(headers, h.Key+"="+string(h.Value))
	}
	return fmt.Sprintf("%d %d:%s %d:%s %s", r.timestamp, size(r.key), r.key, size(r.value), r.value, strings.Join(headers, ","))
}

// kcatVisit writes all its records at once.
func kcatVisit(t *testing.T, l login) ([]string, error) {
	var input strings.Builder
	for i := range l.records {
		fmt.Fprintln(&input, i)
	}
	if _, err := kcatAs(t, l, input.String(), "-P", "-t", l.topic); err != nil {
		return nil, err
	}
	out, err := kcatAs(t, l, "", "-G", l.topic, "-c", fmt.Sprint(l.records), "-X", "auto.offset.reset=earliest", l.topic)
	return strings.Fields(out), err
}

// kcatAs runs kcat with a login. An error has what it printed.
func kcatAs(t *testing.T, l login, input string, args ...string) (string, error) {
	settings := []string{"security.protocol=SSL", "ssl.certificate.location=" + l.identity, "ssl.key.location=" + l.identity}
	if l.mechanism != "" {
		settings = []string{"security.protocol=SASL_SSL", "sasl.mechanism=" + l.mechanism, "sasl.username=" + l.user, "sasl.password=" + l.password}
	}
	cmd := exec.CommandContext(bounded(t), "kcat", "-b", l.server, "-X", "ssl.ca.location="+l.authority)
	for _, setting := range settings {
		cmd.Args = append(cmd.Args, "-X", setting)
	}
	var stderr bytes.Buffer
	cmd.Args, cmd.Stdin, cmd.Stderr = append(cmd.Args, args...), strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %.4000s", err, &stderr)
	}
	return string(out), nil
}
