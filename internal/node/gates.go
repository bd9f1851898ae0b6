package node

import (
	"errors"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/auth/gate"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/peer"
)

// openGates comes first of all, so that a bad key store is reported before a long recovery.
func (n *Node) openGates() (err error) {
	n.gates, err = gate.Open(n.fixed.Live(config.Dynamic{}), gate.Options{
		Now: n.opts.Now, Logger: n.opts.Logger,
		Stored: func(user string, mechanism auth.ScramMechanism) (auth.ScramCredential, bool) {
			return n.member.Known().ScramCredential(user, mechanism)
		},
		Secret: func() string { return n.member.Known().ScramSecret() },
	})
	n.onStop(infallible(n.gates.Close))
	return err
}

// restoreGates puts the dynamic settings in force that the node had when it stopped.
// Without them, the others might not let it join.
func (n *Node) restoreGates(node ids.NodeID) {
	n.updateGates(controller.Settings(n.member.Known(), n.fixed.WithNodeID(node)))
}

func (n *Node) updateGates(settings *config.Live) {
	limits, err := settings.ConnectionLimits()
	n.door.SetLimits(limits)
	if err := errors.Join(err, n.gates.Update(settings)); err != nil {
		n.opts.Logger.Error("dynamic settings cannot be put in force, so the earlier ones stay", "error", err)
	}
}

// dialer returns how to reach a listener on other nodes.
func (n *Node) dialer(listener string) peer.DialFunc { return n.gates[listener].Dialer(n.opts.Dial) }
