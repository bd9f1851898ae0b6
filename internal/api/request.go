package api

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/quota"
)

// Request is what a handler knows besides the message itself. It is valid only
// until the handler returns, and so are the message's byte slices.
type Request struct {
	// Context is done when the connection closes or the node stops.
	Context  context.Context
	Version  int16
	ClientID string // cut to maxClientID
	Caller   auth.Caller
	Listener string // its name
	// Throttle is how long the client is told to hold back, in the reply.
	Throttle time.Duration

	correlationID int32
	via           listenerKinds // the one that Listener is of
	rule          rule
	authorizer    auth.Authorizer

	size  int             // of the frame
	done  <-chan struct{} // the Context's, for work that checks it but does not wait
	meter *quota.Meter    // nil if no quota is set
	watch *stopwatch      // nil unless the request's time is charged
	mute  *mute           // the connection's
}

// Authorize applies the API's rule in the table to the resource of the given
// name (auth.ClusterName for the cluster). It returns nil, or the error that
// tells the client of the refusal.
func (r *Request) Authorize(name string) error {
	if r.Allowed(r.rule.operation, r.rule.kind.Named(name)) {
		return nil
	}
	return r.rule.kind.Denied()
}

// Allowed answers the questions that an API has besides its rule, such as
// whether the caller may learn that a topic exists.
func (r *Request) Allowed(op auth.Operation, resource auth.Resource) bool {
	return r.authorizer.Allows(r.Caller, op, resource)
}

// AuthorizedOperations returns the bit field of all that the caller may do to
// resource.
func (r *Request) AuthorizedOperations(resource auth.Resource) int32 {
	return r.authorizer.Operations(r.Caller, resource)
}

// client describes the caller to a group. The host is written as Java writes it,
// since tools show it and operators search for it.
func (r *Request) client() kind.Client {
	var host string
	if r.Caller.Host.IsValid() {
		host = "/" + javaAddress(r.Caller.Host)
	}
	// The id may have been cut in the middle of a character.
	return kind.Client{ID: strings.ToValidUTF8(r.ClientID, ""), Host: host}
}

// javaAddress leaves no run of zeros out of an IPv6 address.
func javaAddress(ip netip.Addr) string {
	if ip.Is4() {
		return ip.String()
	}
	var groups []string
	for pair := range slices.Chunk(ip.AsSlice(), 2) {
		groups = append(groups, fmt.Sprintf("%x", binary.BigEndian.Uint16(pair)))
	}
	return strings.Join(groups, ":")
}

func (r *Request) throttleMillis() int32 { return int32(r.Throttle.Milliseconds()) }
