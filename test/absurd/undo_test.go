package absurd

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// undo takes back what requests have rightly been granted, and that would keep a sound client from working.
func (r *run) undo() {
	r.removeOverrides(func(string) bool { return true })
	for _, name := range []string{metadata.OffsetsTopic, metadata.TransactionsTopic} {
		if r.image().Topic(name) == nil {
			continue
		}
		r.eventually("reset the settings of "+name, func() error {
			_, err := ask[*kmsg.AlterConfigsResponse](r.cluster, 1, &kmsg.AlterConfigsRequest{Version: 2, Resources: []kmsg.AlterConfigsRequestResource{{
				ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name,
				Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "cleanup.policy", Value: new("compact")}},
			}}})
			return err
		})
	}
}

// overrides returns the deletions of some dynamic settings, by the node to ask.
func (r *run) overrides(which func(setting string) bool) map[int][]kmsg.IncrementalAlterConfigsRequestResource {
	found := map[int][]kmsg.IncrementalAlterConfigsRequestResource{}
	add := func(id int, name string, set map[string]string) {
		resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: name}
		for setting := range set {
			// The cluster's minimum ISR cannot be removed, and is capped by the number of replicas.
			if which(setting) && setting != "min.insync.replicas" {
				resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: setting, Op: kmsg.IncrementalAlterConfigOpDelete})
			}
		}
		if len(resource.Configs) > 0 {
			found[id] = append(found[id], resource)
		}
	}
	add(1, "", r.image().ClusterConfigs())
	for _, m := range r.machines {
		add(m.id, fmt.Sprint(m.id), m.node.Image().BrokerConfigs(ids.NodeID(m.id)))
	}
	return found
}

func (r *run) removeOverrides(which func(setting string) bool) {
	r.eventually("remove the brokers' settings", func() (failures error) {
		for id, resources := range r.overrides(which) {
			_, err := ask[*kmsg.IncrementalAlterConfigsResponse](r.cluster, id, &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: resources})
			failures = errors.Join(failures, err)
		}
		return failures
	})
}

func (r *run) quotas() []kmsg.DescribeClientQuotasResponseEntry {
	resp, err := ask[*kmsg.DescribeClientQuotasResponse](r.cluster, 1, &kmsg.DescribeClientQuotasRequest{Version: 1})
	if err != nil {
		r.t.Fatalf("cannot describe the quotas: %v", err)
	}
	return resp.Entries
}

func (r *run) removeQuotas() {
	r.eventually("remove the quotas", func() error {
		req := &kmsg.AlterClientQuotasRequest{Version: 1}
		for _, quota := range r.quotas() {
			var entry kmsg.AlterClientQuotasRequestEntry
			for _, e := range quota.Entity {
				entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity(e))
			}
			for _, v := range quota.Values {
				entry.Ops = append(entry.Ops, kmsg.AlterClientQuotasRequestEntryOp{Key: v.Key, Remove: true})
			}
			req.Entries = append(req.Entries, entry)
		}
		_, err := ask[*kmsg.AlterClientQuotasResponse](r.cluster, 1, req)
		return err
	})
}

// allowFor notes the harm that a request is entitled to do.
func (r *run) allowFor(req kmsg.Request) {
	switch req := req.(type) {
	case *kmsg.UnregisterBrokerRequest:
		r.unregistering.Store(true)
	case *kmsg.WriteTxnMarkersRequest:
		// As in Kafka, such a marker fences the true coordinator, whose transactions then stay open there.
		for _, marker := range req.Markers {
			for _, topic := range marker.Topics {
				for _, index := range topic.Partitions {
					if marker.CoordinatorEpoch > 0 {
						r.forged[place{topic.Topic, index}] = true
					}
				}
			}
		}
	}
}

// watchOffsetsTopic notices the requests that cost every group its offsets, in Kafka too.
func (r *run) watchOffsetsTopic() {
	for _, m := range r.machines {
		topic := m.node.Image().Topic(metadata.OffsetsTopic)
		if topic == nil || topic.ID != r.offsetsTopic || topic.NumPartitions() != internalPartitions || topic.Configs["cleanup.policy"] != "compact" {
			r.offsetsForfeit = true
		}
	}
}
