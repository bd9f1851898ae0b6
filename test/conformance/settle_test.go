package conformance

import "github.com/twmb/franz-go/pkg/kmsg"

// settle waits until the client's node acts on every change that has been
// acknowledged, so that a test can check that something did not happen.
func (c *client) settle() {
	c.Helper()
	c.awaitNewerMetadata()
	c.awaitPublished()
}

// awaitPublished waits until every part of the client's node acts on the metadata that the node has shown.
//
// One thread of Kafka's hands each image of the metadata to the cache that answers
// Metadata and DescribeConfigs, then to the replicas, the elections of coordinators and
// the holders of settings, and last to the group coordinator's queues, where it is ahead
// of any later request. Only then does it take the next image, which is thus the proof.
// Odradek has to do without the wait.
func (c *client) awaitPublished() {
	c.Helper()
	if onKafka() {
		c.awaitNewerMetadata()
	}
}

// awaitNewerMetadata makes a change that concerns no test, and waits until the client's node shows it.
func (c *client) awaitNewerMetadata() {
	c.Helper()
	const key = "share.isolation.level"
	witness := groupResource(freshGroup())
	c.expectEdit(newest(kmsg.IncrementalAlterConfigs), editing(witness.edited(set(key+"=read_committed"))), none)
	eventually(c, "the source of a new setting", kmsg.ConfigSourceGroupConfig, func() kmsg.ConfigSource { return only(c, c.configsOf(witness, key)).Source })
}
