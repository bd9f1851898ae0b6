package controller

import (
	"fmt"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// Found makes a cluster with the given id, unless the image is of one already.
func Found(image *metadata.Image, clusterID string) []metadata.Record {
	if image.ClusterID != "" {
		return nil
	}
	return []metadata.Record{
		metadata.ClusterRecord{ID: clusterID},
		metadata.FeatureRecord{Name: metadata.KafkaVersionFeature, Level: metadata.KafkaVersionLevel},
		metadata.FeatureRecord{Name: metadata.GroupFeature, Level: metadata.GroupLevel},
		metadata.FeatureRecord{Name: metadata.FormatFeature, Level: metadata.FormatLevel},
	}
}

// Registration is what a starting node says about itself.
type Registration struct {
	ClusterID string // empty if the node does not know yet
	Node      ids.NodeID
	Endpoints []metadata.Endpoint
	Rack      string
	Dirs      []ids.DirID
}

// Register replaces a node's registration with one at a higher broker epoch.
//
// It also raises the leader epoch of every partition that the node leads. The
// node may have lost the unsynced end of a log, and will write other records at
// those offsets: a new epoch is how their earlier readers find out.
func Register(image *metadata.Image, r Registration) ([]metadata.Record, error) {
	if r.ClusterID != "" && r.ClusterID != image.ClusterID {
		return nil, fmt.Errorf("node %d is set up for cluster %q, but the metadata is that of cluster %q: "+
			"correct the cluster id or the metadata directory", r.Node, r.ClusterID, image.ClusterID)
	}
	var lastEpoch ids.BrokerEpoch
	for broker := range image.Brokers() {
		lastEpoch = max(lastEpoch, broker.Epoch)
	}
	records := []metadata.Record{metadata.BrokerRecord{Broker: metadata.Broker{
		ID: r.Node, Epoch: lastEpoch + 1, Endpoints: r.Endpoints, Rack: r.Rack, Dirs: r.Dirs,
	}}}
	for topic := range image.Topics() {
		for index, partition := range topic.Partitions() {
			if partition.Leader == r.Node {
				partition.LeaderEpoch++
				partition.PartitionEpoch++
				records = append(records, metadata.PartitionRecord{Topic: topic.ID, Index: index, Partition: partition})
			}
		}
	}
	return records, nil
}
