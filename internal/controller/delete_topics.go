package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// DeleteTopics deletes topics, and returns an error or nil for each, in request
// order. It takes ids so that what was authorized is what goes, even if the
// name has passed to a new topic since. No topic may be named twice.
func DeleteTopics(image *metadata.Image, topics []ids.TopicID) ([]metadata.Record, []error) {
	var records []metadata.Record
	errs := make([]error, len(topics))
	for i, id := range topics {
		if image.TopicByID(id) == nil {
			errs[i] = kerr.UnknownTopicID
			continue
		}
		records = append(records, metadata.RemoveTopicRecord{ID: id})
	}
	return records, errs
}
