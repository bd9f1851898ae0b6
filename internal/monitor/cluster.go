package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/replica"
	"github.com/odradek-mq/odradek/internal/replica/stream"
)

func (s *scrape) cluster() {
	image, self := s.Member.Image(), s.Settings.NodeID
	s.gauge("odradek_node_info", "Always 1, and says which node this is.", "cluster_id", "node_id", "rack").
		set(1, label(image.ClusterID), fmt.Sprint(self), label(s.Settings.Rack))

	term, applied := s.Member.Position()
	controls := s.Member.Controller() == self && s.Member.InTouch()
	s.gauge("odradek_controller", "1 on the node that is the controller.").set(truth(controls))
	s.gauge("odradek_quorum_in_touch", "1 if the node has lately heard from a controller that has a majority, and has caught up with it.").set(truth(s.Member.InTouch()))
	s.gauge("odradek_quorum_term", "The term of the metadata log, which rises with each election.").set(float64(term))
	s.gauge("odradek_quorum_applied_index", "The last entry of the metadata log that the node has applied.").set(float64(applied))
	voters := 0
	for member := range image.Members() {
		if member.Voter {
			voters++
		}
	}
	s.gauge("odradek_quorum_voters", "The voters that the cluster has.").set(float64(voters))

	live, up := 0, s.gauge("odradek_broker_up", "1 unless the controller has fenced a registered broker.", "broker")
	for broker := range image.Brokers() {
		if up.set(truth(!broker.Fenced), fmt.Sprint(broker.ID)); !broker.Fenced {
			live++
		}
	}
	offline := 0
	for topic := range image.Topics() {
		for _, p := range topic.Partitions() {
			if p.Leader == ids.NoNode {
				offline++
			}
		}
	}
	s.gauge("odradek_offline_partitions", "Partitions of the whole cluster that have no leader.").set(float64(offline))

	// What kafka_exporter has once for a cluster comes from one node, so that sums are right.
	if controls {
		s.gauge("kafka_brokers", "Brokers that are up.").set(float64(live))
		partitions := s.gauge("kafka_topic_partitions", "A topic's partitions.", "topic")
		for _, topic := range limited(s, "topics", slices.Collect(image.Topics())) {
			partitions.set(float64(topic.NumPartitions()), topic.Name)
		}
	}
}

func (s *scrape) partitions() {
	var held, led, behind, belowMinimum, moving int
	self := s.Settings.NodeID
	for topic := range s.Member.Image().Topics() {
		for _, p := range topic.Partitions() {
			if _, holds := p.Replica(self); holds {
				held++
			}
			if p.Leader != self {
				continue
			}
			led++
			if slices.ContainsFunc(p.Replicas, func(r metadata.Replica) bool { return lags(p, r.Node) }) {
				behind++
			}
			if len(p.ISR) < int(p.MinISR) {
				belowMinimum++
			}
			if p.Move != nil {
				moving++
			}
		}
	}
	s.gauge("odradek_replicas", "Replicas that the node holds.").set(float64(held))
	s.gauge("odradek_leader_partitions", "Partitions that it leads.").set(float64(led))
	s.gauge("odradek_under_replicated_partitions", "Those of them with a replica out of sync, other than one that is being added.").set(float64(behind))
	s.gauge("odradek_under_min_isr_partitions", "Those with too few replicas in sync to commit anything.").set(float64(belowMinimum))
	s.gauge("odradek_moving_partitions", "Those that are being reassigned.").set(float64(moving))
}

// extents gives the offsets of the partitions that the node leads, and returns their ends.
func (s *scrape) extents() map[stream.Key]ids.Offset {
	type led struct {
		id ids.Partition
		replica.Extent
	}
	var all []led
	ends := map[stream.Key]ids.Offset{}
	for id, extent := range s.Replicas.Extents() {
		all, ends[stream.Key{Topic: id.TopicID, Index: id.Index}] = append(all, led{id, extent}), extent.End
	}
	slices.SortFunc(all, func(a, b led) int {
		return cmp.Or(cmp.Compare(a.id.Topic, b.id.Topic), cmp.Compare(a.id.Index, b.id.Index))
	})
	// For a moment, a topic may be there beside one of its name that was deleted.
	all = slices.CompactFunc(all, func(a, b led) bool { return a.id.Topic == b.id.Topic && a.id.Index == b.id.Index })
	current := s.gauge("kafka_topic_partition_current_offset", "Where a partition's committed records end.", "topic", "partition")
	oldest := s.gauge("kafka_topic_partition_oldest_offset", "Where they start.", "topic", "partition")
	for _, p := range limited(s, "partitions", all) {
		index := strconv.Itoa(int(p.id.Index))
		current.set(float64(p.End), p.id.Topic, index)
		oldest.set(float64(p.Start), p.id.Topic, index)
	}
	return ends
}
