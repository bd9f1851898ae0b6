package api

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/quota"
	"github.com/odradek-mq/odradek/internal/reject"
)

// alterClientQuotas answers once for each entity. One that is named twice gets an error
// although its first entry takes effect, as in Kafka.
func (s *Service) alterClientQuotas(r *Request, req *kmsg.AlterClientQuotasRequest) *kmsg.AlterClientQuotasResponse {
	resp := kmsg.NewPtrAlterClientQuotasResponse()
	if err := r.Authorize(auth.ClusterName); err != nil {
		for _, entry := range req.Entries {
			resp.Entries = append(resp.Entries, alteredQuotas(entry.Entity, err))
		}
		return resp
	}
	ctx, cancel := adminContext(r)
	defer cancel()
	key := func(entry kmsg.AlterClientQuotasRequestEntry) string {
		return fmt.Sprintf("%q", quotaNames(entry.Entity))
	}
	entries, mentions := firstOfEach(req.Entries, key)
	errs := make([]error, len(entries))
	var edits []quota.Edit
	for i, entry := range entries {
		var edit quota.Edit
		if edit, errs[i] = s.quotaEdit(ctx, entry); errs[i] == nil {
			edits = append(edits, edit)
		}
	}

	outcomes, ofAll := s.Member.AlterQuotas(ctx, edits, req.ValidateOnly)
	next := 0
	for i, entry := range entries {
		err := errs[i]
		if err == nil {
			if err = outcomeAt(outcomes, next, ofAll); !req.ValidateOnly {
				s.auditQuotas(r, edits[next], err)
			}
			next++
		}
		if mentions[key(entry)] > 1 {
			err = reject.With(kerr.InvalidRequest, "the request names this entity more than once, and only the first entry counts")
		}
		resp.Entries = append(resp.Entries, alteredQuotas(entry.Entity, err))
	}
	return resp
}

// quotaNames returns an entity's names by type. Of two with the same type the last counts.
func quotaNames(parts []kmsg.AlterClientQuotasRequestEntryEntity) map[string]quota.Name {
	names := make(map[string]quota.Name)
	for _, part := range parts {
		names[part.Type] = quotaName(part.Name)
	}
	return names
}

func quotaName(text *string) quota.Name {
	if text == nil {
		return quota.Default
	}
	return quota.Named(forwardable(*text))
}

func (s *Service) quotaEdit(ctx context.Context, entry kmsg.AlterClientQuotasRequestEntry) (edit quota.Edit, err error) {
	names := quotaNames(entry.Entity)
	for _, entityType := range slices.Sorted(maps.Keys(names)) {
		part := edit.Entity.Part(entityType)
		if part == nil {
			return edit, reject.With(kerr.InvalidRequest, "%.100q is not a type of entity: want one of %v", entityType, quota.Types())
		}
		*part = names[entityType]
	}
	if err := edit.Entity.Check(); err != nil {
		return edit, err
	}
	ops, _ := firstOfEach(entry.Ops, func(op kmsg.AlterClientQuotasRequestEntryOp) string { return op.Key })
	if len(ops) < len(entry.Ops) {
		return edit, reject.With(kerr.InvalidRequest, "the entry names a quota more than once")
	}
	var sets bool
	for _, op := range ops {
		if sets = sets || !op.Remove; op.Remove {
			edit.Remove(op.Key)
		} else if err := edit.Set(op.Key, op.Value); err != nil {
			return edit, err
		}
	}
	// The quota of a host that has lost its name can still be removed.
	if host, ok := edit.Entity.IP.Text(); ok && (sets || s.Member.Image().Quotas().Get(edit.Entity) == quota.Limits{}) {
		if _, err := s.Resolve(ctx, host); err != nil {
			return edit, reject.With(kerr.InvalidRequest, "%.100q is neither an address nor the name of a host", host)
		}
	}
	return edit, nil
}

func alteredQuotas(entity []kmsg.AlterClientQuotasRequestEntryEntity, err error) kmsg.AlterClientQuotasResponseEntry {
	entry := kmsg.AlterClientQuotasResponseEntry{ErrorCode: reject.Code(err), ErrorMessage: reject.Message(err)}
	for _, part := range entity {
		entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: part.Type, Name: part.Name})
	}
	return entry
}

// auditQuotas writes a rate of 0 for a quota that is removed.
func (s *Service) auditQuotas(r *Request, edit quota.Edit, err error) {
	var details []any
	for kind, named := range edit.Named {
		if named {
			details = append(details, quota.Kind(kind).String(), edit.Limits[kind])
		}
	}
	s.audit(r, "Quota:"+edit.Entity.String(), err, details...)
}
