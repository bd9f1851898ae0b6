package absurd

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"reflect"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
)

// records returns a batch whose checksum is right, whatever its header says.
func (d *draft) records() any {
	header := batch.Anonymous(batch.Codec(pick(d.dice, 0, 0, 0, 0, 1, 2, 3, 4)))
	at, records := place{d.topic.Name, d.partition}, make([]batch.Record, 1+d.below(3))
	if id := d.actor.knows["ProducerID"].(int64); id >= 0 && !d.oneIn(6) {
		header.ProducerID, header.ProducerEpoch = ids.ProducerID(id), ids.ProducerEpoch(d.actor.knows["ProducerEpoch"].(int16))
		header.BaseSequence, header.Transactional = d.actor.sequences[at], !d.oneIn(6)
	}
	for i := range records {
		records[i] = batch.Record{
			Timestamp: maybe(d, time.Now().UnixMilli()),
			Key:       maybe(d, []byte{'k', byte('0' + d.below(3))}),
			Value:     maybe(d, pick(d.dice, []byte("v"), nil, bytes.Repeat([]byte("v"), 300))),
		}
		if d.oneIn(4) {
			records[i].Headers = []batch.RecordHeader{{Key: maybe(d, "h"), Value: maybe(d, []byte("v"))}}
		}
	}

	var b kmsg.RecordBatch
	if err := b.ReadFrom(batch.Build(header, records...)); err != nil {
		panic(err)
	}
	for field, value := range reflect.ValueOf(&b).Elem().Fields() {
		if field.Name != "Length" && field.Name != "Records" && d.oneIn(d.sanity) {
			d.spoil(value, field.Name)
		}
	}
	d.sequences[at] = batch.AddSequence(b.FirstSequence, int32(len(records)))
	const checksumAt, checkedFrom = 17, 21
	sealed := b.AppendTo(nil)
	binary.BigEndian.PutUint32(sealed[checksumAt:], crc32.Checksum(sealed[checkedFrom:], crc32.MakeTable(crc32.Castagnoli)))
	return sealed
}

// embed returns a message of the consumer protocol, which brokers read in order to migrate a group.
func (d *draft) embed(message interface{ AppendTo([]byte) []byte }) []byte {
	v := reflect.ValueOf(message).Elem()
	d.fillStruct(v)
	v.FieldByName("Version").SetInt(int64(maybe(d, pick[int16](d.dice, 3, 2, 1, 0))))
	return message.AppendTo(nil)
}

func (d *draft) anotherResource() any {
	d.resource = pick(d.dice,
		kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeTopic,
		kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeGroupConfig, kmsg.ConfigResourceTypeBrokerLogger)
	return d.resource
}

// undescribed has settings that DescribeConfigs does not show until they are set, and those that make logs roll and shrink.
var undescribed = map[kmsg.ConfigResourceType][]string{
	kmsg.ConfigResourceTypeTopic:        {"internal.segment.bytes", "segment.ms", "cleanup.policy", "retention.ms"},
	kmsg.ConfigResourceTypeBroker:       {"listener.name.plaintext.max.connections", "leader.replication.throttled.rate", "follower.replication.throttled.rate"},
	kmsg.ConfigResourceTypeGroupConfig:  {"consumer.assignor.offload.enable"},
	kmsg.ConfigResourceTypeBrokerLogger: {"root"},
}

func (d *draft) anotherSetting() any {
	if d.setting = pick(d.dice, d.settings[d.resource]...); d.setting == "" || d.oneIn(6) {
		d.setting = pick(d.dice, undescribed[d.resource]...)
	}
	return d.setting
}

// words has the plausible values of settings that are no numbers.
var words = map[string][]string{
	"cleanup.policy": {"compact", "delete", "compact,delete", ""}, "log.cleanup.policy": {"compact", "compact,delete", ""},
	"compression.type": {"gzip", "snappy", "lz4", "zstd", "uncompressed"}, "durability": {"sync", "buffered"}, "log.durability": {"sync", "buffered"},
	"message.timestamp.type": {"LogAppendTime"}, "log.message.timestamp.type": {"LogAppendTime"},
	"leader.replication.throttled.replicas": {"*", "0:1,0:2", "99999999999:1"}, "follower.replication.throttled.replicas": {"*", "0:1,0:2"},
	// A shorter interval would be the busy loop that it asks for.
	"log.scrub.interval.ms": {"-1", "0", "1000", "9223372036854775807"},
	"cordoned.log.dirs":     {"/a", "/a,/b", "*"}, "max.connections.per.ip.overrides": {"127.0.1.100:1", "host.invalid:0"}, "root": {"DEBUG", "WARN"},
}

// settingValue is mostly of the setting's type, and as extreme as that allows.
func (d *draft) settingValue() any {
	if known := words[d.setting]; known != nil {
		return pick(d.dice, known...)
	}
	switch d.types[d.setting] {
	case kmsg.ConfigTypeBoolean:
		return fmt.Sprint(d.oneIn(2))
	case kmsg.ConfigTypeDouble:
		return pick(d.dice, fmt.Sprint(d.fraction()), "0.01", "Infinity", "4.9E-324")
	case kmsg.ConfigTypeString, kmsg.ConfigTypeList, kmsg.ConfigTypeClass, kmsg.ConfigTypePassword:
		return d.text()
	case kmsg.ConfigTypeLong:
		return fmt.Sprint(pick(d.dice, d.number(64), 0, 1, 1000))
	}
	return fmt.Sprint(pick(d.dice, d.number(32), 0, 1, 1000, 50_000))
}
