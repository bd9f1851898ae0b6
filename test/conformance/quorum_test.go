package conformance

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	metadataLog = "__cluster_metadata"
	// voterIdentitiesFrom is the version of DescribeQuorum that has directory ids and endpoints.
	voterIdentitiesFrom = 2
)

type (
	quorumView = kmsg.DescribeQuorumResponseTopicPartition
	voterView  = kmsg.DescribeQuorumResponseTopicPartitionReplicaState
)

func (c *client) describeQuorum(v int16, name string, indexes ...int32) *kmsg.DescribeQuorumResponse {
	c.Helper()
	asked := kmsg.DescribeQuorumRequestTopic{Topic: name}
	for _, i := range indexes {
		asked.Partitions = append(asked.Partitions, kmsg.DescribeQuorumRequestTopicPartition{Partition: i})
	}
	return call[*kmsg.DescribeQuorumResponse](c, v, &kmsg.DescribeQuorumRequest{Topics: list(asked)})
}

// quorum describes the metadata log, with its voters in order.
func (c *client) quorum(v int16) quorumView {
	c.Helper()
	resp := c.describeQuorum(v, metadataLog, 0)
	view := only(c, only(c, resp.Topics).Partitions)
	require(c, "DescribeQuorum errors", list(resp.ErrorCode, view.ErrorCode), []int16{none, none})
	slices.SortFunc(view.CurrentVoters, func(a, b voterView) int { return cmp.Compare(a.ReplicaID, b.ReplicaID) })
	return view
}

func idsOf(voters []voterView) (ids []int32) {
	for _, voter := range voters {
		ids = append(ids, voter.ReplicaID)
	}
	return ids
}

// awaitVoters waits until exactly these vote, and each has all that was committed.
func (c *client) awaitVoters(want ...int32) {
	c.Helper()
	committed := c.quorum(newest(kmsg.DescribeQuorum)).HighWatermark
	eventually(c, "voters that have caught up", want, func() []int32 {
		voters := c.quorum(newest(kmsg.DescribeQuorum)).CurrentVoters
		if slices.ContainsFunc(voters, func(voter voterView) bool { return voter.LogEndOffset < committed }) {
			return nil
		}
		return idsOf(voters)
	})
}

// voterListener is where the other voters reach one.
func (c *client) voterListener(id int32) kmsg.DescribeQuorumResponseNodeListener {
	c.Helper()
	nodes := c.describeQuorum(voterIdentitiesFrom, metadataLog, 0).Nodes
	return only(c, only(c, slices.DeleteFunc(nodes, func(n kmsg.DescribeQuorumResponseNode) bool { return n.NodeID != id })).Listeners)
}

// addition is the request that would make a voter of one that votes now.
func (c *client) addition(id int32) *kmsg.AddRaftVoterRequest {
	c.Helper()
	return &kmsg.AddRaftVoterRequest{
		ClusterID: new(c.clusterID()), VoterID: id, VoterDirectoryID: c.quorum(voterIdentitiesFrom).CurrentVoters[id-1].ReplicaDirectoryID,
		Listeners: list(kmsg.AddRaftVoterRequestListener(c.voterListener(id))), TimeoutMillis: int32(patience.Milliseconds()), AckWhenCommitted: true,
	}
}

func removal(of *kmsg.AddRaftVoterRequest) *kmsg.RemoveRaftVoterRequest {
	return &kmsg.RemoveRaftVoterRequest{ClusterID: of.ClusterID, VoterID: of.VoterID, VoterDirectoryID: of.VoterDirectoryID}
}

func describesTheQuorum(c *client) {
	c.eachVersion(kmsg.DescribeQuorum, func(c *client, v int16) {
		var view quorumView
		eventually(c, "a voter is behind", false, func() bool {
			view = c.quorum(v)
			return slices.ContainsFunc(view.CurrentVoters, func(voter voterView) bool { return voter.LogEndOffset < view.HighWatermark })
		})
		require(c, "voters", idsOf(view.CurrentVoters), c.node.ids())
		equal(c, "observers", view.Observers, nil)
		equal(c, "a voter leads", slices.Contains(c.node.ids(), view.LeaderID), true)
		equal(c, "there are an epoch and a watermark", view.LeaderEpoch > 0 && view.HighWatermark > 0, true)
		dirs := map[[16]byte]bool{}
		for _, voter := range view.CurrentVoters {
			if dirs[voter.ReplicaDirectoryID] = true; v >= 1 {
				c.expectRecent(voter.LastFetchTimestamp)
				c.expectRecent(voter.LastCaughtUpTimestamp)
			}
		}
		if v >= voterIdentitiesFrom {
			equal(c, "each voter has a directory of its own", len(dirs) == len(view.CurrentVoters) && !dirs[[16]byte{}], true)
		}
	})
}

