package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// Reassignment is a client's target for one partition.
type Reassignment struct {
	NamedPartition
	Replicas []ids.NodeID // nil cancels the move in progress
}

// Reassign starts, replaces and cancels moves, each by itself. It returns an error
// or nil for each, in request order, or one error for all.
func Reassign(
	image *metadata.Image, settings *config.Live, list []Reassignment, allowFactorChange bool,
) ([]metadata.Record, []error, error) {
	if err := checkNamedPartitions(len(list)); err != nil {
		return nil, nil, err
	}
	d, placer := newDecision(image, settings), newPlacer(image)
	errs := make([]error, len(list))
	for i, r := range list {
		p, err := d.named(r.NamedPartition)
		switch {
		case err != nil:
		case r.Replicas == nil:
			err = p.cancelMove()
		default:
			err = p.reassign(placer, r.Replicas, allowFactorChange)
		}
		if errs[i] = err; err == nil {
			p.commit()
		}
	}
	return d.records, errs, nil
}

func (p *draft) reassign(placer placer, target []ids.NodeID, allowFactorChange bool) error {
	if err := placer.checkAssignment(p.index, target); err != nil {
		return err
	}
	if factor := targetSize(p.Partition); !allowFactorChange && len(target) != factor {
		return reject.With(kerr.InvalidReplicationFactor,
			"the target would take the replication factor from %d to %d, and the request forbids a change", factor, len(target))
	}
	p.moveTo(target)
	return nil
}

// cancelMove is a move back to the original replicas. That is over at once, unless
// the added ones are needed until more of the originals are in sync.
func (p *draft) cancelMove() error {
	if p.Move == nil {
		return reject.With(kerr.NoReassignmentInProgress, "partition %d of topic %q is not being moved", p.index, p.topic.Name)
	}
	isOriginal := among(p.Move.Original)
	if !slices.ContainsFunc(p.ISR, isOriginal) && !p.allowsUncleanElection() {
		return reject.With(kerr.InvalidReplicaAssignment,
			"none of the original replicas of partition %d of topic %q is in sync; cancel the move when one is", p.index, p.topic.Name)
	}
	p.moveTo(without(nodesOf(p.Replicas), func(node ids.NodeID) bool { return !isOriginal(node) }))
	return nil
}
