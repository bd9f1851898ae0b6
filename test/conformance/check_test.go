package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// diff gives a line to each field in which two values differ.
func diff(got, want any) string {
	var r reporter
	cmp.Equal(got, want, cmp.Reporter(&r), cmp.Exporter(func(reflect.Type) bool { return true }), cmp.Comparer(func(a, b []byte) bool {
		return (a == nil) == (b == nil) && bytes.Equal(a, b)
	}))
	return strings.Join(r.lines, "")
}

type reporter struct {
	path  cmp.Path
	lines []string
}

func (r *reporter) PushStep(step cmp.PathStep) { r.path = append(r.path, step) }

func (r *reporter) PopStep() { r.path = r.path[:len(r.path)-1] }

func (r *reporter) Report(result cmp.Result) {
	if result.Equal() {
		return
	}
	var where strings.Builder
	for _, step := range r.path[1:] {
		where.WriteString(strings.TrimPrefix(step.String(), "*"))
	}
	got, want := r.path.Last().Values()
	r.lines = append(r.lines, fmt.Sprintf("\n%s is %.400s, want %.400s", where.String(), show(got), show(want)))
}

func show(v reflect.Value) string {
	switch {
	case !v.IsValid():
		return "absent"
	case (v.Kind() == reflect.Slice || v.Kind() == reflect.Pointer) && v.IsNil():
		return "null"
	case v.Type() == reflect.TypeFor[[]byte]():
		return fmt.Sprintf("%d bytes %x", v.Len(), v.Bytes())
	default:
		return fmt.Sprintf("%+v", reflect.Indirect(v))
	}
}

// equal compares two values. A nil slice, which is null on the wire, differs from an empty one.
func equal[T any](c *client, what string, got, want T) {
	c.Helper()
	if !reflect.DeepEqual(got, want) {
		c.Errorf("%s:%s", what, diff(got, want))
	}
}

// require is equal for a value that the rest of the test depends on.
func require[T any](c *client, what string, got, want T) {
	c.Helper()
	if !reflect.DeepEqual(got, want) {
		c.Fatalf("%s:%s", what, diff(got, want))
	}
}

// only returns the element of a list that must have exactly one.
func only[T any](c *client, list []T) T {
	c.Helper()
	if len(list) != 1 {
		c.Fatalf("got %d elements in %T, want 1: %+v", len(list), list, list)
	}
	return list[0]
}

// explained checks that an error comes with a message, whatever its words.
func (c *client) explained(message *string) {
	c.Helper()
	if message == nil || *message == "" {
		c.Error("the error has no message")
	}
}

// eventually waits until look returns want.
func eventually[T any](c *client, what string, want T, look func() T) {
	c.Helper()
	deadline := time.Now().Add(patience)
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for got := look(); !reflect.DeepEqual(got, want); got = look() {
		if now := <-poll.C; now.After(deadline) {
			c.Fatalf("%s after %v:%s", what, patience, diff(got, want))
		}
	}
}

// expect compares every field of a response but the words of its error messages.
// The wanted response is written for the newest version; the fields that the
// version in use lacks drop out of it.
func expect[R kmsg.Response](c *client, got, want R) {
	c.Helper()
	equal(c, "response", normalized(c, got, got.GetVersion(), false), normalized(c, want, got.GetVersion(), false))
}

// expectAnyOrder is expect for responses whose lists are in no promised order.
func expectAnyOrder[R kmsg.Response](c *client, got, want R) {
	c.Helper()
	equal(c, "response", normalized(c, got, got.GetVersion(), true), normalized(c, want, got.GetVersion(), true))
}

// normalized returns a copy of resp as a client at that version would decode it.
func normalized(c *client, resp kmsg.Response, version int16, sorted bool) kmsg.Response {
	c.Helper()
	resp.SetVersion(version)
	decoded := kmsg.ResponseForKey(resp.Key())
	decoded.SetVersion(version)
	if err := decoded.ReadFrom(resp.AppendTo(nil)); err != nil {
		c.Fatalf("decode %T v%d: %v", resp, version, err)
	}
	normalize(reflect.ValueOf(decoded).Elem(), sorted)
	return decoded
}

// normalize drops the message beside each error, and an empty one beside a success.
func normalize(v reflect.Value, sorted bool) {
	switch {
	case v.Kind() == reflect.Struct:
		if message := v.FieldByName("ErrorMessage"); message.IsValid() && !message.IsNil() {
			if code := v.FieldByName("ErrorCode"); !code.IsValid() || code.Int() != none || message.Elem().Len() == 0 {
				message.SetZero()
			}
		}
		for _, field := range v.Fields() {
			normalize(field, sorted)
		}
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		elements := make([]any, v.Len())
		for i := range elements {
			normalize(v.Index(i), sorted)
			elements[i] = v.Index(i).Interface()
		}
		if sorted {
			slices.SortFunc(elements, func(a, b any) int { return strings.Compare(sortKey(a), sortKey(b)) })
			for i, e := range elements {
				v.Index(i).Set(reflect.ValueOf(e))
			}
		}
	}
}

func sortKey(v any) string {
	key, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(key)
}

// list spares a test from spelling out kmsg's long element types twice.
func list[T any](elements ...T) []T { return elements }
