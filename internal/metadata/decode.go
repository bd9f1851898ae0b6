package metadata

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/odradek-mq/odradek/internal/ids"
)

// ErrNewerFormat marks metadata that only a later release can read.
var ErrNewerFormat = errors.New("the metadata was written by a newer release of Odradek; run that release")

// Replay is Apply for encoded records. It keeps no reference to data, and
// accepts any bytes without panicking.
func (im *Image) Replay(data []byte) (Change, error) {
	e := im.edit()
	if err := Decode(data, func(r Record) error { return r.apply(e) }); err != nil {
		return Change{}, err
	}
	return e.Change, nil
}

// Decode passes encoded records to each, until that fails. It gives ErrNewerFormat for
// whatever Replay would.
func Decode(data []byte, each func(Record) error) error {
	d := decoder{kbin.Reader{Src: data}}
	for len(d.Src) > 0 {
		position := len(data) - len(d.Src)
		record, err := d.record()
		if err == nil {
			err = each(record)
		}
		if err != nil {
			return fmt.Errorf("byte %d: %w", position, err)
		}
	}
	return nil
}

// decoder yields zeros once its input is bad, so one check per record is enough.
// Go evaluates the calls in a composite literal in order, which is field order.
type decoder struct {
	kbin.Reader
}

func (d *decoder) record() (Record, error) {
	kind, version := kind(d.Int8()), uint8(d.Int8())
	var record Record
	switch kind {
	case clusterKind:
		record = ClusterRecord{ID: d.VarintString(), Founder: ids.RaftID(d.Varlong())}
	case featureKind:
		record = FeatureRecord{Name: d.VarintString(), Level: int16(d.Varint())}
	case brokerKind:
		record = BrokerRecord{Broker: d.broker()}
	case brokerConfigsKind:
		record = BrokerConfigsRecord{Node: d.node(), Configs: d.configs()}
	case topicKind:
		record = TopicRecord{ID: d.Uuid(), Name: d.VarintString()}
	case topicConfigsKind:
		record = TopicConfigsRecord{Topic: d.Uuid(), Configs: d.configs()}
	case partitionKind:
		record = PartitionRecord{Topic: d.Uuid(), Index: d.Varint(), Partition: d.partition()}
	case removeTopicKind:
		record = RemoveTopicRecord{ID: d.Uuid()}
	case producerIDsKind:
		record = ProducerIDsRecord{Next: ids.ProducerID(d.Varlong())}
	case groupConfigsKind:
		record = GroupConfigsRecord{Group: d.VarintString(), Configs: d.configs()}
	case removeBrokerKind:
		record = RemoveBrokerRecord{Node: d.node()}
	case brokerEpochsKind:
		record = BrokerEpochsRecord{Last: ids.BrokerEpoch(d.Varlong())}
	case memberKind:
		record = MemberRecord{Member: d.member()}
	case removeMemberKind:
		record = RemoveMemberRecord{Node: d.node()}
	case levelsLostKind:
		record = LevelsLostRecord{Total: d.Varlong()}
	case aclKind:
		record = d.aclRecord()
	case scramKind:
		record = d.scramRecord()
	case scramSecretKind:
		record = ScramSecretRecord{Secret: d.VarintString()}
	case quotaKind:
		record = d.quotaRecord()
	default:
		return nil, fmt.Errorf("%w: record type %d is unknown", ErrNewerFormat, kind)
	}
	if version > recordVersion {
		return nil, fmt.Errorf("%w: %T is at version %d, and this build knows up to %d",
			ErrNewerFormat, record, version, recordVersion)
	}
	if !d.Ok() || version == 0 {
		return nil, fmt.Errorf("%T is cut short or malformed", record)
	}
	if feature, ok := record.(FeatureRecord); ok {
		return record, feature.checkFormat()
	}
	return record, nil
}

func (d *decoder) broker() Broker {
	return Broker{
		ID:                   d.node(),
		Epoch:                ids.BrokerEpoch(d.Varlong()),
		Endpoints:            list(d, d.endpoint),
		Rack:                 d.VarintString(),
		Dirs:                 list(d, d.dir),
		Fenced:               d.Bool(),
		Stopping:             d.Bool(),
		Incarnation:          d.Uuid(),
		MinISR:               d.Varint(),
		OffsetsReplicas:      d.Varint(),
		TransactionsReplicas: d.Varint(),
		OfflineDirs:          list(d, d.dir),
		DirsEpoch:            d.Varlong(),
		Cordoned:             d.Bool(),
	}
}

func (d *decoder) member() Member {
	return Member{
		RaftID:       ids.RaftID(d.Varlong()),
		Node:         d.node(),
		Dir:          d.dir(),
		Endpoint:     d.endpoint(),
		Controller:   d.Bool(),
		Voter:        d.Bool(),
		Seat:         Seat(d.Varint()),
		WantedVoters: d.Varint(),
		Seedless:     d.Bool(),
		FormatLevel:  int16(d.Varint()),
	}
}

func (d *decoder) endpoint() Endpoint {
	return Endpoint{Listener: d.VarintString(), Host: d.VarintString(), Port: d.Varint(), Protocol: d.VarintString()}
}

func (d *decoder) partition() Partition {
	return Partition{
		Replicas:       list(d, d.replica),
		ISR:            list(d, d.node),
		Leader:         d.node(),
		LeaderEpoch:    ids.LeaderEpoch(d.Varint()),
		PartitionEpoch: ids.PartitionEpoch(d.Varint()),
		MinISR:         d.Varint(),
		Lowering:       d.Bool(),
		ELR:            list(d, d.node),
		LastELR:        list(d, d.candidate),
		RunnersUp:      list(d, d.node),
		Move:           d.move(),
	}
}

func (d *decoder) candidate() Candidate {
	return Candidate{Node: d.node(), Epoch: ids.LeaderEpoch(d.Varint()), End: ids.Offset(d.Varlong())}
}

func (d *decoder) move() *Move {
	if !d.Bool() {
		return nil
	}
	return &Move{Adding: list(d, d.node), Removing: list(d, d.node), Original: list(d, d.node)}
}

func (d *decoder) replica() Replica { return Replica{Node: d.node(), Dir: d.dir()} }
func (d *decoder) node() ids.NodeID { return ids.NodeID(d.Varint()) }
func (d *decoder) dir() ids.DirID   { return d.Uuid() }

func (d *decoder) configs() map[string]string {
	n := d.VarintArrayLen()
	if n <= 0 {
		return nil
	}
	configs := make(map[string]string)
	for range n {
		key := d.VarintString()
		configs[key] = d.VarintString()
	}
	return configs
}

// list reads a count, which kbin holds to the bytes that are left, and then
// that many items.
func list[T any](d *decoder, item func() T) []T {
	n := d.VarintArrayLen()
	if n <= 0 {
		return nil
	}
	items := make([]T, n)
	for i := range items {
		items[i] = item()
	}
	return items
}
