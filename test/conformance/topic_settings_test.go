package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestTopicSettingsAreCheckedAgainstTheirTypesAndRanges(t *testing.T) {
	const overInt, overLong = "2147483648", "9223372036854775808"
	replicas := struct{ good, bad []string }{list("", "*", "0:1", "0:1, 1:2"), list("0", "a:b", "*,0:1", "0:1:2", "-1:1")}
	c := begin(t)
	for key, values := range map[string]struct{ good, bad []string }{
		"cleanup.policy":                          {list("", "compact", "delete,compact", "delete,delete"), list("Delete", "none", "compact;delete", "delete,", ",")},
		"compression.type":                        {list("producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"), list("", "none", "GZIP")},
		"compression.gzip.level":                  {list("-1", "1", "9"), list("-2", "0", "10")},
		"compression.lz4.level":                   {list("1", "17"), list("0", "18")},
		"compression.zstd.level":                  {list("-131072", "0", "22"), list("-131073", "23")},
		"delete.retention.ms":                     {list("0"), list("-1")},
		"file.delete.delay.ms":                    {list("0"), list("-1")},
		"flush.messages":                          {list("1"), list("0")},
		"flush.ms":                                {list("0"), list("-1")},
		"follower.replication.throttled.replicas": replicas,
		"leader.replication.throttled.replicas":   replicas,
		"index.interval.bytes":                    {list("0"), list("-1", overInt)},
		"local.retention.bytes":                   {list("-2", "-1", "5"), list("-3")},
		"local.retention.ms":                      {list("-2", "-1", "5"), list("-3")},
		"max.compaction.lag.ms":                   {list("1"), list("0")},
		"max.decompressed.message.bytes":          {list("1", "2147483639"), list("0", "2147483640")},
		"max.message.bytes":                       {list("0", "2147483647"), list("-1", overInt)},
		"message.timestamp.after.max.ms":          {list("0", maxLong), list("-1")},
		"message.timestamp.before.max.ms":         {list("0"), list("-1")},
		"message.timestamp.type":                  {list("CreateTime", "LogAppendTime"), list("createtime", "NoTimestampType")},
		"min.cleanable.dirty.ratio":               {list("0", "1", ".5", "1e-2"), list("-0.1", "1.1", "half", "")},
		"min.compaction.lag.ms":                   {list("0", maxLong), list("-1")},
		"min.insync.replicas":                     {list("1", "99"), list("0")},
		"preallocate":                             {list("true", "False", " TRUE "), list("", "1", "yes")},
		"remote.storage.enable":                   {list("false"), list("true")},
		"retention.bytes":                         {list("-5", "0", maxLong), list(overLong)},
		"retention.ms":                            {list("-1", "0", "+5", " 5 "), list("-2", "", "1.0", "1e3", "0x10", "1_000", "7d", overLong)},
		"segment.bytes":                           {list("1048576", "2147483647"), list("1048575", overInt)},
		"segment.index.bytes":                     {list("4"), list("3")},
		"segment.jitter.ms":                       {list("0"), list("-1")},
		"segment.ms":                              {list("1"), list("0")},
		"unclean.leader.election.enable":          {list("true"), list("no")},
		"message.format.version":                  {nil, list("3.0")},
		"Retention.ms":                            {nil, list("1")},
		"":                                        {nil, list("1")},
	} {
		c.run(key, func(c *client) {
			for want, values := range map[int16][]string{none: values.good, invalidConfig: values.bad} {
				for _, value := range values {
					result := c.validateTopic(newest(kmsg.CreateTopics), creation(freshName(), 1, 1, key+"="+value))
					equal(c, "error for value "+value, result.ErrorCode, want)
				}
			}
		})
	}
}

func TestTopicSettingsAreCheckedAgainstEachOther(t *testing.T) {
	c := begin(t)
	r := topicResource(c.newTopic(1, "max.compaction.lag.ms=100").name)
	v := newest(kmsg.IncrementalAlterConfigs)
	c.expectEdit(v, editing(r.edited(set("min.compaction.lag.ms=101"))), invalidConfig)
	c.expectEdit(v, editing(r.edited(set("min.compaction.lag.ms=101"), unset("max.compaction.lag.ms"))), none)
}