func TestDescribeQuorumShowsEveryVoter(t *testing.T) { describesTheQuorum(begin(t)) }

func TestClusterDescribesItsQuorumOnEveryNode(t *testing.T) {
	c := beginCluster(t)
	for _, id := range c.node.ids() {
		describesTheQuorum(c.on(id))
	}
}

func TestDescribeQuorumKnowsOnlyTheMetadataLog(t *testing.T) {
	begin(t).eachVersion(kmsg.DescribeQuorum, func(c *client, v int16) {
		for _, asked := range []struct {
			name    string
			indexes []int32
		}{{"other", ids(0)}, {metadataLog, ids(1)}, {metadataLog, ids(0, 0)}, {metadataLog, nil}} {
			want := kmsg.DescribeQuorumResponseTopic{Topic: asked.name}
			for _, i := range asked.indexes {
				want.Partitions = append(want.Partitions, quorumView{Partition: i, ErrorCode: unknownTopicOrPartition})
			}
			expect(c, c.describeQuorum(v, asked.name, asked.indexes...), &kmsg.DescribeQuorumResponse{Topics: list(want)})
		}
		expect(c, call[*kmsg.DescribeQuorumResponse](c, v, &kmsg.DescribeQuorumRequest{}), &kmsg.DescribeQuorumResponse{})
	})
}

func TestChangesToTheVotersAreChecked(t *testing.T) {
	c := begin(t)
	c.awaitVoters(c.node.ids()...)
	for name, test := range map[string]struct {
		spoil       func(*kmsg.AddRaftVoterRequest)
		add, remove int16
	}{
		"another cluster first": {func(r *kmsg.AddRaftVoterRequest) { r.ClusterID, r.VoterDirectoryID = new("other"), [16]byte{} }, inconsistentClusterID, inconsistentClusterID},
		"no directory":          {func(r *kmsg.AddRaftVoterRequest) { r.VoterDirectoryID = [16]byte{} }, invalidRequest, invalidRequest},
		"a negative id":         {func(r *kmsg.AddRaftVoterRequest) { r.VoterID = -1 }, invalidRequest, invalidRequest},
		"another directory":     {func(r *kmsg.AddRaftVoterRequest) { r.VoterDirectoryID[0]++ }, duplicateVoter, voterNotFound},
		"no cluster":            {func(r *kmsg.AddRaftVoterRequest) { r.ClusterID = nil; r.VoterDirectoryID[0]++ }, duplicateVoter, voterNotFound},
		"a stranger, nowhere":   {func(r *kmsg.AddRaftVoterRequest) { r.VoterID, r.Listeners = 7, nil }, invalidRequest, voterNotFound},
	} {
		c.run(name, func(c *client) {
			req := c.addition(nodeID)
			test.spoil(req)
			c.eachVersion(kmsg.AddRaftVoter, func(c *client, v int16) {
				expect(c, call[*kmsg.AddRaftVoterResponse](c, v, req), &kmsg.AddRaftVoterResponse{ErrorCode: test.add})
			})
			expect(c, call[*kmsg.RemoveRaftVoterResponse](c, 0, removal(req)), &kmsg.RemoveRaftVoterResponse{ErrorCode: test.remove})
		})
	}
	expect(c, call[*kmsg.AddRaftVoterResponse](c, 0, c.addition(nodeID)), &kmsg.AddRaftVoterResponse{ErrorCode: duplicateVoter})
	c.awaitVoters(c.node.ids()...)
}

func TestClusterRemovesAndAddsAVoter(t *testing.T) {
	beginCluster(t).eachVersion(kmsg.AddRaftVoter, func(c *client, v int16) {
		c.awaitVoters(1, 2, 3)
		id := c.quorum(v).LeaderID%clusterSize + 1 // It does not lead.
		req, rest := c.addition(id), slices.DeleteFunc(c.node.ids(), func(other int32) bool { return other == id })
		equal(c, "RemoveRaftVoter error", call[*kmsg.RemoveRaftVoterResponse](c, 0, removal(req)).ErrorCode, none)
		c.awaitVoters(rest...)
		eventually(c, "observers", list(id), func() []int32 { return idsOf(c.quorum(v).Observers) })
		equal(c, "error of a second removal", call[*kmsg.RemoveRaftVoterResponse](c, 0, removal(req)).ErrorCode, voterNotFound)
		c.on(id).append(c.on(id).newPartition(), counted(1)) // It is still a broker.

		equal(c, "AddRaftVoter error", call[*kmsg.AddRaftVoterResponse](c, v, req).ErrorCode, none)
		c.awaitVoters(1, 2, 3)
	})
}

