package conformance

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	logsAsked = kmsg.DescribeLogDirsRequestTopic
	topicLogs = kmsg.DescribeLogDirsResponseDirTopic
	logSize   = kmsg.DescribeLogDirsResponseDirTopicPartition
)

func (c *client) describeLogDirs(v int16, topics []logsAsked) *kmsg.DescribeLogDirsResponse {
	c.Helper()
	return call[*kmsg.DescribeLogDirsResponse](c, v, &kmsg.DescribeLogDirsRequest{Topics: topics})
}

// sizeOf is the bytes in a partition's segments.
func (c *client) sizeOf(p partition) int64 {
	c.Helper()
	resp := c.describeLogDirs(newest(kmsg.DescribeLogDirs), list(logsAsked{Topic: p.name, Partitions: list(p.index)}))
	return only(c, only(c, only(c, resp.Dirs).Topics).Partitions).Size
}

// expectLogs checks a response about the broker's one directory.
func (c *client) expectLogs(resp *kmsg.DescribeLogDirsResponse, want ...topicLogs) {
	c.Helper()
	dir := only(c, resp.Dirs)
	equal(c, "the path is absolute", filepath.IsAbs(dir.Dir), true)
	if resp.Version >= 4 && (dir.UsableBytes <= 0 || dir.UsableBytes > dir.TotalBytes) {
		c.Errorf("%d of %d bytes are usable", dir.UsableBytes, dir.TotalBytes)
	}
	expectAnyOrder(c, resp, &kmsg.DescribeLogDirsResponse{Dirs: []kmsg.DescribeLogDirsResponseDir{
		{Dir: dir.Dir, TotalBytes: dir.TotalBytes, UsableBytes: dir.UsableBytes, Topics: want},
	}})
}

func TestDescribeLogDirsReportsTheBytesOfEachLog(t *testing.T) {
	c := begin(t)
	known, other := c.newTopic(3), c.newTopic(1)
	c.append(known.partition(0), sized(200, t0), sized(300, t0))
	c.append(known.partition(2), sized(1000, t0))
	sizes := []logSize{{Partition: 0, Size: 500}, {Partition: 1}, {Partition: 2, Size: 1000}}
	c.eachVersion(kmsg.DescribeLogDirs, func(c *client, v int16) {
		c.expectLogs(c.describeLogDirs(v, []logsAsked{
			{Topic: known.name, Partitions: []int32{0, 0, 7, -1}},
			{Topic: freshName(), Partitions: []int32{0}},
			{Topic: known.name, Partitions: []int32{1, 0}},
			{Topic: other.name},
		}), topicLogs{Topic: known.name, Partitions: sizes[:2]})

		c.expectLogs(c.describeLogDirs(v, []logsAsked{}))

		all := c.describeLogDirs(v, nil)
		for i := range all.Dirs {
			all.Dirs[i].Topics = slices.DeleteFunc(all.Dirs[i].Topics, func(t topicLogs) bool { return t.Topic != known.name })
		}
		c.expectLogs(all, topicLogs{Topic: known.name, Partitions: sizes})
	})
}

func TestDescribeLogDirsForgetsADeletedTopic(t *testing.T) {
	c := begin(t)
	gone := c.newTopic(1)
	c.remove(gone)
	eventually(c, "topics", nil, func() []topicLogs {
		return only(c, c.describeLogDirs(newest(kmsg.DescribeLogDirs), []logsAsked{{Topic: gone.name, Partitions: []int32{0}}}).Dirs).Topics
	})
}
