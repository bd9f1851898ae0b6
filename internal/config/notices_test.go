package config

import (
	"log/slog"
	"testing"
)

func TestASettingThatWillNotDoWhatItSaysGetsOneWarning(t *testing.T) {
	set := func(pairs ...string) Sources { return Sources{Set: pairs} }
	for _, c := range []struct {
		src   Sources
		words string
	}{
		{set("default.replication.factor=3"), "default.replication.factor (--set): a topic that asks for no"},
		{set("num.partitions=10001"), "at most 10000"},
		{set("transaction.state.log.num.partitions=10001"), "__transaction_state cannot be created, and transactions need it: want at most 10000"},
		{set("transaction.state.log.segment.bytes=1048575"), "__transaction_state cannot be created, and transactions need it: want a whole number from 1048576"},
		{set("offsets.topic.num.partitions=10001"), "offsets.topic.num.partitions (--set): __consumer_offsets cannot be created"},
		{set("offsets.topic.segment.bytes=100"), "offsets.topic.segment.bytes (--set): __consumer_offsets cannot be created"},
		{set("log.retention.hours=1", "log.retention.ms=5"), "log.retention.hours (--set): setting ignored: log.retention.ms"},
		{set("log.roll.hours=1", "log.roll.ms=5"), "log.roll.hours (--set): setting ignored: log.roll.ms"},
		{set("log.dir=a", "log.dirs=b"), "log.dir (--set): setting ignored: log.dirs"},
		{Sources{Set: []string{"log.dirs=a"}, DataDir: "d"}, "log.dirs (--set): setting ignored"},
		{Sources{Set: []string{"log.dir=a"}, DataDir: "d"}, "log.dir (--set): setting ignored"},
		{Sources{Env: []string{"KAFKA_NODE_ID=1", "KAFKA_CFG_NODE_ID=2"}}, "(KAFKA_CFG_NODE_ID): setting repeated"},
		{Sources{Env: []string{"KAFKA_BROKER_RACK=a", "KAFKA_CFG_BROKER_RACK=b"}}, "(KAFKA_CFG_BROKER_RACK): setting repeated"},
	} {
		_, notices := mustLoad(t, c.src)
		expect(t, c.words, len(notices), 1)
		expectWords(t, lines(notices, slog.LevelWarn), c.words)
	}
	_, notices := mustLoad(t, set("default.replication.factor=1", "num.partitions=10000", "log.cleanup.policy=delete", "log.roll.hours=1",
		"transaction.state.log.num.partitions=10000", "transaction.state.log.segment.bytes=1048576"))
	expect(t, "notices", notices, nil)
}

func TestBitnamiVariablesAreTheSameSettings(t *testing.T) {
	b, _ := mustLoad(t, Sources{Env: []string{"KAFKA_CFG_NODE_ID=7"}})
	expect(t, "node", b.NodeID, 7)
	for _, variable := range []string{"KAFKA_CFG_ZOOKEEPER_CONNECT=zk:2181", "KAFKA_CFG_AUTHORIZER_CLASS_NAME=x"} {
		expectFault(t, Sources{Env: []string{variable}}, "KAFKA_CFG_", "cannot be honoured")
	}
}
