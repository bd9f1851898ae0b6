package conformance

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The subtests take turns, since some of them change the broker.
func TestBrokerSettings(t *testing.T) {
	c := beginAlone(t, settings{
		"auto.create.topics.enable":                 "false",
		"delete.topic.enable":                       "false",
		"broker.rack":                               "attic",
		"num.partitions":                            "3",
		"log.retention.hours":                       "48",
		"message.max.bytes":                         "5000",
		"fetch.max.bytes":                           "1024",
		"socket.request.max.bytes":                  "100000",
		"max.request.partition.size.limit":          "2",
		"max.incremental.fetch.session.cache.slots": "0",
		"group.consumer.assignors":                  "range",
		"group.consumer.migration.policy":           "disabled",
		"offsets.topic.num.partitions":              "1",
		initialDelay:                                "300000",

		"transaction.max.timeout.ms":                                 "300000",
		"transaction.remove.expired.transaction.cleanup.interval.ms": "20",
		"transaction.state.log.min.isr":                              "1",
		"transaction.state.log.num.partitions":                       "2",
		"transaction.state.log.segment.bytes":                        "2000000",
		"transactional.id.expiration.ms":                             "200",
	})
	c.run("no topic is created on demand", noTopicIsCreatedOnDemand)
	c.run("no topic is deleted", noTopicIsDeleted)
	c.run("the rack is advertised", theRackIsAdvertised)
	c.run("topics take the default partition count", topicsTakeTheDefaultPartitionCount)
	c.run("requests and responses are capped", requestsAndResponsesAreCapped)
	c.run("a fetch goes without a session when there is no room", aFetchGoesWithoutASession)
	c.run("the first rebalance waits", theFirstRebalanceWaits)
	c.run("only the configured assignors serve", onlyTheConfiguredAssignorsServe)
	c.run("live groups do not migrate", liveGroupsDoNotMigrate)
	c.run("transactions", transactionSettings)
	c.run("topics inherit a setting given in another unit", topicsInheritASettingInAnotherUnit)
	c.run("the strongest source of a setting wins", theStrongestSourceWins)
	c.run("AlterConfigs replaces a broker's overrides", alterConfigsReplacesABrokersOverrides)
}

func noTopicIsCreatedOnDemand(c *client) {
	name := freshName()
	c.eachVersion(kmsg.Metadata, func(c *client, v int16) {
		equal(c, "error", only(c, c.metadata(v, creating(metadataRequest(name))).Topics).ErrorCode, unknownTopicOrPartition)
	})
	c.settle()
	equal(c, "the topic exists", c.exists(name), false)
}

func noTopicIsDeleted(c *client) {
	kept, missing := c.newTopic(1), freshName()
	c.eachVersion(kmsg.DeleteTopics, func(c *client, v int16) {
		code := int16(topicDeletionDisabled)
		if v < 3 {
			code = invalidRequest
		}
		expectAnyOrder(c, c.deleteTopics(v, byName(kept.name), byName(missing)),
			&kmsg.DeleteTopicsResponse{Topics: []deleted{{Topic: &kept.name, ErrorCode: code}, {Topic: &missing, ErrorCode: code}}})
	})
	c.settle()
	equal(c, "the topic exists", c.exists(kept.name), true)
}

func theRackIsAdvertised(c *client) {
	equal(c, "rack in Metadata", c.metadata(1, metadataRequest()).Brokers[0].Rack, new("attic"))
	equal(c, "rack in DescribeCluster", c.describeCluster(0, kmsg.NewPtrDescribeClusterRequest()).Brokers[0].Rack, new("attic"))
}

func topicsTakeTheDefaultPartitionCount(c *client) {
	equal(c, "partitions", c.validateTopic(newest(kmsg.CreateTopics), creation(freshName(), -1, -1)).NumPartitions, 3)
}

func requestsAndResponsesAreCapped(c *client) {
	known := c.newTopic(3)
	expect(c, c.describePage(100, nil, known.name), page(known.cursor(2), known.onPage(0, 1)))

	p := known.partition(0)
	c.append(p, sized(600, t0), sized(600, t0), sized(2000, t0))
	for offset, want := range map[int64]int{0: 1024, 2: 2000} {
		resp := c.fetch(newest(kmsg.Fetch), waiting(forever, 5000, fetchRequest(p.at(offset))))
		equal(c, "fetched bytes", len(only(c, only(c, resp.Topics).Partitions).RecordBatches), want)
	}

	request := c.prepare(newest(kmsg.Produce), produceRequest())
	c.write(resized(append(request, make([]byte, 4+100_000-len(request))...)))
	receive[*kmsg.ProduceResponse](c)
	c.write(binary.BigEndian.AppendUint32(nil, 100_001))
	c.expectClosed()
}

