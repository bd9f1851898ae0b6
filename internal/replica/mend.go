package replica

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
)

// mending is one attempt at all of a partition's holes.
type mending struct {
	*Partition
	donors []ids.NodeID
	// silent has the donors that gave no answer. They are not asked again in this attempt.
	silent map[ids.NodeID]error
	// misfits are the holes that only copying the log again can mend.
	misfits []log.Hole
	// lastHole is where the last damage of any donor begins.
	lastHole ids.Offset
}

// mend verifies what readers have tripped over, and then patches each hole, gives it
// up, or arranges to copy the log again. It returns why a hole is left.
func (p *Partition) mend(ctx context.Context) error {
	if err := p.log.VerifySuspects(ctx); err != nil {
		return err
	}
	replicas := p.role.Load().replicas
	if len(replicas) == 0 || p.m.image.Load() == nil {
		return errors.New("the partition's replicas are not known")
	}
	a := mending{Partition: p, silent: make(map[ids.NodeID]error), lastHole: ids.NoOffset}
	for _, replica := range replicas {
		if replica.Node != p.m.opts.NodeID {
			a.donors = append(a.donors, replica.Node)
		}
	}
	for _, h := range p.log.Holes() {
		if err := a.mendHole(ctx, h); err != nil {
			return err
		}
	}
	return errors.Join(a.settleMisfits(), errors.Join(slices.Collect(maps.Values(a.silent))...))
}

// mendHole goes on for as long as donors make the hole smaller.
func (a *mending) mendHole(ctx context.Context, h log.Hole) error {
	for {
		switch err := a.askDonors(ctx, h); {
		case errors.Is(err, log.ErrMisfit):
			a.misfits = append(a.misfits, h)
			return nil
		case errors.Is(err, log.ErrLacking) && len(a.silent) > 0:
			return nil
		case errors.Is(err, log.ErrLacking):
			return a.giveUp(h)
		case err != nil:
			return err
		}
		holes := a.log.Holes()
		left := slices.IndexFunc(holes, func(rest log.Hole) bool { return h.From <= rest.From && rest.To <= h.To })
		if left < 0 {
			return nil
		}
		h = holes[left]
	}
}

// giveUp lets the watermark pass a hole, which must not pass for the commit of its records.
func (p *Partition) giveUp(h log.Hole) error {
	p.mu.Lock()
	if p.lead != nil && h.To > p.watermark {
		p.lostBefore.Store(max(p.lostBefore.Load(), int64(h.To)))
	}
	p.mu.Unlock()
	return p.log.GiveUp(h)
}

// askDonors patches a hole from the first donor that has anything for it. It returns
// what log.Patch does, for the best of the answers.
func (a *mending) askDonors(ctx context.Context, h log.Hole) error {
	verbatim := !a.Config().Compact && a.log.Cleaned() <= h.From
	best := log.ErrLacking
	for _, donor := range a.donors {
		if a.silent[donor] != nil {
			continue
		}
		offer, batches, err := a.plead(ctx, donor, h)
		if err != nil {
			a.silent[donor] = fmt.Errorf("asking node %d for offsets %s: %w", donor, h, err)
			continue
		}
		a.lastHole = max(a.lastHole, offer.LastHole)
		switch err := a.log.Patch(h, batches, verbatim); {
		case errors.Is(err, log.ErrMisfit) && offer.Covers:
			best = err
		case !errors.Is(err, log.ErrMisfit) && !errors.Is(err, log.ErrLacking):
			return err
		}
	}
	return best
}

// settleMisfits asks for the log to be copied again from the first misfit that no
// donor has damage behind. A cut any earlier could take the only sound copy of that, so
// the replica whose damage comes last goes first.
func (a *mending) settleMisfits() error {
	i := slices.IndexFunc(a.misfits, func(h log.Hole) bool { return h.To > a.lastHole })
	if i >= 0 {
		a.wantRecopy(a.misfits[i].From)
	} else {
		a.recopy.Store(nil)
	}
	if len(a.misfits) > 0 {
		return fmt.Errorf("offsets %s have to be copied again, from a sound replica that is in sync", a.misfits[0])
	}
	return nil
}
