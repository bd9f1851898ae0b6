package txn

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/ids"
)

// The records are Kafka's, since tools read them. Each holds all of one id's state.
const (
	keyVersion, valueVersion = 0, 1

	// protocolV2 is the transaction.version that raises the epoch at every end.
	protocolV2 = 2

	// previousEpochTag holds what Kafka keeps only in memory, so that a repeated
	// InitProducerId is recognised after a failover too. Its tools skip the tag.
	previousEpochTag = 32000

	// maxGrowth is more than a record can gain between adding a partition and the
	// transaction's end: the tags, and the framing of a batch with no other record.
	maxGrowth = 160
)

func encodeKey(id string) []byte {
	const fixedBytes = 4
	key := kmsg.TxnMetadataKey{Version: keyVersion, TransactionalID: id}
	return key.AppendTo(make([]byte, 0, fixedBytes+len(id)))
}

func decodeKey(encoded []byte) (string, error) {
	var key kmsg.TxnMetadataKey
	if key.ReadFrom(encoded) != nil || key.Version != keyVersion {
		return "", fmt.Errorf("the key %.40x is not that of a transactional id", encoded)
	}
	return key.TransactionalID, nil
}

func encodeValue(i identity, partitions partitionSet) []byte {
	v := kmsg.NewTxnMetadataValue()
	v.Version, v.State, v.TimeoutMillis = valueVersion, kmsg.TransactionState(i.state), i.timeoutMs
	v.ProducerID, v.ProducerEpoch = int64(i.producerID), int16(i.epoch)
	v.PreviousProducerID, v.NextProducerID = int64(i.previousID), int64(i.nextID)
	v.LastUpdateTimestamp, v.StartTimestamp = i.updatedMs, i.startMs
	if i.v2 {
		v.ClientTransactionVersion = protocolV2
	}
	if i.previousEpoch != ids.NoProducerEpoch {
		v.UnknownTags.Set(previousEpochTag, binary.BigEndian.AppendUint16(nil, uint16(i.previousEpoch)))
	}
	if i.state != Empty {
		v.Topics = []kmsg.TxnMetadataValueTopic{}
	}
	for _, p := range partitions {
		if n := len(v.Topics); n == 0 || v.Topics[n-1].Topic != p.Topic {
			v.Topics = append(v.Topics, kmsg.TxnMetadataValueTopic{Topic: p.Topic})
		}
		topic := &v.Topics[len(v.Topics)-1]
		topic.Partitions = append(topic.Partitions, p.Index)
	}
	const usualBytes = 128
	return v.AppendTo(make([]byte, 0, usualBytes))
}

func decodeValue(encoded []byte) (identity, partitionSet, error) {
	var v kmsg.TxnMetadataValue
	switch err := v.ReadFrom(encoded); {
	case v.Version < 0 || v.Version > valueVersion:
		return identity{}, nil, fmt.Errorf("its record has version %d, which this release cannot read", v.Version)
	case err != nil:
		return identity{}, nil, errors.New("its record is cut off")
	case State(v.State) < Empty || State(v.State) > CompleteAbort:
		return identity{}, nil, fmt.Errorf("its record has the unknown state %d", v.State)
	}
	i := identity{
		producerID: ids.ProducerID(v.ProducerID), epoch: ids.ProducerEpoch(v.ProducerEpoch),
		previousID: ids.ProducerID(v.PreviousProducerID), previousEpoch: ids.NoProducerEpoch, nextID: ids.ProducerID(v.NextProducerID),
		updatedMs: v.LastUpdateTimestamp, startMs: v.StartTimestamp, timeoutMs: v.TimeoutMillis,
		state: State(v.State), v2: v.ClientTransactionVersion >= protocolV2,
	}
	v.UnknownTags.Each(func(tag uint32, field []byte) {
		if tag == previousEpochTag && len(field) == 2 {
			i.previousEpoch = ids.ProducerEpoch(binary.BigEndian.Uint16(field))
		}
	})
	var partitions []Partition
	for _, topic := range v.Topics {
		for _, index := range topic.Partitions {
			partitions = append(partitions, Partition{Topic: topic.Topic, Index: index})
		}
	}
	return i, partitionSet(nil).with(partitions), nil
}
