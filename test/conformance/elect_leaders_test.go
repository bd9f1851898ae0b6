package conformance

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The kinds of election. Version 0 has only the first.
const (
	preferredElection = 0
	uncleanElection   = 1
)

type (
	ballot  = kmsg.ElectLeadersRequestTopic
	elected = kmsg.ElectLeadersResponseTopicPartition
)

func (t topic) ballot(indexes ...int32) ballot { return ballot{Topic: t.name, Partitions: indexes} }

func (t topic) elected(results ...elected) kmsg.ElectLeadersResponseTopic {
	return kmsg.ElectLeadersResponseTopic{Topic: t.name, Partitions: results}
}

// election is for every partition if it has no ballot.
func election(kind int8, ballots ...ballot) *kmsg.ElectLeadersRequest {
	return &kmsg.ElectLeadersRequest{ElectionType: kind, Topics: ballots, TimeoutMillis: int32(patience.Milliseconds())}
}

func (c *client) electLeaders(v int16, req *kmsg.ElectLeadersRequest) *kmsg.ElectLeadersResponse {
	c.Helper()
	return call[*kmsg.ElectLeadersResponse](c, v, req)
}

// tryElection returns the error code for one partition.
func (c *client) tryElection(kind int8, p partition) int16 {
	c.Helper()
	resp := c.electLeaders(newest(kmsg.ElectLeaders), election(kind, p.ballot(p.index)))
	return only(c, only(c, resp.Topics).Partitions).ErrorCode
}

func TestElectLeadersEchoesTheRequest(t *testing.T) {
	c := begin(t)
	known, missing, illegal := c.newTopic(2), missingTopic(), topic{name: ".."}
	c.eachVersion(kmsg.ElectLeaders, func(c *client, v int16) {
		for _, kind := range []int8{preferredElection, uncleanElection} {
			resp := c.electLeaders(v, election(kind, missing.ballot(0), known.ballot(1, 2, -1, 0, 1), illegal.ballot(0), topic{name: "empty"}.ballot()))
			unknown := func(index int32) elected { return elected{Partition: index, ErrorCode: unknownTopicOrPartition} }
			led := func(index int32) elected { return elected{Partition: index, ErrorCode: electionNotNeeded} }
			expect(c, resp, &kmsg.ElectLeadersResponse{Topics: list(
				missing.elected(unknown(0)), known.elected(led(1), unknown(2), unknown(-1), led(0), led(1)), illegal.elected(unknown(0)), topic{name: "empty"}.elected(),
			)})
		}
		expect(c, c.electLeaders(v, election(preferredElection, []ballot{}...)), &kmsg.ElectLeadersResponse{})
	})
	equal(c, "metadata", c.describe(known.name), known.metadata(2))
}

func TestElectLeadersFailsWhole(t *testing.T) {
	c := begin(t)
	known := c.newTopic(1)
	c.eachVersionFrom(kmsg.ElectLeaders, 1, func(c *client, v int16) {
		hasty := election(preferredElection, known.ballot(0))
		hasty.TimeoutMillis = 0
		for code, req := range map[int16]*kmsg.ElectLeadersRequest{invalidRequest: election(2, known.ballot(0)), requestTimedOut: hasty} {
			expect(c, c.electLeaders(v, req), &kmsg.ElectLeadersResponse{ErrorCode: code, Topics: list(known.elected(elected{ErrorCode: code}))})
		}
		expect(c, c.electLeaders(v, election(-1)), &kmsg.ElectLeadersResponse{ErrorCode: invalidRequest})
	})
}

func TestClusterElectsThePreferredLeaderOnRequest(t *testing.T) {
	beginCluster(t).eachVersion(kmsg.ElectLeaders, func(c *client, v int16) {
		p := c.newPartition()
		stored := c.append(p, counted(2))
		c.reassign(p, 2, 1, 3)
		c.awaitState(p, state{1, 0, ids(2, 1, 3), ids(1, 2, 3)}) // A new order alone elects nobody.
		equal(c, "error of an unclean election", c.tryElection(uncleanElection, p), electionNotNeeded)

		expect(c, c.electLeaders(v, election(preferredElection, p.ballot(0))), &kmsg.ElectLeadersResponse{Topics: list(p.elected(elected{}))})
		c.awaitState(p, state{2, 1, ids(2, 1, 3), ids(1, 2, 3)})
		equal(c, "log", c.atLeader(p).readAll(p), stored)
		equal(c, "error of a second election", c.tryElection(preferredElection, p), electionNotNeeded)
	})
}

func TestClusterReportsOfAnElectionForAllOnlyThePartitionsThatNeededOne(t *testing.T) {
	beginCluster(t).eachVersion(kmsg.ElectLeaders, func(c *client, v int16) {
		moved, settled := c.newTopic(2), c.newTopic(1)
		c.reassign(moved.partition(1), 3, 2, 1)
		resp := c.electLeaders(v, election(preferredElection))
		resp.Topics = slices.DeleteFunc(resp.Topics, func(t kmsg.ElectLeadersResponseTopic) bool { return t.Topic != moved.name && t.Topic != settled.name })
		expectAnyOrder(c, resp, &kmsg.ElectLeadersResponse{Topics: list(moved.elected(elected{Partition: 1}), settled.elected())})
		c.awaitState(moved.partition(1), state{3, 1, ids(3, 2, 1), ids(1, 2, 3)})
	})
}
