package reject

import "github.com/twmb/franz-go/pkg/kerr"

// Portable is an error, or none, in a form that can be sent to another node.
type Portable struct {
	Code    int16   `json:",omitempty"`
	Message *string `json:",omitempty"`
}

// Pack keeps all that a client would be told of err, which may be nil.
func Pack(err error) Portable { return Portable{Code: Code(err), Message: Message(err)} }

// Unpack is the inverse of Pack.
func (p Portable) Unpack() error {
	if p.Code == 0 || p.Message == nil {
		return kerr.ErrorForCode(p.Code)
	}
	return &Error{code: kerr.TypedErrorForCode(p.Code), message: *p.Message}
}
