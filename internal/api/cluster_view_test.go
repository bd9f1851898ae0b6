package api

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// mixedView has a broker in reach (1), one on another listener (7) and a fenced one
// (8), and a topic "t" with a partition led by each of the first two and by none.
func mixedView(t *testing.T, self ids.NodeID) *clusterView {
	on := func(listener string) []metadata.Endpoint { return []metadata.Endpoint{{Listener: listener}} }
	id, replicas := ids.TopicID{1}, []metadata.Replica{{Node: 1}, {Node: 7}, {Node: 8}}
	change, err := new(metadata.Image).Apply(
		metadata.BrokerRecord{Broker: metadata.Broker{ID: 1, Endpoints: on("PLAINTEXT")}},
		metadata.BrokerRecord{Broker: metadata.Broker{ID: 7, Endpoints: on("OTHER")}},
		metadata.BrokerRecord{Broker: metadata.Broker{ID: 8, Endpoints: on("PLAINTEXT"), Fenced: true}},
		metadata.TopicRecord{ID: id, Name: "t"},
		metadata.PartitionRecord{Topic: id, Index: 0, Partition: metadata.Partition{Replicas: replicas, ISR: []ids.NodeID{1, 7}, Leader: 1}},
		metadata.PartitionRecord{Topic: id, Index: 1, Partition: metadata.Partition{Replicas: replicas, ISR: []ids.NodeID{1, 7}, Leader: 7}},
		metadata.PartitionRecord{Topic: id, Index: 2, Partition: metadata.Partition{
			Replicas: replicas, Leader: ids.NoNode, ELR: []ids.NodeID{8}, LastELR: []metadata.Candidate{{Node: 7}},
		}},
	)
	if err != nil {
		t.Fatal(err)
	}
	return &clusterView{image: change.After, listener: "PLAINTEXT", self: self}
}

func TestMetadataShowsOnlyBrokersThatAreUnfencedAndOnTheClientsListener(t *testing.T) {
	// For each partition: error, leader, replicas, in-sync and offline replicas.
	for version, want := range map[int16][]string{
		0: {"9 1 [1] [1] []", "5 -1 [1] [1] []", "5 -1 [1] [] []"},
		5: {"0 1 [1 7 8] [1 7] [7 8]", "5 -1 [1 7 8] [1 7] [7 8]", "5 -1 [1 7 8] [] [7 8]"},
		6: {"0 1 [1 7 8] [1 7] [7 8]", "72 -1 [1 7 8] [1 7] [7 8]", "5 -1 [1 7 8] [] [7 8]"},
	} {
		q := metadataQuery{r: &Request{Version: version, receipt: receipt{api: new(route)}}, req: &kmsg.MetadataRequest{}, view: mixedView(t, 1)}
		var got []string
		for _, p := range q.byName("t").Partitions {
			if version == 0 {
				p.OfflineReplicas = nil // it has no such field
			}
			got = append(got, fmt.Sprint(p.ErrorCode, p.Leader, p.Replicas, p.ISR, p.OfflineReplicas))
		}
		if !slices.Equal(got, want) {
			t.Errorf("v%d: got %q, want %q", version, got, want)
		}
	}
}

func TestAReplicaInAnOfflineDirectoryIsListedAsOffline(t *testing.T) {
	view := mixedView(t, 1)
	broker := *view.image.Broker(1)
	broker.Dirs, broker.OfflineDirs = []ids.DirID{{1}}, []ids.DirID{{2}}
	change, err := view.image.Apply(metadata.BrokerRecord{Broker: broker})
	if err != nil {
		t.Fatal(err)
	}
	view.image = change.After
	for dir, want := range map[ids.DirID][]int32{{}: nil, {1}: nil, {2}: {1}} {
		if got := view.nodes(metadata.Partition{Replicas: []metadata.Replica{{Node: 1, Dir: dir}}}).offline; !slices.Equal(got, want) {
			t.Errorf("in directory %v: got %v, want %v", dir, got, want)
		}
	}
}

func TestAFencedBrokerIsListedOnlyOnRequestAndNeverAsTheController(t *testing.T) {
	for includeFenced, want := range map[bool]int{false: 1, true: 2} {
		var resp kmsg.DescribeClusterResponse
		listBrokers(mixedView(t, 8), includeFenced, &resp)
		if len(resp.Brokers) != want || resp.Brokers[want-1].IsFenced != includeFenced || resp.ControllerID != 1 {
			t.Errorf("with fenced brokers %v: %+v", includeFenced, resp)
		}
	}
}

func TestEligibleReplicasAreDescribedAndNeverNull(t *testing.T) {
	topic, _ := describePage(mixedView(t, 1), "t", 0, 3)
	if led := topic.Partitions[0]; led.EligibleLeaderReplicas == nil || led.LastKnownELR == nil {
		t.Errorf("with a leader: %#v", led)
	}
	if p := topic.Partitions[2]; fmt.Sprint(p.LeaderID, p.ISR, p.EligibleLeaderReplicas, p.LastKnownELR) != "-1 [] [8] [7]" {
		t.Errorf("with no leader: %+v", p)
	}
}
