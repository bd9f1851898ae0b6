package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// DefaultVoters is how many voters a cluster wants unless its settings list more.
const DefaultVoters = 3

// ErrNodeInUse refuses a node whose id is that of another which is not known to be dead.
var ErrNodeInUse = kerr.DuplicateBrokerRegistration

// Join makes a starting node a member, or brings its entry up to date, and returns
// its id. An applicant with ids.NoNode gets the id that last had its address, or
// else a new one.
//
// One with a new Raft id and a dead member's node id was wiped. It takes that
// member's place as a learner, since it has forgotten all that it voted for.
func Join(image *metadata.Image, applicant metadata.Member, dead func(*metadata.Member) bool) ([]metadata.Record, ids.NodeID, error) {
	applicant.Voter = false
	old := image.MemberByRaftID(applicant.RaftID)
	switch {
	case old != nil && applicant.Node != ids.NoNode && applicant.Node != old.Node:
		return nil, ids.NoNode, reject.With(kerr.InvalidRequest,
			"this metadata directory is node %d's, not node %d's: correct node.id", old.Node, applicant.Node)
	case old != nil:
		applicant.Node, applicant.Voter = old.Node, old.Voter
	case applicant.Node == ids.NoNode:
		applicant.Node = idFor(image, applicant.Endpoint)
	}

	old = image.Member(applicant.Node)
	switch {
	case old == nil:
	case old.RaftID != applicant.RaftID && !dead(old):
		return nil, ids.NoNode, reject.With(ErrNodeInUse,
			"node id %d is in use by the node at %s: stop that one, or give a new node another node.id", old.Node, old.Endpoint.Address())
	case applicant.Seat != metadata.SeatAlways && (old.Voter || old.Seat != metadata.SeatNever):
		applicant.Seat = old.Seat // settings give seats, and only an operator takes them
	}
	if old != nil && *old == applicant {
		return nil, applicant.Node, nil
	}
	return []metadata.Record{metadata.MemberRecord{Member: applicant}}, applicant.Node, nil
}

func idFor(image *metadata.Image, endpoint metadata.Endpoint) ids.NodeID {
	var highest ids.NodeID
	for member := range image.Members() {
		if member.Endpoint.Address() == endpoint.Address() {
			return member.Node
		}
		highest = member.Node
	}
	return highest + 1
}

// Reseat returns the member that is next to gain or lose a vote, as it is to be, if
// any. ready says whether a member is alive and has caught up.
//
// A lone voter gets company only when there are enough for three, since two
// tolerate no failure and have twice as many.
func Reseat(image *metadata.Image, ready func(*metadata.Member) bool) (metadata.Member, bool) {
	var voters, wanted int
	var unwilling, insistent, willing []*metadata.Member
	for member := range image.Members() {
		eligible := member.Controller && (member.Seat == metadata.SeatIfNeeded || member.Seat == metadata.SeatAlways)
		if eligible {
			wanted = max(wanted, int(member.WantedVoters))
		}
		switch {
		case member.Voter:
			if voters++; !eligible {
				unwilling = append(unwilling, member)
			}
		case !eligible || !ready(member):
		case member.Seat == metadata.SeatAlways:
			insistent = append(insistent, member)
		default:
			willing = append(willing, member)
		}
	}
	if voters >= wanted || voters+len(willing) < DefaultVoters {
		willing = nil
	}
	unwilling = slices.DeleteFunc(unwilling, func(m *metadata.Member) bool { return canSpare(image, m, ready) != nil })
	due := slices.Concat(insistent, willing, unwilling)
	if len(due) == 0 {
		return metadata.Member{}, false
	}
	next := *due[0]
	next.Voter = !next.Voter
	return next, true
}

// canSpare refuses to leave a quorum whose majority is not ready, which could never
// take the change back.
func canSpare(image *metadata.Image, leaving *metadata.Member, ready func(*metadata.Member) bool) error {
	var left, working int
	for member := range image.Members() {
		if member.Voter && member.Node != leaving.Node {
			if left++; ready(member) {
				working++
			}
		}
	}
	switch {
	case left == 0:
		return reject.With(kerr.VoterNotFound, "node %d is the only voter, and cannot be removed", leaving.Node)
	case 2*working <= left:
		return reject.With(kerr.InvalidRequest,
			"node %d has to stay a voter: only %d of the %d others are up and in step", leaving.Node, working, left)
	}
	return nil
}

// AddVoter gives a member a vote for good.
func AddVoter(image *metadata.Image, node ids.NodeID, dir ids.DirID, ready func(*metadata.Member) bool) ([]metadata.Record, error) {
	member := image.Member(node)
	switch {
	case member != nil && member.Voter:
		return nil, reject.With(kerr.DuplicateVoter, "node %d is a voter already, with directory id %v", node, member.Dir)
	case member == nil || member.Dir != dir || !ready(member):
		// Kafka too answers so, having waited in vain for the node to catch up.
		return nil, reject.With(kerr.RequestTimedOut,
			"no node %d with directory id %v is following the metadata log: start it, and describe the quorum for its id", node, dir)
	case !member.Controller:
		return nil, reject.With(kerr.InvalidRequest, "node %d cannot vote: its process.roles lacks controller", node)
	}
	seated := *member
	seated.Voter, seated.Seat = true, metadata.SeatAlways
	return []metadata.Record{metadata.MemberRecord{Member: seated}}, nil
}

// RemoveVoter makes a voter a learner, until it is added again.
func RemoveVoter(image *metadata.Image, node ids.NodeID, dir ids.DirID, ready func(*metadata.Member) bool) ([]metadata.Record, error) {
	member := image.Member(node)
	if member == nil || !member.Voter || member.Dir != dir {
		return nil, reject.With(kerr.VoterNotFound, "no voter is node %d with directory id %v", node, dir)
	}
	if err := canSpare(image, member, ready); err != nil {
		return nil, err
	}
	unseated := *member
	unseated.Voter, unseated.Seat = false, metadata.SeatRemoved
	return []metadata.Record{metadata.MemberRecord{Member: unseated}}, nil
}

// UnregisterController takes the controller role from a member that does not vote.
func UnregisterController(image *metadata.Image, node ids.NodeID) ([]metadata.Record, error) {
	switch member := image.Member(node); {
	case member == nil || !member.Controller:
		return nil, reject.With(kerr.ControllerIDNotRegistered, "node %d is no controller", node)
	case member.Voter:
		return nil, reject.With(kerr.InvalidRequest, "node %d is a voter: remove it from the quorum first", node)
	default:
		retired := *member
		retired.Controller = false
		return []metadata.Record{metadata.MemberRecord{Member: retired}}, nil
	}
}
