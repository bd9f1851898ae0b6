package conformance

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	cursor    = kmsg.DescribeTopicPartitionsRequestCursor
	pageTopic = kmsg.DescribeTopicPartitionsResponseTopic
)

func (c *client) describePage(limit int32, from *cursor, names ...string) *kmsg.DescribeTopicPartitionsResponse {
	c.Helper()
	req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit, Cursor: from}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: name})
	}
	return call[*kmsg.DescribeTopicPartitionsResponse](c, 0, req)
}

func page(next *cursor, topics ...pageTopic) *kmsg.DescribeTopicPartitionsResponse {
	return &kmsg.DescribeTopicPartitionsResponse{Topics: topics, NextCursor: (*kmsg.DescribeTopicPartitionsResponseNextCursor)(next)}
}

func (t topic) cursor(index int32) *cursor { return &cursor{Topic: t.name, Partition: index} }

func (t topic) onPage(indexes ...int32) pageTopic {
	described := pageTopic{Topic: &t.name, TopicID: t.id, AuthorizedOperations: topicOperations}
	for _, i := range indexes {
		described.Partitions = append(described.Partitions, kmsg.DescribeTopicPartitionsResponseTopicPartition{
			Partition: i, LeaderID: nodeID, Replicas: idsUpTo(*nodesFlag), ISR: idsUpTo(*nodesFlag),
			EligibleLeaderReplicas: []int32{}, LastKnownELR: []int32{},
		})
	}
	return described
}

func TestDescribeTopicPartitionsPagesInNameOrder(t *testing.T) {
	c := begin(t)
	prefix := freshName()
	a, b := c.newTopicNamed(prefix+"-a", 3), c.newTopicNamed(prefix+"-b", 2)
	for name, test := range map[string]struct {
		limit int32
		from  *cursor
		want  *kmsg.DescribeTopicPartitionsResponse
	}{
		"everything":              {math.MaxInt32, nil, page(nil, a.onPage(0, 1, 2), b.onPage(0, 1))},
		"exactly everything":      {5, nil, page(nil, a.onPage(0, 1, 2), b.onPage(0, 1))},
		"ends within a topic":     {4, nil, page(b.cursor(1), a.onPage(0, 1, 2), b.onPage(0))},
		"ends between topics":     {3, nil, page(b.cursor(0), a.onPage(0, 1, 2))},
		"limit zero means one":    {0, nil, page(a.cursor(1), a.onPage(0))},
		"negative limit":          {-7, nil, page(a.cursor(1), a.onPage(0))},
		"starts within a topic":   {2, a.cursor(2), page(b.cursor(1), a.onPage(2), b.onPage(0))},
		"starts at a later topic": {9, b.cursor(1), page(nil, b.onPage(1))},
		"starts past a topic":     {9, a.cursor(50), page(nil, a.onPage(), b.onPage(0, 1))},
	} {
		c.run(name, func(c *client) { expect(c, c.describePage(test.limit, test.from, b.name, a.name, b.name), test.want) })
	}

	c.run("no names mean all topics", func(c *client) {
		expect(c, c.describePage(3, a.cursor(1)), page(b.cursor(1), a.onPage(1, 2), b.onPage(0)))
		expect(c, c.describePage(1, &cursor{Topic: prefix, Partition: 2}), page(a.cursor(1), a.onPage(0)))
		byName := func(a, b pageTopic) int { return strings.Compare(*a.Topic, *b.Topic) }
		equal(c, "the topics are sorted", slices.IsSortedFunc(c.describePage(2000, nil).Topics, byName), true)
	})
}

func TestDescribeTopicPartitionsReportsUnknownAndIllegalNames(t *testing.T) {
	c := begin(t)
	known := c.newTopic(1)
	before, after := known.name[:len(known.name)-1], known.name+"x"
	failed := func(name string, code int16) pageTopic {
		return pageTopic{Topic: &name, ErrorCode: code, AuthorizedOperations: topicOperations}
	}
	expect(c, c.describePage(9, nil, after, known.name, before, ".."),
		page(nil, failed("..", invalidTopic), failed(before, unknownTopicOrPartition), known.onPage(0), failed(after, unknownTopicOrPartition)))
	expect(c, c.describePage(1, nil, after, known.name, before),
		page(&cursor{Topic: after}, failed(before, unknownTopicOrPartition), known.onPage(0)))
	c.settle()
	equal(c, "the unknown topic exists", c.exists(after), false)
}

func TestDescribeTopicPartitionsRefusesABadCursor(t *testing.T) {
	c := begin(t)
	known := c.newTopic(1)
	want := page(nil, pageTopic{Topic: &known.name, ErrorCode: invalidRequest, AuthorizedOperations: notAsked})
	expect(c, c.describePage(9, missingTopic().cursor(0), known.name), want)
	expect(c, c.describePage(9, known.cursor(-1), known.name), want)
	expect(c, c.describePage(9, known.cursor(-1)), page(nil))
}
