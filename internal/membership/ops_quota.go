package membership

import (
	"context"

	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/quota"
)

var quotaOps = []handler{chargeMutationsOp}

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
