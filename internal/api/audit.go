package api

import (
	"fmt"
	"hash/maphash"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/quietlog"
	"github.com/odradek-mq/odradek/internal/reject"
)

const (
	// auditLanes is how many sets of quotas the principals are spread over. One that
	// floods the log hides only the few that share its lane, and memory stays fixed.
	auditLanes = 32
	// These are the lines that a lane may write in a quietlog.Window. The largest
	// request fits twice, while a client that retries in vain is soon muted.
	maxChangeLines  = 2 * controller.MaxACLChanges
	maxRefusalLines = 100
)

// auditLog records denials and administrative changes.
type auditLog struct {
	seed  maphash.Seed
	lanes [auditLanes]auditLane
}

type auditLane struct {
	denied, failed, changed *slog.Logger
}

func newAuditLog(logger *slog.Logger) *auditLog {
	a := &auditLog{seed: maphash.MakeSeed()}
	for i := range a.lanes {
		a.lanes[i] = auditLane{
			denied:  quietlog.NewWithBurst(logger, maxRefusalLines),
			failed:  quietlog.NewWithBurst(logger, maxRefusalLines),
			changed: quietlog.NewWithBurst(logger, maxChangeLines),
		}
	}
	return a
}

func (a *auditLog) lane(r *Request) *auditLane {
	return &a.lanes[maphash.Comparable(a.seed, r.Caller.Principal)%auditLanes]
}

func (a *auditLog) denied(r *Request, op auth.Operation, resource auth.Resource) {
	writeAudit(a.lane(r).denied, r, "denied", resource.String(), []any{"operation", op})
}

// audit records an administrative change that the caller was allowed to ask for, once
// its outcome is known: err is nil if it was made. resource is what it is about, as in
// "Topic:orders" or "User:alice". details are slog's pairs, and must hold no secret.
// A request that only validates changes nothing, and is not recorded.
func (s *Service) audit(r *Request, resource string, err error, details ...any) {
	switch {
	case s.Authorizer == nil:
	case err == nil:
		writeAudit(s.auditLog.lane(r).changed, r, "changed", resource, details)
	default:
		// The error's message may quote a setting's value, so only its name is written.
		name := kerr.TypedErrorForCode(reject.Code(err)).Message
		writeAudit(s.auditLog.lane(r).failed, r, "failed", resource, append([]any{"error", name}, details...))
	}
}

func (s *Service) auditTopic(r *Request, topic string, err error, details ...any) {
	s.audit(r, auth.Topic.Named(topic).String(), err, details...)
}

func (s *Service) auditCluster(r *Request, err error, details ...any) {
	s.audit(r, auth.TheCluster().String(), err, details...)
}

func writeAudit(logger *slog.Logger, r *Request, outcome, resource string, details []any) {
	pairs := append([]any{
		"outcome", outcome, "principal", r.Caller.Principal, "host", r.Caller.Host, "listener", r.Listener, "client", r.ClientID,
		"api", r.api.name(), "resource", resource,
	}, details...)
	for i := 1; i < len(pairs); i += 2 {
		pairs[i] = auditValue{pairs[i]}
	}
	logger.InfoContext(r.Context, "audit", pairs...)
}

// auditValue is made into text only if its line is written.
type auditValue struct{ value any }

func (v auditValue) LogValue() slog.Value {
	return slog.StringValue(quietlog.Clip(fmt.Sprint(v.value)))
}
