package metadata

import (
	"iter"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/odradek-mq/odradek/internal/ids"
)

// recordVersion is that of every type of record. A type that changes gets the FormatLevel
// which allows the change as its version.
const recordVersion = 1

// Encode returns records in the form that docs/metadata.md describes. Equal
// records give equal bytes.
func Encode(records iter.Seq[Record]) []byte {
	var e encoder
	for record := range records {
		e.buf = append(e.buf, byte(record.kind()), recordVersion)
		record.encode(&e)
	}
	return e.buf
}

type encoder struct {
	buf []byte
}

func (e *encoder) int(v int64)     { e.buf = kbin.AppendVarlong(e.buf, v) }
func (e *encoder) count(n int)     { e.int(int64(n)) }
func (e *encoder) bool(v bool)     { e.buf = kbin.AppendBool(e.buf, v) }
func (e *encoder) string(s string) { e.buf = kbin.AppendVarintString(e.buf, s) }
func (e *encoder) id(id [16]byte)  { e.buf = kbin.AppendUuid(e.buf, id) }

func (e *encoder) configs(configs map[string]string) {
	e.count(len(configs))
	for _, key := range slices.Sorted(maps.Keys(configs)) {
		e.string(key)
		e.string(configs[key])
	}
}

func (e *encoder) nodes(nodes []ids.NodeID) {
	e.count(len(nodes))
	for _, node := range nodes {
		e.int(int64(node))
	}
}

func (e *encoder) dirs(dirs []ids.DirID) {
	e.count(len(dirs))
	for _, dir := range dirs {
		e.id(dir)
	}
}

func (e *encoder) endpoint(endpoint Endpoint) {
	e.string(endpoint.Listener)
	e.string(endpoint.Host)
	e.int(int64(endpoint.Port))
	e.string(endpoint.Protocol)
}

func (r ClusterRecord) encode(e *encoder) {
	e.string(r.ID)
	e.int(int64(r.Founder))
}

func (r FeatureRecord) encode(e *encoder) {
	e.string(r.Name)
	e.int(int64(r.Level))
}

func (r LevelsLostRecord) encode(e *encoder) { e.int(r.Total) }

func (r BrokerRecord) encode(e *encoder) {
	e.int(int64(r.Broker.ID))
	e.int(int64(r.Broker.Epoch))
	e.count(len(r.Broker.Endpoints))
	for _, endpoint := range r.Broker.Endpoints {
		e.endpoint(endpoint)
	}
	e.string(r.Broker.Rack)
	e.dirs(r.Broker.Dirs)
	e.bool(r.Broker.Fenced)
	e.bool(r.Broker.Stopping)
	e.id(r.Broker.Incarnation)
	e.int(int64(r.Broker.MinISR))
	e.int(int64(r.Broker.OffsetsReplicas))
	e.int(int64(r.Broker.TransactionsReplicas))
	e.dirs(r.Broker.OfflineDirs)
	e.int(r.Broker.DirsEpoch)
	e.bool(r.Broker.Cordoned)
}

func (r BrokerConfigsRecord) encode(e *encoder) {
	e.int(int64(r.Node))
	e.configs(r.Configs)
}

func (r TopicRecord) encode(e *encoder) {
	e.id(r.ID)
	e.string(r.Name)
}

func (r TopicConfigsRecord) encode(e *encoder) {
	e.id(r.Topic)
	e.configs(r.Configs)
}

func (r PartitionRecord) encode(e *encoder) {
	e.id(r.Topic)
	e.int(int64(r.Index))
	e.count(len(r.Partition.Replicas))
	for _, replica := range r.Partition.Replicas {
		e.int(int64(replica.Node))
		e.id(replica.Dir)
	}
	e.nodes(r.Partition.ISR)
	e.int(int64(r.Partition.Leader))
	e.int(int64(r.Partition.LeaderEpoch))
	e.int(int64(r.Partition.PartitionEpoch))
	e.int(int64(r.Partition.MinISR))
	e.bool(r.Partition.Lowering)
	e.nodes(r.Partition.ELR)
	e.count(len(r.Partition.LastELR))
	for _, candidate := range r.Partition.LastELR {
		e.int(int64(candidate.Node))
		e.int(int64(candidate.Epoch))
		e.int(int64(candidate.End))
	}
	e.nodes(r.Partition.RunnersUp)
	e.bool(r.Partition.Move != nil)
	if move := r.Partition.Move; move != nil {
		e.nodes(move.Adding)
		e.nodes(move.Removing)
		e.nodes(move.Original)
	}
}

func (r RemoveTopicRecord) encode(e *encoder) { e.id(r.ID) }

func (r ProducerIDsRecord) encode(e *encoder) { e.int(int64(r.Next)) }

func (r GroupConfigsRecord) encode(e *encoder) {
	e.string(r.Group)
	e.configs(r.Configs)
}

func (r RemoveBrokerRecord) encode(e *encoder) { e.int(int64(r.Node)) }

func (r BrokerEpochsRecord) encode(e *encoder) { e.int(int64(r.Last)) }

func (r MemberRecord) encode(e *encoder) {
	e.int(int64(r.Member.RaftID))
	e.int(int64(r.Member.Node))
	e.id(r.Member.Dir)
	e.endpoint(r.Member.Endpoint)
	e.bool(r.Member.Controller)
	e.bool(r.Member.Voter)
	e.int(int64(r.Member.Seat))
	e.int(int64(r.Member.WantedVoters))
	e.bool(r.Member.Seedless)
	e.int(int64(r.Member.FormatLevel))
}

func (r RemoveMemberRecord) encode(e *encoder) { e.int(int64(r.Node)) }
