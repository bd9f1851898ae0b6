package conformance

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func groupResource(name string) resource { return resource{kmsg.ConfigResourceTypeGroupConfig, name} }

func TestAnyGroupIsDescribedWithTheDefaults(t *testing.T) {
	c := begin(t)
	inherited := func(name, value string, kind kmsg.ConfigType) configEntry {
		return entry(name, value, kind, source(fromDefault, "group."+name, value))
	}
	own := func(name, value string, kind kmsg.ConfigType) configEntry {
		return entry(name, value, kind, source(fromDefault, name, value))
	}
	const number, text, flag = kmsg.ConfigTypeInt, kmsg.ConfigTypeString, kmsg.ConfigTypeBoolean
	r := groupResource(freshGroup())
	expectAnyOrder(c, c.describeConfigs(newest(kmsg.DescribeConfigs), r.keys()), describeConfigsResponse(r.described(none,
		inherited("consumer.assignment.interval.ms", "1000", number),
		inherited("consumer.heartbeat.interval.ms", "5000", number),
		inherited("consumer.session.timeout.ms", "45000", number),
		own("errors.deadletterqueue.copy.record.enable", "false", flag),
		own("errors.deadletterqueue.topic.name", "", text),
		inherited("share.assignment.interval.ms", "1000", number),
		own("share.auto.offset.reset", "latest", text),
		inherited("share.delivery.count.limit", "5", number),
		inherited("share.heartbeat.interval.ms", "5000", number),
		own("share.isolation.level", "read_uncommitted", text),
		inherited("share.partition.max.record.locks", "2000", number),
		inherited("share.record.lock.duration.ms", "30000", number),
		own("share.renew.acknowledge.enable", "true", flag),
		inherited("share.session.timeout.ms", "45000", number),
		inherited("streams.assignment.interval.ms", "1000", number),
		entry("streams.assignor.name", "sticky", text, source(fromDefault, "group.streams.assignors", "sticky")),
		inherited("streams.heartbeat.interval.ms", "5000", number),
		inherited("streams.initial.rebalance.delay.ms", "3000", number),
		inherited("streams.num.standby.replicas", "0", number),
		inherited("streams.rack.aware.assignment.tags", "", kmsg.ConfigTypeList),
		inherited("streams.session.timeout.ms", "45000", number),
	)))
}

func TestAGroupsSettingsAreEditedReplacedAndListed(t *testing.T) {
	const session, offload = "consumer.session.timeout.ms", "consumer.assignor.offload.enable"
	c, r := begin(t), groupResource(freshGroup()+": any text")
	listed := func() bool {
		return slices.ContainsFunc(c.listConfigResources(1, r.kind).ConfigResources,
			func(l kmsg.ListConfigResourcesResponseConfigResource) bool { return l.Name == r.name })
	}
	c.alter(r, set(session+"=050000"), set(offload+"=FALSE"), set("share.isolation.level=read_committed"))
	c.awaitOverrides(r, settings{session: "50000", offload: "FALSE", "share.isolation.level": "read_committed"})
	equal(c, "listed", listed(), true)

	c.expectReplace(newest(kmsg.AlterConfigs), replacing(r.replacedBy(session+"=55000")), none)
	c.awaitOverrides(r, settings{session: "55000"})

	c.alter(r, unset(session))
	c.awaitOverrides(r, settings{})
	equal(c, "listed with no settings", listed(), false)
}

func TestAlteringAGroupRefuses(t *testing.T) {
	c := begin(t)
	for _, e := range []edit{
		set("nonsense=1"),
		set("group.consumer.session.timeout.ms=50000"),
		set("consumer.session.timeout.ms=soon"),
		set("consumer.session.timeout.ms=60001"),
		set("consumer.heartbeat.interval.ms=0"),
		set("consumer.assignment.interval.ms=15001"),
		set("share.delivery.count.limit=11"),
		set("share.isolation.level=none"),
		add("consumer.session.timeout.ms=50000"),
	} {
		c.expectEdit(newest(kmsg.IncrementalAlterConfigs), editing(groupResource(freshGroup()).edited(e)), invalidConfig)
	}
}
