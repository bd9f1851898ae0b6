// Package reject carries the errors that a client is told about, and is the
// one place where an error becomes a Kafka error code. It holds no state.
package reject

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Error is a Kafka error with a message about the case at hand. A bare
// *kerr.Error serves where there is nothing to add, and does not allocate.
type Error struct {
	code    *kerr.Error
	message string
}

// With returns an error that reaches the client as code, with the formatted
// message wherever the response has room for one.
func With(code *kerr.Error, format string, args ...any) error {
	return &Error{code: code, message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.message }

// Unwrap lets errors.Is match the Kafka error.
func (e *Error) Unwrap() error { return e.code }

// Code returns the Kafka error code for err, which is 0 for nil.
func Code(err error) int16 {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return code.Code
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return kerr.RequestTimedOut.Code
	}
	return kerr.UnknownServerError.Code
}

// maxMessage bounds a message, which may quote a client's input and has to fit
// the protocol's 16-bit string length.
const maxMessage = 2048

// Message returns the text for a response's error message field. It is nil
// unless err came from With, so nothing internal leaks to a client.
func Message(err error) *string {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return nil
	}
	if len(e.message) > maxMessage {
		return new(fmt.Sprintf("%.*s...", maxMessage, e.message))
	}
	return &e.message
}
