package brokertest_test

import (
	"errors"
	"net"
	"syscall"
	"testing"

	"github.com/odradek-mq/odradek/brokertest"
)

// leaderless counts the partitions of the only topic that a lone node does not lead.
func leaderless(t *testing.T, c *brokertest.Cluster) (n int) {
	t.Helper()
	for _, p := range metadataAt(t, c.Addrs()[0]).Topics[0].Partitions {
		if p.Leader < 0 {
			n++
		}
	}
	return n
}

func TestAFailedDiskCostsItsPartitionsAcrossRestartsUntilItIsRepaired(t *testing.T) {
	t.Parallel()
	records := brokertest.TopicRecords(brokertest.Record{Partition: 0}, brokertest.Record{Partition: 1})
	c := brokertest.Start(t, brokertest.WithDisks(2), brokertest.WithTopic("t", 2, records))
	c.FailDisk(0, 1)
	if n := leaderless(t, c); n != 1 {
		t.Errorf("%d partitions have no leader, want 1", n)
	}
	c.Restart(0)
	c.FailDisk(0, 1)
	if n := leaderless(t, c); n != 1 {
		t.Errorf("after a restart, %d partitions have no leader, want 1", n)
	}

	c.RepairDisk(0, 1)
	c.RepairDisk(0, 1)
	if n := leaderless(t, c); n != 0 {
		t.Errorf("%d partitions still have no leader", n)
	}
	consume(t, c, 2)
}

func TestANodeStopsWithTheDiskOfItsMetadata(t *testing.T) {
	t.Parallel()
	for _, disks := range []int{1, 2} {
		c := brokertest.Start(t, brokertest.WithDisks(disks), brokertest.WithTopic("t", 1))
		produce(t, c)
		c.FailDisk(0, 0)
		if _, err := net.Dial("tcp", c.Addrs()[0]); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("dialling the node: got %v", err)
		}
		c.RepairDisk(0, 0)
		c.Restart(0)
		if offset := produce(t, c); offset != 1 {
			t.Errorf("the second record got offset %d", offset)
		}
	}
}

func TestAnotherNodeLeadsWhenTheLeadersDiskFails(t *testing.T) {
	t.Parallel()
	c := startThree(t, brokertest.WithDisks(2), brokertest.WithSettings(map[string]string{"cordoned.log.dirs": "/disk0"}))
	leader := c.Leader("t", 0)
	c.FailDisk(leader, 1)
	if c.Leader("t", 0) == leader {
		t.Error("the node leads without its disk")
	}
	produce(t, c)
	c.RepairDisk(leader, 1)
	c.MoveLeader("t", 0, leader)
	consume(t, c, 1)
}
