package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/reject"
)

// An Edit changes one override. Its Value may be nil only if it deletes.
type Edit = kmsg.IncrementalAlterConfigsRequestResourceConfig

// EditTopic returns a copy of a topic's overrides with the edits made, or an
// error for the client. The result has yet to pass [Live.CheckTopic].
func EditTopic(overrides map[string]string, edits []Edit) (map[string]string, error) {
	return edit(overrides, edits, topicKey)
}

// EditBroker is EditTopic for dynamic broker settings and [Live.CheckBroker].
func EditBroker(overrides map[string]string, edits []Edit) (map[string]string, error) {
	return edit(overrides, edits, brokerKey)
}

// EditGroup is EditTopic for a group's settings and [Live.CheckGroup].
func EditGroup(overrides map[string]string, edits []Edit) (map[string]string, error) {
	return edit(overrides, edits, groupKey)
}

func edit(overrides map[string]string, edits []Edit, lookUp func(name string) *key) (map[string]string, error) {
	edited := make(map[string]string, len(overrides))
	maps.Copy(edited, overrides)
	for _, e := range edits {
		switch e.Op {
		case kmsg.IncrementalAlterConfigOpSet:
			edited[e.Name] = *e.Value
		case kmsg.IncrementalAlterConfigOpDelete:
			delete(edited, e.Name)
		case kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract:
			k := lookUp(e.Name)
			if k == nil || k.typ != listT {
				return nil, reject.With(kerr.InvalidConfig, "%s is not a list, so it can only be set or deleted", quote(e.Name))
			}
			// As in Kafka, a list that is not overridden starts from the
			// built-in default and not from the value that it inherits.
			list, ok := edited[e.Name]
			if !ok && k.def != null {
				list = k.def
			}
			edited[e.Name] = editList(list, e)
		default:
			return nil, reject.With(kerr.InvalidRequest,
				"%s: operation %d is not set (0), delete (1), append (2) or subtract (3)", quote(e.Name), e.Op)
		}
	}
	return edited, nil
}

func editList(list string, e Edit) string {
	members, operands := splitList(list), splitList(*e.Value)
	if e.Op == kmsg.IncrementalAlterConfigOpAppend {
		members = distinct(append(members, operands...))
	} else {
		slices.Sort(operands)
		members = slices.DeleteFunc(members, func(member string) bool {
			_, found := slices.BinarySearch(operands, member)
			return found
		})
	}
	return strings.Join(slices.DeleteFunc(members, func(member string) bool { return member == "" }), ",")
}
