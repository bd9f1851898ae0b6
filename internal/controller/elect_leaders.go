package controller

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// MaxPreferredElections bounds the leaders that one PreferLeaders moves, so that
// a broker which has just returned takes its load back in steps.
const MaxPreferredElections = 1000

// Election is the outcome of an election that a client asked for.
type Election struct {
	NamedPartition
	Err error
}

// ElectLeaders makes preferred replicas lead or, if unclean, gives partitions that
// have no leader any live replica. It returns an outcome for each, in request
// order. With nil it tries every partition, and leaves out those that need nothing.
func ElectLeaders(
	image *metadata.Image, settings *config.Live, unclean bool, partitions []NamedPartition,
) ([]metadata.Record, []Election, error) {
	if err := checkNamedPartitions(len(partitions)); err != nil {
		return nil, nil, err
	}
	elect := (*draft).electPreferred
	if unclean {
		elect = (*draft).electAnyone
	}
	d := newDecision(image, settings)
	elections := make([]Election, 0, len(partitions))
	if partitions == nil {
		d.reviseAll(func(p *draft) {
			if err := elect(p); !errors.Is(err, kerr.ElectionNotNeeded) {
				elections = append(elections, Election{NamedPartition{p.topic.Name, p.index}, err})
			}
		})
	}
	for _, name := range partitions {
		p, err := d.named(name)
		if err == nil {
			err = elect(&p)
			p.commit()
		}
		elections = append(elections, Election{name, err})
	}
	return d.records, elections, nil
}

// PreferLeaders returns up to MaxPreferredElections partitions to their preferred
// replicas, where those are in sync. It makes one record for each.
func PreferLeaders(image *metadata.Image, settings *config.Live) []metadata.Record {
	d := newDecision(image, settings)
	d.reviseAll(func(p *draft) {
		if preferred := p.Replicas[0].Node; len(d.records) < MaxPreferredElections && p.mayLead(preferred) {
			p.Leader = preferred
		}
	})
	return d.records
}

func (p *draft) electPreferred() error {
	preferred := p.Replicas[0].Node
	if p.Leader == preferred {
		return kerr.ElectionNotNeeded
	}
	if !slices.Contains(p.ISR, preferred) {
		return reject.With(kerr.PreferredLeaderNotAvailable,
			"the preferred leader, broker %d, is not in sync; ask again when it is", preferred)
	}
	if !p.mayLead(preferred) {
		return reject.With(kerr.PreferredLeaderNotAvailable, "the preferred leader, broker %d, is drained; undo that first", preferred)
	}
	p.Leader = preferred
	return nil
}

func (p *draft) electAnyone() error {
	if p.Leader != ids.NoNode {
		return kerr.ElectionNotNeeded
	}
	if p.electUncleanly(); p.Leader == ids.NoNode {
		return reject.With(kerr.EligibleLeadersNotAvailable, "no replica is on a live broker and a working disk; bring one of them back")
	}
	return nil
}
