package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
)

// Entity says whom a quota is for. Its keys are "user", "client-id" and "ip", and a
// null name stands for each that has no quota of its own.
type Entity map[string]*string

func (e Entity) String() string {
	var parts []string
	for _, kind := range slices.Backward(slices.Sorted(maps.Keys(e))) {
		if e[kind] == nil {
			parts = append(parts, kind+"=<default>")
		} else {
			parts = append(parts, kind+"="+*e[kind])
		}
	}
	return strings.Join(parts, ",")
}

// Has reports whether e has all the parts of other.
func (e Entity) Has(other Entity) bool {
	for kind, name := range other {
		if own, ok := e[kind]; !ok || (own == nil) != (name == nil) || text(own) != text(name) {
			return false
		}
	}
	return true
}

// Quota is the limits of one entity, by Kafka's names.
type Quota struct {
	Entity Entity             `json:"entity"`
	Limits map[string]float64 `json:"limits"`
}

// Quotas returns all, in the order of their entities' names.
func (c *Client) Quotas(ctx context.Context) ([]Quota, error) {
	described, err := c.kadm.DescribeClientQuotas(ctx, false, nil)
	quotas := []Quota{}
	for _, d := range described {
		q := Quota{Entity{}, map[string]float64{}}
		for _, part := range d.Entity {
			q.Entity[part.Type] = part.Name
		}
		for _, limit := range d.Values {
			q.Limits[limit.Key] = limit.Value
		}
		quotas = append(quotas, q)
	}
	slices.SortFunc(quotas, func(a, b Quota) int { return cmp.Compare(a.Entity.String(), b.Entity.String()) })
	return quotas, err
}

// AlterQuota sets the limits that q has, or removes them.
func (c *Client) AlterQuota(ctx context.Context, q Quota, remove bool) error {
	var entry kadm.AlterClientQuotaEntry
	for kind, name := range q.Entity {
		entry.Entity = append(entry.Entity, kadm.ClientQuotaEntityComponent{Type: kind, Name: name})
	}
	for key, value := range q.Limits {
		entry.Ops = append(entry.Ops, kadm.AlterClientQuotaOp{Key: key, Value: value, Remove: remove})
	}
	results, err := c.kadm.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{entry})
	for _, result := range results {
		err = cmp.Or(err, refused(result.Err, result.ErrMessage))
	}
	return about(err, "the quota of %v", q.Entity)
}
