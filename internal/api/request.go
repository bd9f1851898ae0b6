package api

import (
	"context"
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

	receipt
	correlationID int32
	via           listenerKinds // the one that Listener is of
	authorizer    auth.Authorizer
	auditLog      *auditLog

	size  int             // of the frame
	done  <-chan struct{} // the Context's, for work that checks it but does not wait
	meter *quota.Meter    // nil if no quota is set
	watch *stopwatch      // nil unless the request's time is charged
	mute  *mute           // the connection's
	turn  turns           // nil unless it has one of them
}

// Authorize is Require with the API's rule in the table, for the resource of the
// given name (auth.ClusterName for the cluster).
func (r *Request) Authorize(name string) error {
	return r.Require(r.api.rule.operation, r.api.rule.kind.Named(name))
}

// Require returns nil if the caller may do op to resource. If not, it tells the
// audit log, and returns the error that tells the client.
func (r *Request) Require(op auth.Operation, resource auth.Resource) error {
	if r.Allowed(op, resource) {
		return nil
	}
	r.auditLog.denied(r, op, resource)
	return resource.Kind.Denied()
}

// Allowed is for questions to which "no" refuses nothing, and so is not audited:
// what a listing shows, or whether a wider right spares the check of a narrower.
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
		host = "/" + auth.JavaAddress(r.Caller.Host)
	}
	// The id may have been cut in the middle of a character.
	return kind.Client{ID: strings.ToValidUTF8(r.ClientID, ""), Host: host}
}

func (r *Request) throttleMillis() int32 { return int32(r.Throttle.Milliseconds()) }
