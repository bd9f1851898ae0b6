package api

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/reject"
)

// missingTopic returns the error for a name that no topic has.
func missingTopic(name string) error {
	return cmp.Or[error](controller.CheckTopicName(name), kerr.UnknownTopicOrPartition)
}

func errRepeatedTopic() error {
	return reject.With(kerr.InvalidRequest, "the request names this topic more than once")
}

// deniedLast moves the entries that were refused for want of a right behind the
// others, which is where Kafka has them in most replies.
func deniedLast[T any](entries []T, code func(*T) int16) {
	var denied []T
	kept := entries[:0]
	for i := range entries {
		switch code(&entries[i]) {
		case kerr.TopicAuthorizationFailed.Code, kerr.GroupAuthorizationFailed.Code, kerr.ClusterAuthorizationFailed.Code:
			denied = append(denied, entries[i])
		default:
			kept = append(kept, entries[i])
		}
	}
	copy(entries[len(kept):], denied)
}
