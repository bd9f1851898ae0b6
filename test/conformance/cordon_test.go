package conformance

import (
	"path/filepath"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	cordonKey = "cordoned.log.dirs"
	// cordonShownFrom is the first version of DescribeLogDirs that has IsCordoned.
	cordonShownFrom = 5
)

func (c *client) cordonedDirs() (paths []string) {
	c.Helper()
	for _, dir := range c.describeLogDirs(cordonShownFrom, []logsAsked{}).Dirs {
		if dir.IsCordoned {
			paths = append(paths, dir.Dir)
		}
	}
	return paths
}

// cordon edits the setting, and checks which directories that leaves cordoned.
func (c *client) cordon(e edit, want ...string) {
	c.Helper()
	c.alter(thisBroker, e)
	equal(c, "cordoned directories", c.cordonedDirs(), want)
}

// awaitPlacement waits until the controller answers a new topic with the code.
func (c *client) awaitPlacement(code int16) {
	c.Helper()
	eventually(c, "CreateTopics error", code, func() int16 {
		return c.validateTopic(newest(kmsg.CreateTopics), creation(freshName(), 1, 1)).ErrorCode
	})
}

func cordonsAreValidated(c *client, d disks) {
	for _, value := range list(d[0]+"x", d[0]+"/", filepath.Base(d[0]), d[0]+",nowhere", "*,"+d[0], d[0]+",,"+d[1], d[0]+","+d[0]) {
		c.expectEdit(newest(kmsg.IncrementalAlterConfigs), editing(thisBroker.edited(set(cordonKey+"="+value))), invalidRequest)
		c.expectReplace(newest(kmsg.AlterConfigs), replacing(thisBroker.replacedBy(cordonKey+"="+value)), invalidRequest)
	}
	c.expectEdit(newest(kmsg.IncrementalAlterConfigs), editing(thisBroker.edited(set(cordonKey+"=*,*"))), invalidRequest)
	// Paths belong to one broker.
	c.expectEdit(newest(kmsg.IncrementalAlterConfigs), editing(brokerResource("").edited(set(cordonKey+"=*"))), invalidRequest)
	c.settle()
	equal(c, "cordoned directories", c.cordonedDirs(), nil)

	c.cordon(set(cordonKey+"="+d[1]+" , "+d[0]), d[0], d[1])
	c.cordon(set(cordonKey+"="+d[1]+","+d[0]), d[0], d[1])
	c.cordon(subtract(cordonKey+"="+d[0]), d[1])
	c.cordon(add(cordonKey+"="+d[2]), d[1], d[2])
	c.cordon(set(cordonKey + "="))
	c.cordon(unset(cordonKey))
}

func aCordonedDirectoryTakesNothingNew(c *client, d disks) {
	inside, outside := c.newPartitionIn(d[0]), c.newPartitionIn(d[2])
	c.cordon(set(cordonKey+"="+strings.Join(d[:2], ",")), d[0], d[1])

	equal(c, "partitions by directory", c.spreadOf(c.newTopic(6), 6), map[string]int{d[2]: 6})
	missing := missingTopic().partition(0)
	c.eachVersion(kmsg.AlterReplicaLogDirs, func(c *client, v int16) {
		c.expectDirMoves(v, codes{inside: invalidReplicaAssignment, outside: invalidReplicaAssignment, missing: invalidReplicaAssignment},
			into(d[0], inside, outside, missing))
	})

	// What it holds is served, and may leave.
	stored := c.append(inside, counted(2))
	c.moveTo(inside, d[2])
	equal(c, "batches", c.readAll(inside), stored)

	c.cordon(unset(cordonKey))
	c.moveTo(outside, d[0])
}

func aCordonedBrokerTakesNothingNew(c *client, d disks) {
	for _, all := range list("*", strings.Join(d[:], ",")) {
		p := c.newPartition()
		c.cordon(set(cordonKey+"="+all), d[:]...)
		c.awaitPlacement(invalidReplicationFactor)

		v := newest(kmsg.CreateTopics)
		equal(c, "error for a placed topic", only(c, c.createTopics(v, creation(freshName(), 1, 1)).Topics).ErrorCode, invalidReplicationFactor)
		equal(c, "error for an assigned topic",
			only(c, c.createTopics(v, placed(creation(freshName(), -1, -1), on(0, nodeID))).Topics).ErrorCode, invalidReplicaAssignment)
		v = newest(kmsg.CreatePartitions)
		equal(c, "error for a placed partition", only(c, c.createPartitions(v, false, p.growTo(2)).Topics).ErrorCode, invalidReplicationFactor)
		equal(c, "error for an assigned partition",
			only(c, c.createPartitions(v, false, p.growTo(2, ids(nodeID))).Topics).ErrorCode, invalidReplicaAssignment)
		c.expectReassign(newest(kmsg.AlterPartitionAssignments), reassignment(p.to(nodeID)), invalidReplicaAssignment)
		c.append(p, counted(1))

		c.cordon(unset(cordonKey))
		c.awaitPlacement(none)
	}
}
