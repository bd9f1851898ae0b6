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

// firstOfEach returns the first item with each key, in order, and how many
// items have each key.
func firstOfEach[T any, K comparable](items []T, key func(T) K) ([]T, map[K]int) {
	var first []T
	counts := make(map[K]int)
	for _, item := range items {
		k := key(item)
		if counts[k]++; counts[k] == 1 {
			first = append(first, item)
		}
	}
	return first, counts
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

// tally is firstOfEach for items that are their own keys.
func tally[T comparable](items []T) ([]T, map[T]int) {
	return firstOfEach(items, func(item T) T { return item })
}
