package brokertest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/metadata"
)

// UntilCleared is the Times of a fault that strikes until it is cleared.
const UntilCleared = -1

// Request chooses the requests that a fault strikes, among those that clients send
// to any node from then on. An empty field matches anything.
type Request struct {
	// API is a name from Kafka's protocol, such as "OffsetCommit", in any case.
	API string
	// Topic and Group match a request that names them, among others or alone.
	Topic, Group string
	// ClientID is the client.id of the sender.
	ClientID string

	// Skip is how many matching requests go by before the first is struck.
	Skip int
	// Times is how many are struck: one if it is zero, or UntilCleared.
	Times int
}

// anyAPI is the key of a Request that names no API.
const anyAPI kmsg.Key = -1

// check finds the mistakes in r, and returns the key of its API.
func (r Request) check() (kmsg.Key, error) {
	if r.Skip < 0 || r.Times < UntilCleared {
		return 0, fmt.Errorf("a fault cannot skip %d requests and strike %d: want counts, or UntilCleared for Times", r.Skip, r.Times)
	}
	if r.API == "" {
		return anyAPI, nil
	}
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		if key.Request() == nil || !strings.EqualFold(key.Name(), r.API) {
			continue
		}
		shape := reflect.TypeOf(key.Request()).Elem()
		if r.Topic != "" && !hasField(shape, topicFields) {
			return 0, fmt.Errorf("%s names no topic, so none would match: leave Topic out", r.API)
		}
		if r.Group != "" && !hasField(shape, groupFields) {
			return 0, fmt.Errorf("%s names no group, so none would match: leave Group out", r.API)
		}
		return key, nil
	}
	return 0, fmt.Errorf(`there is no API %q: want a name from Kafka's protocol, such as "OffsetCommit"`, r.API)
}

// The fields in which kmsg's requests name things. They are the same in every API,
// which is what lets a fault match any API with no code for it.
var (
	topicFields = []string{"Topic", "Topics", "TopicID", "TopicNames", "SubscribedTopicNames"}
	groupFields = []string{"Group", "Groups", "CoordinatorKey", "CoordinatorKeys"}
)

func hasField(t reflect.Type, fields []string) bool {
	return slices.ContainsFunc(fields, func(name string) bool {
		_, ok := t.FieldByName(name)
		return ok
	})
}

// subjects is what a request names.
type subjects struct{ topics, groups []string }

func subjectsOf(req kmsg.Request, image *metadata.Image) subjects {
	v := reflect.ValueOf(req)
	return subjects{topics: namesIn(v, topicFields, image), groups: namesIn(v, groupFields, image)}
}

func (s subjects) match(r Request) bool {
	return (r.Topic == "" || slices.Contains(s.topics, r.Topic)) && (r.Group == "" || slices.Contains(s.groups, r.Group))
}

// namesIn returns the strings in v, following only the given fields of structs. A
// topic's id gives its name.
func namesIn(v reflect.Value, fields []string, image *metadata.Image) (names []string) {
	switch v.Kind() {
	case reflect.String:
		return []string{v.String()}
	case reflect.Array:
		if topic := image.TopicByID(v.Interface().([16]byte)); topic != nil {
			return []string{topic.Name}
		}
	case reflect.Pointer:
		return namesIn(v.Elem(), fields, image)
	case reflect.Slice:
		for _, element := range v.Seq2() {
			names = append(names, namesIn(element, fields, image)...)
		}
	case reflect.Struct:
		for _, field := range fields {
			names = append(names, namesIn(v.FieldByName(field), fields, image)...)
		}
	}
	return names
}
