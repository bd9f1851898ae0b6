package replica

import (
	"context"
	"fmt"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/replica/stream"
	"github.com/odradek-mq/odradek/internal/storage/log"
)

const (
	// maxDonationBytes bounds what one plea brings. A larger hole takes several.
	maxDonationBytes = 32 << 20
	// maxDonationTime bounds sending that much.
	maxDonationTime = time.Minute
)

// plead asks another replica for what belongs in a hole.
func (p *Partition) plead(ctx context.Context, donor ids.NodeID, h log.Hole) (offer stream.Offer, batches []byte, err error) {
	plea := stream.Plea{ClusterID: p.m.image.Load().ClusterID, Donor: donor, Key: p.key(), From: h.From, To: h.To}
	conn, err := p.m.dial(ctx, donor, peer.Repair, plea, &offer)
	if err != nil {
		return offer, nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()
	batches, err = conn.Receive(p.m.opts.Settings.Replication.SocketTimeout)
	return offer, batches, err
}

// donate answers a plea, whatever this replica's role is.
func (m *Manager) donate(call *peer.Call) {
	offer, batches, err := m.prepareOffer(call)
	if err != nil {
		call.Refuse(err)
		return
	}
	conn, err := call.Accept(offer)
	if err != nil {
		return
	}
	defer time.AfterFunc(maxDonationTime, conn.Close).Stop()
	_ = conn.Send(batches) // the other asks again
}

func (m *Manager) prepareOffer(call *peer.Call) (offer stream.Offer, batches log.Run, err error) {
	var plea stream.Plea
	if err := call.Hello(&plea); err != nil {
		return offer, nil, err
	}
	if err := m.vetCallee(m.image.Load(), plea.ClusterID, plea.Donor); err != nil {
		return offer, nil, err
	}
	p, err := m.PartitionByID(plea.Topic, plea.Index)
	if err != nil {
		return offer, nil, fmt.Errorf("its replica is not available: %w", err)
	}
	offer.LastHole = ids.NoOffset
	if holes := p.log.Holes(); len(holes) > 0 {
		offer.LastHole = holes[len(holes)-1].From
	}
	batches, err = p.log.Donate(plea.From, plea.To, maxDonationBytes)
	offer.Covers = p.log.Start() < plea.To && plea.To <= p.log.End().Offset && (len(batches) > 0 || !p.log.InHole(plea.From))
	return offer, batches, err
}
