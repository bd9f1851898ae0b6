package membership

import (
	"context"

	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// handlers lists every op.
var handlers = []handler{
	joinOp, seatedOp, registerOp, shutDownOp, reportOp, catchUpOp,
	unregisterBrokerOp, unregisterControllerOp, addVoterOp, removeVoterOp, describeQuorumOp, updateFeaturesOp,
	createTopicsOp, createPartitionsOp, deleteTopicsOp, alterConfigsOp, electLeadersOp, reassignOp, producerIDsOp,
	createACLsOp, deleteACLsOp, alterScramOp, alterQuotasOp, chargeMutationsOp,
}

type nothing = struct{}

// command makes an op of a decision that has no result.
func command[Args any](name string, decide func(*office, Args) ([]metadata.Record, error)) op[Args, nothing] {
	return op[Args, nothing]{name, func(o *office, args Args) ([]metadata.Record, nothing, error) {
		records, err := decide(o, args)
		return records, nothing{}, err
	}}
}

func errorOf(_ nothing, err error) error { return err }

// list is the arguments of a request that names several things.
type list[T any] struct {
	Items        []T
	ValidateOnly bool
}

// validatable makes an op that can say what would happen, and change nothing.
func validatable[T, Result any](name string, decide func(*office, []T) ([]metadata.Record, Result, error)) op[list[T], Result] {
	return op[list[T], Result]{name, func(o *office, args list[T]) ([]metadata.Record, Result, error) {
		records, result, err := decide(o, args.Items)
		if args.ValidateOnly {
			records = nil
		}
		return records, result, err
	}}
}

// callEach spares the controller a request that has no item left.
func callEach[T, R any](ctx context.Context, m *Member, o op[list[T], []R], items []T, validateOnly bool) ([]R, error) {
	if len(items) == 0 {
		return nil, nil
	}
	return o.call(ctx, m, list[T]{items, validateOnly})
}

func convert[A, B any](from []A, f func(A) B) []B {
	to := make([]B, len(from))
	for i, a := range from {
		to[i] = f(a)
	}
	return to
}

func packed(records []metadata.Record, errs []error, err error) ([]metadata.Record, []reject.Portable, error) {
	return records, convert(errs, reject.Pack), err
}

func unpacked(errs []reject.Portable, err error) ([]error, error) {
	return convert(errs, reject.Portable.Unpack), err
}
