package api

import "github.com/odradek-mq/odradek/internal/reject"

// audit records an administrative change that the caller was allowed to ask for, once
// its outcome is known: err is nil if it was made. resource is what it is about, as in
// "Topic:orders" or "User:alice". details are slog's pairs, and must hold no secret.
// A request that only validates changes nothing, and is not recorded.
func (s *Service) audit(r *Request, resource string, err error, details ...any) {
	if s.Authorizer == nil {
		return
	}
	s.Logger.With("principal", r.Caller.Principal, "resource", resource, "error", reject.Code(err)).Info("audit", details...)
}
