package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	deletion = kmsg.DeleteTopicsRequestTopic
	deleted  = kmsg.DeleteTopicsResponseTopic
)

func byName(name string) deletion { return deletion{Topic: &name} }

func byID(t topic) deletion { return deletion{TopicID: t.id} }

func (c *client) deleteTopics(v int16, deletions ...deletion) *kmsg.DeleteTopicsResponse {
	c.Helper()
	req := &kmsg.DeleteTopicsRequest{Topics: deletions, TimeoutMillis: int32(patience.Milliseconds())}
	for _, d := range deletions {
		if d.Topic != nil {
			req.TopicNames = append(req.TopicNames, *d.Topic)
		}
	}
	return call[*kmsg.DeleteTopicsResponse](c, v, req)
}

func TestDeleteTopicsAnswersEachNameOnceAndOnItsOwn(t *testing.T) {
	begin(t).eachVersion(kmsg.DeleteTopics, func(c *client, v int16) {
		doomed, twice, missing := c.newTopic(2), c.newTopic(1), freshName()
		resp := c.deleteTopics(v, byName(twice.name), byName(doomed.name), byName(missing), byName(twice.name), byName(".."), byName(""))
		expectAnyOrder(c, resp, &kmsg.DeleteTopicsResponse{Topics: []deleted{
			{Topic: &doomed.name, TopicID: doomed.id},
			{Topic: &twice.name, ErrorCode: invalidRequest},
			{Topic: &missing, ErrorCode: unknownTopicOrPartition},
			{Topic: new(".."), ErrorCode: unknownTopicOrPartition},
			{Topic: new(""), ErrorCode: unknownTopicOrPartition},
		}})
		c.awaitGone(doomed)
		equal(c, "the topics exist", list(c.exists(doomed.name), c.exists(twice.name)), list(false, true))
	})
}

func TestDeleteTopicsTakesEitherANameOrAnID(t *testing.T) {
	c := begin(t)
	doomed, twice, both, aliased, missing := c.newTopic(1), c.newTopic(1), c.newTopic(1), c.newTopic(1), missingTopic()
	resp := c.deleteTopics(6, byID(doomed), byID(missing), byID(twice), byID(twice), deletion{},
		deletion{Topic: &both.name, TopicID: both.id}, byID(aliased), byName(aliased.name))
	expectAnyOrder(c, resp, &kmsg.DeleteTopicsResponse{Topics: []deleted{
		{Topic: &doomed.name, TopicID: doomed.id},
		{TopicID: missing.id, ErrorCode: unknownTopicID},
		{TopicID: twice.id, ErrorCode: invalidRequest},
		{ErrorCode: invalidRequest},
		{Topic: &both.name, TopicID: both.id, ErrorCode: invalidRequest},
		{Topic: &aliased.name, TopicID: aliased.id, ErrorCode: invalidRequest},
	}})
	c.awaitGone(doomed)
	equal(c, "the refused topics exist", list(c.exists(twice.name), c.exists(both.name), c.exists(aliased.name)), list(true, true, true))
}

func TestARecreatedTopicInheritsNothing(t *testing.T) {
	c := begin(t)
	old, who := c.newTopic(2, "retention.ms=-1"), c.newProducer()
	c.append(old.partition(0), counted(3).from(who, 0))
	c.trim(old.partition(0), 1)
	require(c, "DeleteTopics error", only(c, c.deleteTopics(6, byID(old)).Topics).ErrorCode, none)
	c.awaitGone(old)

	p := c.newTopicNamed(old.name, 1).partition(0)
	equal(c, "the id is new", p.id != old.id, true)
	equal(c, "metadata", c.describe(p.name), p.metadata(1))
	equal(c, "overrides", c.overrides(topicResource(p.name)), settings{})
	equal(c, "producers", c.producersOf(p), nil)
	equal(c, "fetch by the old id", c.fetchOne(13, old.partition(0).at(0)), p.unknown(unknownTopicID))
	c.expectProduce(old.partition(0), counted(1), refused(unknownTopicID))
	c.expectProduce(p, counted(3).from(who, 0), appendedAt(0))
}

func TestADeletedTopicFreesItsCollidingName(t *testing.T) {
	c := begin(t)
	prefix := freshName()
	c.remove(c.newTopicNamed(prefix+".x", 1))
	equal(c, "the topic exists", c.exists(c.newTopicNamed(prefix+"_x", 1).name), true)
}
