package monitor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/replica/stream"
)

const (
	// leaderPatience is how long other brokers have to say where their partitions end.
	leaderPatience = 2 * time.Second
	// unknown is the lag in a partition whose leader does not answer.
	unknown = -1
)

// standing is how far a group has come in a partition, or summed over a topic.
type standing struct {
	group, topic string
	partition    int32
	offset, lag  int64
}

// groups covers those that this node coordinates, whether or not they have members.
func (s *scrape) groups(ends map[stream.Key]ids.Offset) {
	all := s.Groups.Progress()
	s.gauge("odradek_lag_unanswered_brokers", "Brokers that have not said where their partitions end, so that some lag is missing.").
		set(float64(s.askLeaders(all, ends)))

	slices.SortFunc(all, func(a, b group.Progress) int { return cmp.Compare(a.ID, b.ID) })
	members := s.gauge("kafka_consumergroup_members", "A group's members.", "consumergroup")
	for _, g := range limited(s, "groups", all) {
		members.set(float64(g.Members), label(g.ID))
	}

	partitions, topics := standings(all, ends)
	offsetSum := s.gauge("kafka_consumergroup_current_offset_sum", "The sum of a group's committed offsets in a topic.", "consumergroup", "topic")
	lagSum := s.gauge("kafka_consumergroup_lag_sum", "The sum of a group's lag in a topic.", "consumergroup", "topic")
	for _, t := range limited(s, "group_topics", topics) {
		if offsetSum.set(float64(t.offset), t.group, t.topic); t.lag != unknown {
			lagSum.set(float64(t.lag), t.group, t.topic)
		}
	}
	offset := s.gauge("kafka_consumergroup_current_offset", "A group's committed offset in a partition.", "consumergroup", "topic", "partition")
	lag := s.gauge("kafka_consumergroup_lag", "How far that is from the end of the partition's committed records.", "consumergroup", "topic", "partition")
	for _, p := range limited(s, "group_partitions", partitions) {
		index := strconv.Itoa(int(p.partition))
		if offset.set(float64(p.offset), p.group, p.topic, index); p.lag != unknown {
			lag.set(float64(p.lag), p.group, p.topic, index)
		}
	}
}

// askLeaders adds the ends that the groups need of other brokers, and returns how many did not answer.
func (s *scrape) askLeaders(groups []group.Progress, ends map[stream.Key]ids.Offset) (silent int) {
	image, leaders := s.Member.Image(), map[ids.NodeID]bool{}
	for _, g := range groups {
		for _, t := range g.Offsets {
			topic := image.TopicByID(t.TopicID)
			for i := 0; topic != nil && i < len(t.Partitions); i++ {
				if p, ok := topic.Partition(t.Partitions[i].Partition); ok && p.Leader != ids.NoNode && p.Leader != s.Settings.NodeID {
					leaders[p.Leader] = true
				}
			}
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaderPatience)
	defer cancel()
	var mu sync.Mutex
	var calls sync.WaitGroup
	for leader := range leaders {
		calls.Go(func() {
			theirs, err := s.Replicas.EndsAt(ctx, leader)
			mu.Lock()
			defer mu.Unlock()
			if maps.Copy(ends, theirs); err != nil {
				silent++
			}
		})
	}
	calls.Wait()
	return silent
}

// standings returns both lists with the largest lag first, which is the last to be left out.
// A sum is unknown if a part is, or else lag would seem to fall when a leader fails.
func standings(groups []group.Progress, ends map[stream.Key]ids.Offset) (partitions, topics []standing) {
	for _, g := range groups {
		name := label(g.ID)
		for _, t := range g.Offsets {
			sum := standing{group: name, topic: t.Topic}
			for _, p := range t.Partitions {
				if p.Offset < 0 {
					continue
				}
				one := standing{name, t.Topic, p.Partition, p.Offset, unknown}
				if end, ok := ends[stream.Key{Topic: t.TopicID, Index: p.Partition}]; ok {
					one.lag = max(int64(end)-p.Offset, 0) // the commit may be the later of the two
				}
				if sum.lag == unknown || one.lag == unknown {
					sum.lag = unknown
				} else {
					sum.lag += one.lag
				}
				partitions, sum.offset = append(partitions, one), sum.offset+p.Offset
			}
			topics = append(topics, sum)
		}
	}
	worstFirst := func(a, b standing) int {
		return cmp.Or(cmp.Compare(b.lag, a.lag), cmp.Compare(a.group, b.group), cmp.Compare(a.topic, b.topic), cmp.Compare(a.partition, b.partition))
	}
	slices.SortFunc(partitions, worstFirst)
	slices.SortFunc(topics, worstFirst)
	return partitions, topics
}
