package stream

import "github.com/odradek-mq/odradek/internal/ids"

// Plea asks another replica for its batches in [From, To), to repair damage with. It
// opens a stream of its own, which carries an Offer and then one frame of batches.
type Plea struct {
	ClusterID string
	// Donor is whom the sender means to reach. An address may change hands.
	Donor ids.NodeID
	Key
	From, To ids.Offset
}

// Offer answers a Plea. A donor that cannot tell what it has refuses instead.
type Offer struct {
	// Covers says that the donor has been through those offsets, so that copying its
	// log would mend the damage even if the batches do not fit.
	Covers bool
	// LastHole is where the donor's own last damage that awaits repair begins, or ids.NoOffset.
	LastHole ids.Offset
}