// atController returns a client of the controller's own listener.
func (c *client) atController() *client {
	c.Helper()
	id := c.quorum(0).LeaderID
	listener := c.voterListener(id)
	equal(c, "the listener's name", listener.Name, "CONTROLLER")
	controllers := &cluster{addrs: make([]string, len(c.node.addrs))}
	controllers.addrs[id-1] = net.JoinHostPort(listener.Host, strconv.Itoa(int(listener.Port)))
	return controllers.node(id).connect(c.T)
}

// controllerAPIs are those of the served APIs that a controller's listener has too.
func controllerAPIs() []kmsg.Key {
	return list(kmsg.ApiVersions, kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.DescribeConfigs, kmsg.AlterConfigs, kmsg.CreatePartitions,
		kmsg.ElectLeaders, kmsg.IncrementalAlterConfigs, kmsg.AlterPartitionAssignments, kmsg.ListPartitionReassignments,
		kmsg.DescribeQuorum, kmsg.UpdateFeatures, kmsg.DescribeCluster, kmsg.UnregisterBroker,
		kmsg.UnregisterController, kmsg.AddRaftVoter, kmsg.RemoveRaftVoter, kmsg.SASLHandshake, kmsg.SASLAuthenticate,
		kmsg.DescribeACLs, kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.AlterClientQuotas, kmsg.DescribeUserSCRAMCredentials, kmsg.AlterUserSCRAMCredentials)
}

func TestTheControllersListenerServesOnlyAdminRequests(t *testing.T) {
	c := begin(t).atController()
	advertised := map[kmsg.Key]versionRange{}
	for _, k := range c.apiVersions(newest(kmsg.ApiVersions), apiVersionsRequest()).ApiKeys {
		advertised[kmsg.Key(k.ApiKey)] = versionRange{k.MinVersion, k.MaxVersion}
	}
	for _, api := range servedAPIs() {
		c.run(api.Name(), func(c *client) {
			versions, ok := advertised[api]
			switch {
			case slices.Contains(controllerAPIs(), api):
				equal(c, "versions", versions, served()[api])
				if api != kmsg.DescribeUserSCRAMCredentials || differs("unanswered-requests", true, false) {
					c.eachVersion(api, func(c *client, v int16) { call[kmsg.Response](c, v, blank(api)) })
				}
			case api == kmsg.Fetch:
				equal(c, "it is advertised", ok, differs("own-peer-protocol", false, true))
			default:
				equal(c, "it is advertised", ok, false)
				c.write(frame(newest(api), blank(api), 1))
				c.expectClosed()
			}
		})
	}
}

func TestTheControllersListenerDescribesTheControllers(t *testing.T) {
	c := begin(t)
	c.awaitVoters(c.node.ids()...)
	controller := c.atController()
	want := &kmsg.DescribeClusterResponse{
		EndpointType: controllerEndpoints, ClusterID: c.clusterID(), ControllerID: controller.node.id, ClusterAuthorizedOperations: notAsked,
	}
	for _, id := range c.node.ids() {
		listener := c.voterListener(id)
		want.Brokers = append(want.Brokers, clusterBroker{NodeID: id, Host: listener.Host, Port: int32(listener.Port)})
	}
	controller.eachVersion(kmsg.DescribeCluster, func(c *client, v int16) {
		if v == 0 { // It can ask only for brokers, and has no better error.
			equal(c, "error for brokers", c.describeCluster(v, kmsg.NewPtrDescribeClusterRequest()).ErrorCode, invalidRequest)
			return
		}
		equal(c, "error for brokers", c.describeCluster(v, kmsg.NewPtrDescribeClusterRequest()).ErrorCode, mismatchedEndpointType)
		req := &kmsg.DescribeClusterRequest{EndpointType: controllerEndpoints}
		eventually(c, "controllers", len(want.Brokers), func() int { return len(c.describeCluster(v, req).Brokers) })
		expect(c, c.describeCluster(v, req), want)
	})
}

func TestTheControllersListenerChangesTheCluster(t *testing.T) {
	c := begin(t)
	controller, created := c.atController(), topic{name: freshName()}
	require(c, "CreateTopics error", only(c, controller.createTopics(newest(kmsg.CreateTopics), creation(created.name, 1, 1)).Topics).ErrorCode, none)
	controller.grow(created, 2)
	controller.expectEdit(newest(kmsg.IncrementalAlterConfigs), editing(topicResource(created.name).edited(set("retention.ms=-1"))), none)
	c.awaitPartitions(created, 2)
	c.awaitOverrides(topicResource(created.name), settings{"retention.ms": "-1"})
	equal(c, "voters", idsOf(controller.quorum(0).CurrentVoters), c.node.ids())
	require(c, "DeleteTopics error", only(c, controller.deleteTopics(newest(kmsg.DeleteTopics), byName(created.name)).Topics).ErrorCode, none)
	c.awaitGone(created)
}
