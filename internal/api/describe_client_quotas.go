package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/quota"
	"github.com/odradek-mq/odradek/internal/reject"
)

// anyName stands in a quotaFilter for a part that has to be there. No quota.Name is spelled so.
const anyName quota.Name = "?"

// quotaFilter picks entities. A strict one leaves out those with a part that it lacks.
type quotaFilter struct {
	quota.Entity
	strict bool
}

func (s *Service) describeClientQuotas(r *Request, req *kmsg.DescribeClientQuotasRequest) *kmsg.DescribeClientQuotasResponse {
	filter, err := quotaFilter{strict: req.Strict}, r.Authorize(auth.ClusterName)
	for _, component := range req.Components {
		if err == nil {
			err = filter.add(component)
		}
	}
	if err == nil && filter.IP != quota.Absent && filter.Entity != (quota.Entity{IP: filter.IP}) {
		err = reject.With(kerr.InvalidRequest, "an ip does not go with a user or a client-id")
	}
	if err != nil {
		return &kmsg.DescribeClientQuotasResponse{ErrorCode: reject.Code(err), ErrorMessage: reject.Message(err)}
	}
	// Kafka's message is empty here, and neither it nor the list is null.
	resp := &kmsg.DescribeClientQuotasResponse{ErrorMessage: new(""), Entries: []kmsg.DescribeClientQuotasResponseEntry{}}
	for record := range s.Member.Image().Quotas().All() {
		if filter.matches(record.Entity) {
			resp.Entries = append(resp.Entries, describeQuotas(record))
		}
	}
	return resp
}

func (f *quotaFilter) add(c kmsg.DescribeClientQuotasRequestComponent) error {
	part := f.Part(c.EntityType)
	switch {
	case c.EntityType == "":
		return reject.With(kerr.InvalidRequest, "a component has no type of entity")
	case part == nil:
		return reject.With(kerr.UnsupportedVersion, "%.100q is not a type of entity: want one of %v", c.EntityType, quota.Types())
	case *part != quota.Absent:
		return reject.With(kerr.InvalidRequest, "the filter has %s more than once", c.EntityType)
	case c.MatchType < kmsg.QuotasMatchTypeExact || c.MatchType > kmsg.QuotasMatchTypeAny:
		return reject.With(kerr.InvalidRequest, "match type %d is unknown", c.MatchType)
	case (c.MatchType == kmsg.QuotasMatchTypeExact) != (c.Match != nil):
		return reject.With(kerr.InvalidRequest, "an exact match needs a name, and any other must have none")
	case c.MatchType == kmsg.QuotasMatchTypeAny:
		*part = anyName
	default:
		*part = quotaName(c.Match)
	}
	return nil
}

func (f *quotaFilter) matches(e quota.Entity) bool {
	fits := func(want, have quota.Name) bool {
		return want == have || want == quota.Absent && !f.strict || want == anyName && have != quota.Absent
	}
	return fits(f.User, e.User) && fits(f.ClientID, e.ClientID) && fits(f.IP, e.IP)
}

func describeQuotas(record metadata.QuotaRecord) (entry kmsg.DescribeClientQuotasResponseEntry) {
	for _, entityType := range quota.Types() {
		name := *record.Entity.Part(entityType)
		if text, ok := name.Text(); ok {
			entry.Entity = append(entry.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: entityType, Name: &text})
		} else if name == quota.Default {
			entry.Entity = append(entry.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: entityType})
		}
	}
	for kind, rate := range record.Limits {
		if rate > 0 {
			entry.Values = append(entry.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: quota.Kind(kind).String(), Value: rate})
		}
	}
	return entry
}
