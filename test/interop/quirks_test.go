//go:build interop

package interop

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// kafkaPythonWrites fills in what kafka-python refuses: a record with neither
// key nor value, and a header without a value.
func kafkaPythonWrites(r record) record {
	if r.key == nil && r.value == nil {
		r.value = []byte{}
	}
	return withoutNullHeaders(r)
}

func kafkaJSWrites(r record) record { return headersByKey(withoutNullHeaders(r)) }

func withoutNullHeaders(r record) record {
	r.headers = slices.DeleteFunc(slices.Clone(r.headers), func(h kgo.RecordHeader) bool { return h.Value == nil })
	return r
}

// headersByKey is for KafkaJS, which keeps headers in a map of lists.
func headersByKey(r record) record {
	first := func(h kgo.RecordHeader) int {
		return slices.IndexFunc(r.headers, func(other kgo.RecordHeader) bool { return other.Key == h.Key })
	}
	r.headers = slices.SortedStableFunc(slices.Values(r.headers), func(a, b kgo.RecordHeader) int { return first(a) - first(b) })
	return r
}

// emptyAsNull is for kafka-go, whose reader cannot tell the two apart.
func emptyAsNull(r record) record {
	null := func(b []byte) []byte { return append([]byte(nil), b...) }
	r.key, r.value, r.headers = null(r.key), null(r.value), slices.Clone(r.headers)
	for i, h := range r.headers {
		r.headers[i].Value = null(h.Value)
	}
	return r
}
