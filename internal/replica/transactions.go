package replica

import (
	"iter"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// Guard is called before a transactional batch is verified. needed is false if the
// producer has a transaction open here at that epoch: then nobody has to be asked,
// and the zero Guard will do. An older epoch is refused at once.
func (p *Partition) Guard(by ids.Producer, firstSequence int32, v2 bool) (g producer.Guard, needed bool, err error) {
	return p.guard(ids.NoLeaderEpoch, producer.Applicant{Producer: by, FirstSequence: firstSequence, V2: v2})
}

func (p *Partition) guard(expected ids.LeaderEpoch, a producer.Applicant) (g producer.Guard, needed bool, err error) {
	r, err := p.leading(expected)
	if err != nil {
		return producer.Guard{}, false, err
	}
	return p.log.Guard(a, r.epoch, p.m.opts.Now().UnixMilli())
}

// AppendMarker ends a producer's transaction. Like acks=all, it needs the minimum ISR.
// expected is the leader epoch that the caller believes in, or ids.NoLeaderEpoch.
func (p *Partition) AppendMarker(expected ids.LeaderEpoch, e producer.Ending) (Commit, error) {
	r, err := p.leading(expected)
	if err != nil {
		return Commit{}, err
	}
	if r.belowMinISR {
		return Commit{}, kerr.NotEnoughReplicas
	}
	at, err := p.log.AppendMarker(e, r.epoch, r.rules.settings, p.m.opts.Now().UnixMilli())
	if err != nil {
		return Commit{}, err
	}
	p.offer()
	return Commit{partition: p, epoch: r.epoch, offset: at.Next}, nil
}

// OpenTransactions yields the open transactions of the partitions that this node
// leads. It may leave out those that have no committed record yet. It prunes the list
// of partitions that it goes by.
func (m *Manager) OpenTransactions() iter.Seq2[ids.Partition, producer.Open] {
	return func(yield func(ids.Partition, producer.Open) bool) {
		for _, p := range m.unstable.list() {
			if !p.stillUnstable() {
				continue
			}
			if _, err := p.leading(ids.NoLeaderEpoch); err != nil {
				continue
			}
			for _, open := range p.log.OpenTransactions() {
				if !yield(p.ID(), open) {
					return
				}
			}
		}
	}
}

// stillUnstable takes the partition off the list unless a transaction holds its readers back.
func (p *Partition) stillUnstable() bool {
	closed := p.log.Closed()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.m.unstable.enrol(p, &p.unstable, !closed && p.stable < p.watermark)
	return p.unstable
}
