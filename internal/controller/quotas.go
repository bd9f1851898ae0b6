package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/quota"
	"github.com/odradek-mq/odradek/internal/reject"
)

// maxQuotaEntities bounds what every node holds in memory, and one DescribeClientQuotas returns.
const maxQuotaEntities = 100_000

// AlterQuotas applies edits to distinct entities, and returns an error or nil for each.
func AlterQuotas(image *metadata.Image, edits []quota.Edit) (records []metadata.Record, errs []error) {
	errs = make([]error, len(edits))
	entities := image.Quotas().Len()
	for i, edit := range edits {
		before := image.Quotas().Get(edit.Entity)
		after := edit.Apply(before)
		if after == before {
			continue
		}
		if before == (quota.Limits{}) {
			if entities++; entities > maxQuotaEntities {
				errs[i] = reject.With(kerr.PolicyViolation, "a cluster may have quotas for %d entities: remove some, or set a default", maxQuotaEntities)
				continue
			}
		}
		records = append(records, metadata.QuotaRecord{Entity: edit.Entity, Limits: after})
	}
	return records, errs
}
