package metadata

import (
	"fmt"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/auth/acl"
)

// ACLRecord adds an ACL or removes it. An ACL has no id: it is what it says.
type ACLRecord struct {
	ACL     acl.ACL
	Removed bool
}

type aclTable struct {
	set acl.Set
}

// ACLs returns the cluster's ACLs.
func (im *Image) ACLs() *acl.Set { return &im.acls.set }

func (ACLRecord) kind() kind { return aclKind }

func (r ACLRecord) encode(e *encoder) {
	e.int(int64(r.ACL.Kind))
	e.int(int64(r.ACL.Pattern))
	e.string(r.ACL.Name)
	e.string(string(r.ACL.Principal))
	e.string(r.ACL.Host)
	e.int(int64(r.ACL.Operation))
	e.int(int64(r.ACL.Permission))
	e.bool(r.Removed)
}

func (d *decoder) aclRecord() Record {
	return ACLRecord{
		ACL: acl.ACL{
			Kind:       auth.Kind(d.Varint()),
			Pattern:    acl.Pattern(d.Varint()),
			Name:       d.VarintString(),
			Principal:  auth.Principal(d.VarintString()),
			Host:       d.VarintString(),
			Operation:  auth.Operation(d.Varint()),
			Permission: acl.Permission(d.Varint()),
		},
		Removed: d.Bool(),
	}
}

// apply fails for an ACL that this build cannot enforce, which may be a denial.
func (r ACLRecord) apply(e *edit) error {
	if err := r.ACL.Check(); err != nil {
		return fmt.Errorf("a metadata record has an ACL that is not valid: %w", err)
	}
	if set := &e.After.acls.set; r.Removed {
		*set = set.Without(r.ACL)
	} else {
		*set = set.With(r.ACL)
	}
	return nil
}

func (t *aclTable) records(emit func(Record)) {
	for a := range t.set.All() {
		emit(ACLRecord{ACL: a})
	}
}