func aFetchGoesWithoutASession(c *client) {
	p := c.newPartition()
	expect(c, c.fetch(newest(kmsg.Fetch), inSession(0, 0, fetchRequest(p.at(0)))), fetchResponse(p.entry(p.fetched(0))))
}

func topicsInheritASettingInAnotherUnit(c *client) {
	r := topicResource(c.newTopic(1).name)
	equal(c, "the topic's setting", only(c, c.configsOf(r, "retention.ms")), entry("retention.ms", "172800000", long))

	c.alter(allBrokers, set("log.retention.ms=99000000"))
	equal(c, "the topic's setting", only(c, c.configsOf(r, "retention.ms")), entry("retention.ms", "99000000", long,
		source(fromCluster, "log.retention.ms", "99000000"),
		source(fromStartup, "log.retention.hours", "48"), source(fromDefault, "log.retention.hours", "168")))
	c.alter(allBrokers, unset("log.retention.ms"))
}

func theStrongestSourceWins(c *client) {
	const topicKey, brokerKey = "max.message.bytes", "message.max.bytes"
	p := c.newPartition()
	r := topicResource(p.name)
	sources := []synonym{
		source(fromTopic, topicKey, "2000"), source(fromBroker, brokerKey, "3000"), source(fromCluster, brokerKey, "4000"),
		source(fromStartup, brokerKey, "5000"), source(fromDefault, brokerKey, "1048588"),
	}
	expectStrongest := func(i int) {
		c.Helper()
		equal(c, "the topic's setting", only(c, c.configsOf(r, topicKey)), entry(topicKey, *sources[i].Value, integer, sources[i:]...))
		inherited := sources[max(i, 1):]
		equal(c, "the broker's setting", only(c, c.configsOf(thisBroker, brokerKey)), entry(brokerKey, *inherited[0].Value, integer, inherited...))
		limit := 2000 + 1000*i
		equal(c, "error at the limit", c.offer(p, sized(limit, t0)).ErrorCode, none)
		equal(c, "error past the limit", c.offer(p, sized(limit+1, t0)).ErrorCode, messageTooLarge)

		if onKafka() && *nodesFlag > 1 && inherited[0].Source == fromBroker {
			return // Its controller answers with the settings of its own node, which may be another.
		}
		created := c.validateTopic(newest(kmsg.CreateTopics), creation(freshName(), 1, 1)).Configs
		created = slices.DeleteFunc(created, func(s kmsg.CreateTopicsResponseTopicConfig) bool { return s.Name != topicKey })
		equal(c, "a new topic's setting", only(c, created),
			kmsg.CreateTopicsResponseTopicConfig{Name: topicKey, Value: inherited[0].Value, Source: int8(inherited[0].Source)})
	}

	holders := list(r, thisBroker, allBrokers)
	expectStrongest(len(holders))
	for i, holder := range slices.Backward(holders) {
		c.alter(holder, set(sources[i].Name+"="+*sources[i].Value))
		expectStrongest(i)
	}
	equal(c, "the setting for all brokers", only(c, c.configsOf(allBrokers, brokerKey)), entry(brokerKey, "4000", integer, sources[2]))
	for i, holder := range holders {
		c.alter(holder, unset(sources[i].Name))
		expectStrongest(i + 1)
	}
}

func alterConfigsReplacesABrokersOverrides(c *client) {
	c.eachVersion(kmsg.AlterConfigs, func(c *client, v int16) {
		c.alter(thisBroker, add("log.cleanup.policy=compact"))
		c.awaitOverrides(thisBroker, settings{"log.cleanup.policy": "delete,compact"})
		c.expectReplace(v, replacing(thisBroker.replacedBy("log.roll.ms=5000000")), none)
		c.awaitOverrides(thisBroker, settings{"log.roll.ms": "5000000"})
		c.expectReplace(v, replacing(thisBroker.replacedBy()), none)
		c.awaitOverrides(thisBroker, settings{})
	})
}

func TestIdleConnectionsAreClosed(t *testing.T) {
	c := beginAlone(t, settings{"connections.max.idle.ms": "500"})
	halfway := c.another()
	halfway.write(frame(0, apiVersionsRequest(), 1)[:9])
	c.expectClosed()
	halfway.expectClosed()
}
