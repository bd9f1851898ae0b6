package api

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// voterChangeWait bounds a change of the voters. Kafka too ignores the request's
// time-out, and gives up on an absent voter well before its tools do.
const voterChangeWait = 10 * time.Second

// addRaftVoter always answers once the change is committed, also to a client that
// would have the answer sooner.
func (s *Service) addRaftVoter(r *Request, req *kmsg.AddRaftVoterRequest) *kmsg.AddRaftVoterResponse {
	node, dir := ids.NodeID(req.VoterID), ids.DirID(req.VoterDirectoryID)
	err := s.checkVoterChange(r, req.ClusterID, node, dir)
	if err == nil {
		err = checkVoterListeners(s.Member.Image(), node, req.Listeners)
	}
	if err == nil {
		ctx, cancel := context.WithTimeout(r.Context, voterChangeWait)
		defer cancel()
		err = s.Member.AddVoter(ctx, node, dir)
		s.auditCluster(r, err, "node", node, "dir", dir)
	}
	return &kmsg.AddRaftVoterResponse{ErrorCode: reject.Code(err), ErrorMessage: reject.Message(err)}
}

func (s *Service) removeRaftVoter(r *Request, req *kmsg.RemoveRaftVoterRequest) *kmsg.RemoveRaftVoterResponse {
	node, dir := ids.NodeID(req.VoterID), ids.DirID(req.VoterDirectoryID)
	err := s.checkVoterChange(r, req.ClusterID, node, dir)
	if err == nil {
		ctx, cancel := context.WithTimeout(r.Context, voterChangeWait)
		defer cancel()
		err = s.Member.RemoveVoter(ctx, node, dir)
		s.auditCluster(r, err, "node", node, "dir", dir)
	}
	return &kmsg.RemoveRaftVoterResponse{ErrorCode: reject.Code(err), ErrorMessage: reject.Message(err)}
}

func (s *Service) checkVoterChange(r *Request, clusterID *string, node ids.NodeID, dir ids.DirID) error {
	if err := r.Authorize(auth.ClusterName); err != nil {
		return err
	}
	if ours := s.Member.Image().ClusterID; clusterID != nil && *clusterID != ours {
		return reject.With(kerr.InconsistentClusterID, "this is cluster %s, not %.100q; check the address", ours, *clusterID)
	}
	if node < 0 || dir == (ids.DirID{}) {
		return reject.With(kerr.InvalidRequest, "name the voter by both its node id and its directory id, as DescribeQuorum lists them")
	}
	return nil
}

// checkVoterListeners wants, as Kafka does, the listener on which the quorum would
// reach the node. Its address is of no use: a node gives its own when it joins.
func checkVoterListeners(image *metadata.Image, node ids.NodeID, listeners []kmsg.AddRaftVoterRequestListener) error {
	var wanted string
	for member := range image.Members() {
		if member.Node == node || member.Voter && wanted == "" {
			wanted = member.Endpoint.Listener
		}
	}
	if slices.ContainsFunc(listeners, func(l kmsg.AddRaftVoterRequestListener) bool { return strings.EqualFold(l.Name, wanted) }) {
		return nil
	}
	return reject.With(kerr.InvalidRequest, "the new voter's listeners lack %q, which the quorum uses; add it", wanted)
}
