package membership

import (
	"context"
	"crypto/rand"

	"github.com/odradek-mq/odradek/internal/auth/acl"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/quota"
	"github.com/odradek-mq/odradek/internal/reject"
)

var createACLsOp = command("create-acls", func(o *office, acls []acl.ACL) ([]metadata.Record, error) {
	return controller.CreateACLs(o.image, acls)
})

// CreateACLs adds all of the ACLs or none. One that exists is no error.
func (m *Member) CreateACLs(ctx context.Context, acls []acl.ACL) error {
	return errorOf(createACLsOp.call(ctx, m, acls))
}

var deleteACLsOp = command("delete-acls", func(o *office, acls []acl.ACL) ([]metadata.Record, error) {
	return controller.DeleteACLs(o.image, acls)
})

// DeleteACLs removes all of the ACLs or none. It takes no filters, since a call that
// is repeated would then match nothing, and could not say what it had removed.
func (m *Member) DeleteACLs(ctx context.Context, acls []acl.ACL) error {
	return errorOf(deleteACLsOp.call(ctx, m, acls))
}

var alterScramOp = validatable("alter-scram", func(o *office, changes []controller.ScramChange) ([]metadata.Record, []reject.Portable, error) {
	records, errs := controller.AlterScram(o.image, changes, rand.Text())
	return packed(records, errs, nil)
})

// AlterScram returns an error or nil for each distinct user, or one error for all.
func (m *Member) AlterScram(ctx context.Context, changes []controller.ScramChange) ([]error, error) {
	return unpacked(callEach(ctx, m, alterScramOp, changes, false))
}

var alterQuotasOp = validatable("alter-quotas", func(o *office, edits []quota.Edit) ([]metadata.Record, []reject.Portable, error) {
	records, errs := controller.AlterQuotas(o.image, edits)
	return packed(records, errs, nil)
})

// AlterQuotas changes the quotas of distinct entities, or with validateOnly says what
// would happen. It returns an error or nil for each, or one error for all.
func (m *Member) AlterQuotas(ctx context.Context, edits []quota.Edit, validateOnly bool) ([]error, error) {
	return unpacked(callEach(ctx, m, alterQuotasOp, edits, validateOnly))
}

// A call that is repeated after its answer was lost charges twice, which only makes
// the client wait longer. A new controller starts with no debts.
var chargeMutationsOp = op[quota.Demand, quota.Grant]{"charge-mutations", func(o *office, d quota.Demand) ([]metadata.Record, quota.Grant, error) {
	if o.mutations == nil {
		o.mutations = quota.NewMutationLedger(o.settings.Quotas.ControllerWindow)
	}
	return nil, o.mutations.Charge(o.image.Quotas(), d), nil
}}

// ChargeMutations charges a client's controller_mutation_rate for changes that it asks for.
func (m *Member) ChargeMutations(ctx context.Context, d quota.Demand) (quota.Grant, error) {
	return chargeMutationsOp.call(ctx, m, d)
}
