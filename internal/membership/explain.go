package membership

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/odradek-mq/odradek/internal/membership/mesh"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/peer"
)

// explainWait tells an operator why a start does not go on.
func (m *Member) explainWait(survey mesh.Survey) string {
	var seeds []string
	var founded, blank int
	for _, seed := range survey.Seeds {
		state := "is up"
		switch {
		case seed.Err != nil:
			state = "fails: " + seed.Err.Error()
		case seed.Answer == nil:
			state = "has not answered"
		case seed.Answer.Cluster.ID == "":
			state, blank = "is of no cluster yet", blank+1
		default:
			founded++
		}
		seeds = append(seeds, seed.Address+" "+state)
	}
	var cause string
	switch {
	case survey.Image.ClusterID != "":
		cause = m.describeVoters(survey.Image)
	case founded > 0 || len(seeds) == 0:
		cause = "the cluster has no controller, which takes a majority of its voters, each with the metadata that it had"
	case blank < len(seeds):
		cause = "no seed is of a cluster, and a new one is founded only once all have answered"
	default:
		cause = "the first seed in sorted order has to found the cluster, and does so only if its own list begins with its own address"
	}
	return strings.Join(slices.Insert(seeds, 0, cause), "; ")
}

func (m *Member) describeVoters(image *metadata.Image) string {
	var voters int
	var missing []string
	for member := range image.Members() {
		if member.Voter {
			if voters++; !m.mesh.Peer(member.RaftID).Alive {
				missing = append(missing, fmt.Sprintf("node %d at %s", member.Node, member.Endpoint.Address()))
			}
		}
	}
	if missing == nil {
		return "the voters are up, and have yet to agree"
	}
	return fmt.Sprintf("a controller takes %d of the %d voters, and these are down, out of reach or wiped: %s",
		voters/2+1, voters, strings.Join(missing, ", "))
}

// checkAddress warns if the address that this node gives to others refuses even this
// node. It cannot know what they find there, so that does not stop the start.
func (m *Member) checkAddress() {
	ctx, cancel := context.WithTimeout(m.alive, m.opts.Settings.Quorum.SessionTimeout)
	defer cancel()
	socket, err := m.opts.Probe(ctx, "tcp", m.opts.Endpoint.Address())
	if err == nil {
		_ = socket.Close()
	} else if peer.IsDown(err) {
		m.opts.Logger.Warn("this node's advertised address refuses connections; unless other nodes can reach it, correct advertised.listeners",
			"address", m.opts.Endpoint.Address())
	}
}

// noteTouch logs when a running node has had no controller for a session, and when
// it has one again.
func (l *loop) noteTouch() {
	session := l.opts.Settings.Quorum.SessionTimeout
	wasLost := l.outOfTouch >= session
	if l.mesh.InTouch() || l.Image() == nil {
		if l.outOfTouch = 0; wasLost {
			l.opts.Logger.Info("there is a controller again")
		}
	} else if l.outOfTouch += l.tick; !wasLost && l.outOfTouch >= session {
		l.opts.Logger.Warn("there is no controller: nothing fails over, and no metadata can change", "because", l.describeVoters(l.quorum.Image()))
	}
}
