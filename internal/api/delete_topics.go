package api

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

func (s *Service) deleteTopics(r *Request, req *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	targets := req.Topics
	for _, name := range req.TopicNames {
		targets = append(targets, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	if !s.Member.Settings().DeleteTopics {
		if r.Version < 3 {
			return refuseDeletion(targets, kerr.InvalidRequest) // these versions lack the better code
		}
		return refuseDeletion(targets, kerr.TopicDeletionDisabled)
	}

	// The topics may just have been created through another broker.
	ctx, cancel := controllerContext(r, req.TimeoutMillis)
	defer cancel()
	if err := s.Member.CatchUp(ctx); err != nil {
		return refuseDeletion(targets, err)
	}
	d := deletion{
		r: r, image: s.Member.Image(), resp: kmsg.NewPtrDeleteTopicsResponse(),
		anyTopic: r.Allowed(auth.Delete, auth.TheCluster()),
	}
	doomed := d.resolve(targets)
	errs, err := s.deleteTopicsWithinQuota(ctx, r, d.image, doomed)
	for i, id := range doomed {
		s.auditTopic(r, d.image.TopicByID(id).Name, outcomeAt(errs, i, err), "id", id)
	}
	if err != nil {
		return refuseDeletion(targets, err)
	}
	for i, err := range errs {
		d.answer(&d.image.TopicByID(doomed[i]).Name, doomed[i], err)
	}
	return d.resp
}

func refuseDeletion(targets []kmsg.DeleteTopicsRequestTopic, err error) *kmsg.DeleteTopicsResponse {
	d := deletion{resp: kmsg.NewPtrDeleteTopicsResponse()}
	for _, target := range targets {
		d.answer(target.Topic, target.TopicID, err)
	}
	return d.resp
}

// deletion turns the names and ids of one request into the topics to delete,
// and answers for those that do not get that far. No answer tells a caller the
// name of a topic that it may not describe, or whether such a name is in use.
type deletion struct {
	r        *Request
	image    *metadata.Image
	anyTopic bool // the caller may delete on the whole cluster
	resp     *kmsg.DeleteTopicsResponse
}

func (d *deletion) answer(name *string, id ids.TopicID, err error) {
	d.resp.Topics = append(d.resp.Topics, kmsg.DeleteTopicsResponseTopic{
		Topic: name, TopicID: id, ErrorCode: reject.Code(err), ErrorMessage: reject.Message(err),
	})
}

func (d *deletion) resolve(targets []kmsg.DeleteTopicsRequestTopic) []ids.TopicID {
	var names []string
	var given []ids.TopicID
	for _, target := range targets {
		switch hasName, hasID := target.Topic != nil, (target.TopicID != ids.TopicID{}); {
		case hasName == hasID:
			d.answer(target.Topic, target.TopicID, reject.With(kerr.InvalidRequest, "give either a topic's name or its id"))
		case hasName:
			names = append(names, *target.Topic)
		default:
			given = append(given, target.TopicID)
		}
	}

	var found []ids.TopicID
	given, idMentions := tally(given)
	for _, id := range given {
		if idMentions[id] > 1 {
			d.answer(nil, id, errRepeatedTopic())
		} else if d.admitID(id) {
			found = append(found, id)
		}
	}
	names, nameMentions := tally(names)
	for _, name := range names {
		if nameMentions[name] > 1 {
			d.answer(&name, ids.TopicID{}, errRepeatedTopic())
		} else if id, ok := d.admitName(name); ok {
			// A topic that is named both ways is not deleted, and answered once.
			if idMentions[id]++; idMentions[id] > 1 {
				d.answer(&name, id, errRepeatedTopic())
			}
			found = append(found, id)
		}
	}
	return slices.DeleteFunc(found, func(id ids.TopicID) bool { return idMentions[id] > 1 })
}

func (d *deletion) admitID(id ids.TopicID) bool {
	topic := d.image.TopicByID(id)
	switch {
	case topic == nil:
		d.answer(nil, id, reject.With(kerr.UnknownTopicID, "no topic has the id %v", id))
	case d.mayDelete(topic.Name):
		return true
	case d.r.Allowed(auth.Describe, auth.Topic.Named(topic.Name)):
		d.answer(&topic.Name, id, kerr.TopicAuthorizationFailed)
	default:
		d.answer(nil, id, kerr.TopicAuthorizationFailed)
	}
	return false
}

func (d *deletion) admitName(name string) (ids.TopicID, bool) {
	topic := d.image.Topic(name)
	switch {
	case !d.anyTopic && d.r.Require(auth.Describe, auth.Topic.Named(name)) != nil, topic != nil && !d.mayDelete(name):
		d.answer(&name, ids.TopicID{}, kerr.TopicAuthorizationFailed)
	case topic == nil:
		d.answer(&name, ids.TopicID{}, reject.With(kerr.UnknownTopicOrPartition, "topic %q does not exist", name))
	default:
		return topic.ID, true
	}
	return ids.TopicID{}, false
}

func (d *deletion) mayDelete(name string) bool { return d.anyTopic || d.r.Authorize(name) == nil }
