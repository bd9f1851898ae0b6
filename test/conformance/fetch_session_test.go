package conformance

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A session is the client's side of a fetch session.
type session struct {
	c         *client
	version   int16
	id, epoch int32
}

func inSession(id, epoch int32, req *kmsg.FetchRequest) *kmsg.FetchRequest {
	req.SessionID, req.SessionEpoch = id, epoch
	return req
}

func forgetting(p partition, req *kmsg.FetchRequest) *kmsg.FetchRequest {
	req.ForgottenTopics = append(req.ForgottenTopics, kmsg.FetchRequestForgottenTopic{Topic: p.name, TopicID: p.id, Partitions: list(p.index)})
	return req
}

// openSession makes the full fetch that opens a session, and compares what it returns.
func (c *client) openSession(v int16, req *kmsg.FetchRequest, want ...kmsg.FetchResponseTopic) *session {
	c.Helper()
	req.SessionEpoch = 0
	resp := c.fetch(v, req)
	require(c, "the response has a session id", resp.SessionID > 0, true)
	s := &session{c: c, version: v, id: resp.SessionID}
	expect(c, resp, s.response(want...))
	return s
}

// next makes req the session's next incremental fetch.
func (s *session) next(req *kmsg.FetchRequest) *kmsg.FetchRequest {
	s.epoch++
	return inSession(s.id, s.epoch, req)
}

func (s *session) response(entries ...kmsg.FetchResponseTopic) *kmsg.FetchResponse {
	return &kmsg.FetchResponse{SessionID: s.id, Topics: entries}
}

func (s *session) expect(req *kmsg.FetchRequest, want ...kmsg.FetchResponseTopic) {
	s.c.Helper()
	expect(s.c, s.c.fetch(s.version, s.next(req)), s.response(want...))
}

func (s *session) expectClosed() {
	s.c.Helper()
	expect(s.c, s.c.fetch(s.version, s.next(fetchRequest())), &kmsg.FetchResponse{ErrorCode: fetchSessionNotFound})
}

func TestSessionsReturnOnlyPartitionsWithNews(t *testing.T) {
	begin(t).eachVersionFrom(kmsg.Fetch, 7, func(c *client, v int16) {
		known := c.newTopic(3)
		a, b, late := known.partition(0), known.partition(1), known.partition(2)
		s := c.openSession(v, fetchRequest(a.at(0), b.at(0)), known.entry(a.fetched(0), b.fetched(0)))
		s.expect(fetchRequest())

		stored := c.append(b, counted(2))
		s.expect(fetchRequest(), known.entry(b.fetched(2, stored...)))
		s.expect(fetchRequest(), known.entry(b.fetched(2, stored...))) // Only the client moves its position.
		s.expect(fetchRequest(b.at(2)))

		s.expect(fetchRequest(late.at(0)), known.entry(late.fetched(0)))
		s.expect(forgetting(a, fetchRequest()))
		c.append(a, counted(1))
		s.expect(fetchRequest())

		c.trim(b, 1)
		trimmed := b.fetched(2)
		trimmed.LogStartOffset = 1
		s.expect(fetchRequest(), known.entry(trimmed))
		s.expect(fetchRequest())
	})
}

func TestSessionsRepeatErrorsAndReportTheirEnd(t *testing.T) {
	begin(t).eachVersionFrom(kmsg.Fetch, 7, func(c *client, v int16) {
		p, missing := c.newPartition(), missingTopic().partition(0)
		failures := list(p.entry(p.notFetched(offsetOutOfRange)), missing.entry(missing.unknown(unknownTopicCode(v))))
		s := c.openSession(v, fetchRequest(p.at(5), missing.at(0)), failures...)
		s.expect(fetchRequest(), failures...)
		s.expect(forgetting(missing, fetchRequest(p.at(0))), p.entry(p.fetched(0)))
		s.expect(fetchRequest())
	})
}

func TestSessionsMovePartitionsThatReturnedDataToTheBack(t *testing.T) {
	c := begin(t)
	known := c.newTopic(3)
	a, b, d := known.partition(0), known.partition(1), known.partition(2)
	stored := c.append(a, counted(1))
	c.append(b, counted(1))
	c.append(d, counted(1))
	s := c.openSession(newest(kmsg.Fetch), limited(1, fetchRequest(a.at(0), b.at(0), d.at(0))),
		known.entry(a.fetched(1, stored...), b.fetched(1), d.fetched(1)))
	for _, turn := range list(a, b, d, a, b) { // The full fetch moved nothing.
		s.expect(limited(1, fetchRequest()), known.entry(turn.fetched(1, stored...)))
	}
}

