package queue

import (
	"context"
	"slices"
)

// headersKey leads to a *[]Header, which unlike a slice takes no allocation to store.
type headersKey struct{}

// WithHeaders returns a context that has some headers besides those of ctx. A producer
// adds those that [Config.Forward] names to each record that is produced with it.
func WithHeaders(ctx context.Context, headers ...Header) context.Context {
	return context.WithValue(ctx, headersKey{}, new(slices.Concat(headersOf(ctx), headers)))
}

// HeaderFrom returns the last value of a header in a context. That of a [Handler] has the
// headers of its record.
func HeaderFrom(ctx context.Context, key string) (value []byte, ok bool) {
	return lastHeader(headersOf(ctx), key)
}

func headersOf(ctx context.Context) []Header {
	if headers, ok := ctx.Value(headersKey{}).(*[]Header); ok {
		return *headers
	}
	return nil
}

func lastHeader(headers []Header, key string) ([]byte, bool) {
	for _, h := range slices.Backward(headers) {
		if h.Key == key {
			return h.Value, true
		}
	}
	return nil, false
}

// carrier shows headers to an OpenTelemetry propagator.
type carrier []Header

func (c *carrier) Get(key string) string {
	value, _ := lastHeader(*c, key)
	return string(value)
}

// Set replaces any header with the key, in place.
func (c *carrier) Set(key, value string) {
	others := slices.DeleteFunc(*c, func(h Header) bool { return h.Key == key })
	*c = append(others, Header{Key: key, Value: []byte(value)}) //nolint:gocritic // others is *c, shortened
}

func (c *carrier) Keys() []string {
	keys := make([]string, len(*c))
	for i, h := range *c {
		keys[i] = h.Key
	}
	return keys
}
