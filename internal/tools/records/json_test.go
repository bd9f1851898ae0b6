package records_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/tools/records"
)

func TestAnyRecordComesBackFromItsJSON(t *testing.T) {
	data := rapid.OneOf(
		rapid.Just([]byte(nil)), rapid.Just([]byte{}), rapid.Just([]byte("null")), rapid.SliceOf(rapid.Byte()),
		rapid.Map(rapid.String(), func(s string) []byte { return []byte(s) }),
	)
	rapid.Check(t, func(t *rapid.T) {
		want := &kgo.Record{
			Key: data.Draw(t, "key"), Value: data.Draw(t, "value"), Partition: rapid.Int32Min(0).Draw(t, "partition"),
			Timestamp: time.UnixMilli(rapid.Int64Range(-1, records.MaxTimestamp).Draw(t, "time")),
		}
		for range rapid.IntRange(0, 3).Draw(t, "headers") {
			want.Headers = append(want.Headers, kgo.RecordHeader{Key: string(data.Draw(t, "name")), Value: data.Draw(t, "header")})
		}
		line, err := json.Marshal(records.ToJSON(want))
		if err != nil {
			t.Fatal(err)
		}
		got, err := records.FromJSON(line)
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(kgo.RecordAttrs{})); diff != "" {
			t.Fatalf("%s: %s", line, diff)
		}
	})
}

func TestJSONThatCouldBeMisreadIsRefused(t *testing.T) {
	for line, want := range map[string]string{
		`{"key":"k"}`:                           `write "value":null`,
		`{"value":"v","vaule":1}`:               `unknown field "vaule"`,
		`{"value":"v","value_base64":"AA=="}`:   "both value and value_base64",
		`{"value_base64":"*"}`:                  "value_base64: illegal base64",
		`{"value":"a"} {"value":"b"}`:           "one on each line",
		`{"value":"v","headers":[{"value":1}]}`: "header 1: it has no key",
		"{\"value\":\"\xff\"}":                  "not UTF-8",
		`hello`:                                 "want a record on each line",
	} {
		if _, err := records.FromJSON([]byte(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}