func TestSessionsReportAMovedWatermarkWithoutRoomForRecords(t *testing.T) {
	c := begin(t)
	known := c.newTopic(2)
	a, b := known.partition(0), known.partition(1)
	s := c.openSession(newest(kmsg.Fetch), fetchRequest(a.at(0), b.at(0).limit(1)), known.entry(a.fetched(0), b.fetched(0)))
	stored := c.append(a, counted(1))
	c.append(b, counted(1))
	s.expect(fetchRequest(), known.entry(a.fetched(1, stored...), b.fetched(1)))
}

func TestAnEmptyIncrementalFetchWaitsOnTheSessionsPartitions(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	s := c.openSession(newest(kmsg.Fetch), fetchRequest(p.at(0)), p.entry(p.fetched(0)))
	expect(c, c.fetchAfterItsWait(1, s.next(fetchRequest())), s.response())

	answer := c.park(1, s.next(fetchRequest())) // A session is not tied to a connection.
	stored := c.append(p, counted(1))
	expect(c, answer(), s.response(p.entry(p.fetched(1, stored...))))
}

func TestSessionsSurviveRequestsThatTheyRefuse(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.eachVersionFrom(kmsg.Fetch, 7, func(c *client, v int16) {
		s := c.openSession(v, fetchRequest(p.at(0)), p.entry(p.fetched(0)))
		s.expect(fetchRequest())
		refuse := func(v int16, id, epoch int32, code int16) {
			c.Helper()
			expect(c, c.fetch(v, waiting(forever, 1, inSession(id, epoch, fetchRequest(p.at(0))))), &kmsg.FetchResponse{ErrorCode: code})
		}
		for _, epoch := range []int32{1, 3, -2, math.MaxInt32} {
			refuse(v, s.id, epoch, invalidFetchSessionEpoch)
		}
		refuse(v, 0, 2, fetchSessionNotFound)
		refuse(v, s.id^1, 77, fetchSessionNotFound)
		if v < 13 {
			refuse(13, s.id, 2, fetchSessionTopicIDError)
		} else {
			refuse(12, s.id, 2, fetchSessionTopicIDError)
		}
		s.expect(fetchRequest())
	})
}

func TestSessionsClose(t *testing.T) {
	c := begin(t)
	p, v := c.newPartition(), newest(kmsg.Fetch)
	empty := p.entry(p.fetched(0))
	for name, end := range map[string]func(c *client, s *session){
		"at the final epoch": func(c *client, s *session) {
			expect(c, c.fetch(v, inSession(s.id, -1, fetchRequest(p.at(0)))), fetchResponse(empty))
		},
		"for a new one": func(c *client, s *session) {
			c.openSession(v, inSession(s.id, 0, fetchRequest(p.at(0))), empty).expect(fetchRequest())
		},
		"with their last partition": func(c *client, s *session) {
			expect(c, c.fetch(v, s.next(forgetting(p, fetchRequest()))), fetchResponse())
		},
	} {
		c.run(name, func(c *client) {
			s := c.openSession(v, fetchRequest(p.at(0)), empty)
			end(c, s)
			s.expectClosed()
		})
	}
}

func TestASessionByNameFollowsATopicThatAppears(t *testing.T) {
	c := begin(t)
	p := missingTopic().partition(0)
	s := c.openSession(12, fetchRequest(p.at(0)), p.entry(p.unknown(unknownTopicOrPartition)))
	stored := c.append(c.newTopicNamed(p.name, 1).partition(0), counted(1))
	s.expect(fetchRequest(), p.entry(p.fetched(1, stored...)))
}

func TestASessionByIDNeverReadsARecreatedTopic(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	s := c.openSession(newest(kmsg.Fetch), fetchRequest(p.at(0)), p.entry(p.fetched(0)))
	c.remove(p.topic)
	s.expect(fetchRequest(), p.entry(p.unknown(unknownTopicOrPartition)))
	c.append(c.newTopicNamed(p.name, 1).partition(0), counted(1))
	s.expect(fetchRequest(), p.entry(p.notFetched(inconsistentTopicID)))
}
