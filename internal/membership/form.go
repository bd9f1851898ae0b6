package membership

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/membership/mesh"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/quorum"
)

const (
	// seedlessWait is how long a blank node with no seeds listens, before it founds
	// a cluster, for the members of one that it was wiped out of.
	seedlessWait = 3 * mesh.SeedlessRedial

	// firstNode is the id of a founder that asks for none.
	firstNode ids.NodeID = 1
)

// form settles which cluster the node is of, and founds it if that falls to this
// node. It runs before the loop.
func (m *Member) form(ctx context.Context) error {
	listening := time.After(seedlessWait)
	for {
		v := m.judge(m.mesh.Survey())
		switch {
		case v.err != nil:
			return v.err
		case v.cluster.ID != "":
			m.mesh.Enter(v.cluster)
			return nil
		case v.found && (listening == nil || m.opts.NewAddress || !m.seedless()):
			return m.found()
		}
		select {
		case <-m.mesh.News():
		case <-listening:
			listening = nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// verdict is what to make of a survey. The zero verdict is to wait.
type verdict struct {
	cluster mesh.Cluster // to be a member of
	found   bool
	err     error
}

func (m *Member) judge(survey mesh.Survey) verdict {
	if !m.newcomer {
		return judgeReturn(m.quorum.Image(), m.quorum.ID(), survey)
	}
	var v verdict
	for _, seed := range survey.Seeds {
		if v = m.heed(v, seed.Answer); v.err != nil {
			return v
		}
	}
	allBlank := v.cluster.ID == "" && !slices.ContainsFunc(survey.Seeds, func(s mesh.Seed) bool { return s.Answer == nil })
	seeds := m.opts.Settings.Quorum.Seeds
	switch first := len(seeds) == 0 || m.isOwnSeed(seeds[0], survey); {
	case !allBlank || !first || !m.opts.Settings.Roles.Controller:
	case survey.Caller != nil:
		return m.heed(v, survey.Caller)
	case m.opts.HasData:
		v.err = fmt.Errorf("this node has data of cluster %q, but neither %s nor any of its seeds has that cluster's metadata log: "+
			"restore the log or correct metadata.log.dir; to start afresh, use empty directories", m.opts.ClusterID, filepath.Join(m.opts.Dir, quorum.Subdir))
	default:
		v.found = true
	}
	return v
}

// heed has a newcomer join the cluster of another node, if that has answered and is of one.
func (m *Member) heed(v verdict, other *mesh.Identity) verdict {
	if other == nil || other.Cluster.ID == "" {
		return v
	}
	whose := "the node at " + other.Address
	err := cmp.Or(checkID(m.opts.ClusterID, other.Cluster.ID, whose), checkCluster(v.cluster, other.Cluster, whose))
	return verdict{cluster: other.Cluster, err: err}
}

// judgeReturn lets a node go on in the cluster of its log, unless it is being sent
// to another. It waits only for the seeds that the log does not know.
func judgeReturn(image *metadata.Image, self ids.RaftID, survey mesh.Survey) verdict {
	if err := checkSeeds(mesh.ClusterOf(image), self, survey); err != nil {
		return verdict{err: err}
	}
	known := make(map[string]bool)
	for member := range image.Members() {
		known[member.Endpoint.Address()] = true
	}
	for _, seed := range survey.Seeds {
		if !seed.Tried() && !known[seed.Address] {
			return verdict{}
		}
	}
	return verdict{cluster: mesh.ClusterOf(image)}
}

// checkSeeds fails once every seed has been tried, if some are of another cluster
// and none is of this one.
func checkSeeds(cluster mesh.Cluster, self ids.RaftID, survey mesh.Survey) (err error) {
	for _, seed := range survey.Seeds {
		switch other := seed.Answer; {
		case !seed.Tried(), other != nil && other.Cluster == cluster && other.RaftID != self:
			return nil
		case other != nil && err == nil:
			err = checkCluster(cluster, other.Cluster, "the node at "+seed.Address)
		}
	}
	return err
}

func checkCluster(ours, theirs mesh.Cluster, whose string) error {
	if ours.ID == theirs.ID && ours != theirs {
		return fmt.Errorf("cluster %q was founded twice, or recovered, and %s is not of the same one as this node or its other seeds: "+
			"after a recovery, remove the directory quorum from each node but the survivor; "+
			"otherwise empty the directories of the node that founded the later one", ours.ID, whose)
	}
	return checkID(ours.ID, theirs.ID, whose)
}

func checkID(ours, theirs, whose string) error {
	if ours == "" || theirs == "" || ours == theirs {
		return nil
	}
	return fmt.Errorf("this node is of cluster %q, but %s is of cluster %q: "+
		"correct its seeds, cluster id or directories, or empty the directories to join that cluster", ours, whose, theirs)
}

// isOwnAddress reports whether the settings show a seed to be this node.
func (m *Member) isOwnAddress(seed string) bool {
	return seed == m.opts.Endpoint.Address() || seed == m.opts.Settings.Quorum.Voters[m.opts.Settings.NodeID]
}

// isOwnSeed also knows this node under another name, by its answer.
func (m *Member) isOwnSeed(address string, survey mesh.Survey) bool {
	return m.isOwnAddress(address) || slices.ContainsFunc(survey.Seeds, func(s mesh.Seed) bool {
		return s.Address == address && s.Answer != nil && s.Answer.RaftID == m.quorum.ID()
	})
}

// seedless reports whether the settings leave it open if there are other voters.
func (m *Member) seedless() bool {
	q := m.opts.Settings.Quorum
	return len(q.Seeds) == 0 || q.Voters == nil && len(q.Seeds) == 1 && m.isOwnSeed(q.Seeds[0], m.mesh.Survey())
}

func (m *Member) found() error {
	founder := m.applicant()
	if founder.Voter = true; founder.Node == ids.NoNode {
		founder.Node = firstNode
	}
	cluster := cmp.Or(m.opts.ClusterID, ids.FormatUUID(ids.NewUUID()))
	change, err := m.quorum.Found(append(controller.Found(cluster, founder.RaftID), metadata.MemberRecord{Member: founder}))
	if err != nil {
		return fmt.Errorf("found a cluster: %w", err)
	}
	m.feed.add(change)
	return nil
}

// applicant returns this node as its settings describe it.
func (m *Member) applicant() metadata.Member {
	settings, q := m.opts.Settings, m.opts.Settings.Quorum
	self := metadata.Member{
		RaftID: m.quorum.ID(), Node: m.opts.Node, Dir: m.opts.DirID, Endpoint: m.opts.Endpoint,
		Controller: settings.Roles.Controller, WantedVoters: controller.DefaultVoters,
		Seedless: m.seedless(), FormatLevel: metadata.FormatLevel,
	}
	survey := m.mesh.Survey()
	isSeed := slices.ContainsFunc(q.Seeds, func(seed string) bool { return m.isOwnSeed(seed, survey) })
	switch {
	case q.Voters != nil && isSeed:
		self.Seat, self.WantedVoters = metadata.SeatAlways, int32(len(q.Voters))
	case q.Voters != nil, q.NoAutoJoin && len(q.Seeds) > 0 && !isSeed:
		self.Seat = metadata.SeatNever
	case !q.Joined:
		self.WantedVoters = max(self.WantedVoters, int32(len(q.Seeds)))
	}
	return self
}
