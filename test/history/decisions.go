package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// decideEvery is how many of the producers' intervals pass between decisions.
	decideEvery = 5
	byClientID  = "client-id"
)

// decider is the part of a workload that keeps adding to the metadata. Each decision is a
// quota for a client that does not exist, so that no later one covers up its loss.
type decider struct {
	*Workload
	through asker
	// Under the Workload's lock.
	asked, confirmed int
	setback          error
}

func openDecider(w *Workload) (part, error) {
	client, err := w.newClient()
	if err != nil {
		return nil, err
	}
	d := &decider{Workload: w, through: asker{client}}
	w.history.Decisions.Known = map[int32][]string{}
	w.senders.start(func(ctx context.Context) {
		for pause(ctx, decideEvery*w.opts.Interval) {
			d.decide(ctx)
		}
	})
	return d, nil
}

func (d *decider) watch() (stuck func() []string) {
	since := d.asked
	return func() []string {
		if d.confirmed > since {
			return nil
		}
		return []string{fmt.Sprintf("the controller (last error: %v)", d.setback)}
	}
}

func (d *decider) decide(ctx context.Context) {
	var n int
	d.record(func(*History) { d.asked++; n = d.asked })
	name := fmt.Sprint("nobody-", n)
	answers, err := kadm.NewClient(d.through.Client).AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: byClientID, Name: &name}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 1}},
	}})
	if err == nil {
		err = answers[0].Err
	}
	d.record(func(h *History) {
		if d.setback = err; err == nil {
			d.confirmed, h.Decisions.Confirmed = n, append(h.Decisions.Confirmed, name)
		}
	})
}

// audit asks each live broker what it knows. One may be a moment behind the controller.
func (d *decider) audit(ctx context.Context) error {
	return persist(ctx, func(ctx context.Context) error {
		cluster, err := d.through.describe(ctx, d.opts.Topic)
		if err != nil {
			return err
		}
		for _, broker := range cluster.Brokers {
			err = errors.Join(err, d.readDecisions(ctx, broker.NodeID))
		}
		d.record(func(h *History) { err = cmp.Or(err, decisionsKept(h.Decisions)) })
		return err
	})
}

func (d *decider) readDecisions(ctx context.Context, node int32) error {
	resp, err := kmsg.NewPtrDescribeClientQuotasRequest().RequestWith(ctx, d.through.source(node))
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("list the quotas on node %d: %w", node, err)
	}
	var known []string
	for _, entry := range resp.Entries {
		if e := entry.Entity[0]; e.Type == byClientID && e.Name != nil {
			known = append(known, *e.Name)
		}
	}
	slices.Sort(known)
	d.record(func(h *History) { h.Decisions.Known[node] = known })
	return nil
}
