package metadata

import (
	"fmt"
	"iter"
	"math"

	"github.com/odradek-mq/odradek/internal/quota"
)

// QuotaRecord replaces all of an entity's quotas. With no limits it removes them.
type QuotaRecord struct {
	Entity quota.Entity
	Limits quota.Limits
}

// Quotas is every quota that is set. The nil Quotas has none. Images share one for
// as long as no quota changes, so comparing pointers tells whether any has.
type Quotas struct {
	entities tree[string, QuotaRecord] // by quotaKey
}

// Quotas returns the quotas that are set.
func (im *Image) Quotas() *Quotas { return im.quotas }

// Empty reports whether no quota is set.
func (q *Quotas) Empty() bool { return q == nil }

// Len returns how many entities have a quota.
func (q *Quotas) Len() int {
	if q == nil {
		return 0
	}
	return q.entities.len
}

// Get returns the limits that are set for exactly this entity.
func (q *Quotas) Get(entity quota.Entity) quota.Limits {
	if q == nil {
		return quota.Limits{}
	}
	record, _ := q.entities.get(quotaKey(entity))
	return record.Limits
}

// All yields each entity that has a quota, in a fixed order.
func (q *Quotas) All() iter.Seq[QuotaRecord] {
	if q == nil {
		q = new(Quotas)
	}
	return q.entities.valuesFrom("")
}

// quotaKey gives the names' lengths, since no separator is safe from them.
func quotaKey(entity quota.Entity) string {
	var e encoder
	e.quotaEntity(entity)
	return string(e.buf)
}

func (e *encoder) quotaEntity(entity quota.Entity) {
	e.string(string(entity.IP))
	e.string(string(entity.User))
	e.string(string(entity.ClientID))
}

func (QuotaRecord) kind() kind { return quotaKind }

func (r QuotaRecord) encode(e *encoder) {
	e.quotaEntity(r.Entity)
	for _, rate := range r.Limits {
		e.int(int64(math.Float64bits(rate)))
	}
}

func (d *decoder) quotaRecord() Record {
	name := func() quota.Name { return quota.Name(d.VarintString()) }
	r := QuotaRecord{Entity: quota.Entity{IP: name(), User: name(), ClientID: name()}}
	for kind := range r.Limits {
		r.Limits[kind] = math.Float64frombits(uint64(d.Varlong()))
	}
	return r
}

func (r QuotaRecord) apply(e *edit) error {
	for kind, rate := range r.Limits {
		if rate < 0 || math.IsNaN(rate) {
			return fmt.Errorf("the %v of %v is %v", quota.Kind(kind), r.Entity, rate)
		}
	}
	var next Quotas
	if e.After.quotas != nil {
		next = *e.After.quotas
	}
	if r.Limits == (quota.Limits{}) {
		next.entities.delete(e.generation, quotaKey(r.Entity))
	} else {
		next.entities.set(e.generation, quotaKey(r.Entity), r)
	}
	if e.After.quotas = &next; next.entities.len == 0 {
		e.After.quotas = nil
	}
	return nil
}

func (q *Quotas) records(emit func(Record)) {
	for record := range q.All() {
		emit(record)
	}
}
