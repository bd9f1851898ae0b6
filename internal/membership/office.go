package membership

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/quorum"
	"github.com/odradek-mq/odradek/internal/quota"
)

// office is the controller, for one term. It decides on the committed image plus
// its own proposals, and those leave no trace if the term ends first.
type office struct {
	member *Member
	term   uint64
	node   ids.NodeID

	image    *metadata.Image
	settings *config.Live

	// applied <= proposed are indexes of the log. Nobody else adds to it in this
	// term, so the office can count its entries.
	applied, proposed uint64
	reconfiguredAt    uint64 // the last entry that changed the members
	batchBytes        int    // proposed since the last Flush

	waiting        []*request // oldest first
	sinceRebalance time.Duration
	mutations      *quota.MutationLedger // made on first use
}

// request is a decision on its way through the loop.
type request struct {
	decide func(*office) ([]metadata.Record, any, error)
	done   chan struct{}

	// These are the loop's until done is closed.
	result  any
	refusal error
	index   uint64 // that has to be applied for the reply to hold
	ticket  uint64 // that has to be confirmed, if it wrote nothing
	holds   bool   // or else its outcome is unknown, and it is to be repeated
}

func (r *request) finish(holds bool) {
	r.holds = holds
	close(r.done)
}

// errNotYet is a decision's way to have its request repeated in a moment.
var errNotYet = errors.New("the controller cannot decide this yet")

func takeOffice(m *Member, status quorum.Status) (*office, error) {
	o := &office{member: m, term: status.Term, image: m.quorum.Image(), applied: status.Applied, proposed: status.Applied}
	o.node = o.image.MemberByRaftID(m.quorum.ID()).Node
	o.settings = controller.Settings(o.image, m.opts.Settings.WithNodeID(o.node))
	if o.image.NumMembers() > 1 {
		m.opts.Logger.Info("this node is now the controller", "term", o.term)
	}
	return o, o.propose(controller.Reconcile(o.image, o.settings))
}

// busy reports whether decisions have to wait: for the batch to be written, or for
// a change of members to be applied. An entry behind that could leave the last voter
// in need of a vote from the one that was removed, whose log is longer.
func (o *office) busy() bool { return o.batchBytes >= maxBatchBytes || o.applied < o.reconfiguredAt }

func (o *office) decide(r *request) error {
	var records []metadata.Record
	records, r.result, r.refusal = r.decide(o)
	switch {
	case errors.Is(r.refusal, errNotYet):
		r.finish(false)
		return nil
	case r.refusal != nil || len(records) == 0:
		records, r.ticket = nil, o.member.quorum.Confirm()
	}
	err := o.propose(records)
	r.index = o.proposed
	o.waiting = append(o.waiting, r)
	return err
}

// propose makes one entry of a decision's records, if it has any.
func (o *office) propose(records []metadata.Record) error {
	if len(records) == 0 {
		return nil
	}
	// Trying the records first keeps a faulty decision out of the log, where
	// it would stop every node.
	change, err := o.image.Apply(records...)
	if err != nil {
		panic(fmt.Sprintf("membership: a decision does not fit the image it was made on: %v", err))
	}
	size, err := o.member.quorum.Propose(records)
	if err != nil {
		return err
	}
	narrate(o.member.opts.Logger, o.image, records)
	o.image, o.proposed, o.batchBytes = change.After, o.proposed+1, o.batchBytes+size
	if change.BrokerConfigs {
		o.settings = controller.Settings(o.image, o.settings.Broker)
	}
	if quorum.ChangesMembers(records) {
		o.reconfiguredAt = o.proposed
	}
	return nil
}

// answer follows a Flush, and finishes the requests whose replies now hold.
func (o *office) answer(status quorum.Status) {
	if status.Term != o.term {
		return // other entries may have taken the places of ours
	}
	o.applied, o.batchBytes = status.Applied, 0
	o.waiting = slices.DeleteFunc(o.waiting, func(r *request) bool {
		holds := r.index <= status.Applied && r.ticket <= status.Confirmed
		if holds {
			r.finish(true)
		}
		return holds
	})
}

func (o *office) leave() {
	o.member.opts.Logger.Info("this node is no longer the controller", "term", o.term)
	for _, r := range o.waiting {
		r.finish(false)
	}
}
