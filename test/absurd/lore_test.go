package absurd

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/reject"
)

// lore is what the clients of a run have learned from replies.
type lore struct {
	nodes    int
	roles    map[string]func(*draft) any
	actors   []*actor
	heard    map[string][]any // the latest values of each field of any reply
	settings map[kmsg.ConfigResourceType][]string
	types    map[string]kmsg.ConfigType
}

// actor is one client: a member of a group, a transactional producer and the owner of a fetch session.
type actor struct {
	name      string
	topic     string
	knows     map[string]any // what it sends, by the field's name
	sequences map[place]int32
	ends      map[place]int64 // where it has seen logs end
}

type place struct {
	topic     string
	partition int32
}

func newLore(nodes int) *lore {
	l := &lore{nodes: nodes, roles: roles(), heard: map[string][]any{}, settings: map[kmsg.ConfigResourceType][]string{}, types: map[string]kmsg.ConfigType{}}
	for i := range 5 {
		a := &actor{name: fmt.Sprint("actor", i), topic: topicNames[i%2], ends: map[place]int64{}}
		a.reset(i%2, i%3 == 0)
		l.actors = append(l.actors, a)
	}
	return l
}

// reset makes the actor a new process.
func (a *actor) reset(group int, static bool) {
	a.sequences = map[place]int32{}
	a.knows = map[string]any{
		"Group": fmt.Sprint("g", group), "InstanceID": nil, "MemberID": "", "Generation": int32(-1), "MemberEpoch": int32(0), "Protocol": "range",
		"TransactionalID": "txn-" + a.name, "ProducerID": int64(-1), "ProducerEpoch": int16(-1), "SessionID": int32(0), "SessionEpoch": int32(0),
	}
	if static {
		a.knows["InstanceID"] = a.name
	}
}

// learn takes in a reply. An actor keeps whatever identity the node accepted, however absurd.
func (l *lore) learn(d *draft, resp kmsg.Response) {
	l.overhear(resp)
	a := d.actor
	if fetch, ok := resp.(*kmsg.FetchResponse); ok {
		a.followFetch(d, fetch)
	}
	switch reject.Code(refusal(resp)) {
	case 0, kerr.MemberIDRequired.Code:
		epoch := a.knows["ProducerEpoch"]
		a.adopt(d.req, "Group", "InstanceID", "TransactionalID")
		a.adopt(resp, slices.Collect(maps.Keys(a.knows))...)
		if maps.Copy(a.sequences, d.sequences); a.knows["ProducerEpoch"] != epoch {
			clear(a.sequences)
		}
	case kerr.UnknownMemberID.Code, kerr.FencedMemberEpoch.Code, kerr.FencedInstanceID.Code:
		a.knows["MemberID"], a.knows["Generation"], a.knows["MemberEpoch"] = "", int32(-1), int32(0)
	case kerr.ProducerFenced.Code, kerr.InvalidProducerEpoch.Code, kerr.InvalidProducerIDMapping.Code:
		a.knows["ProducerID"], a.knows["ProducerEpoch"] = int64(-1), int16(-1)
	}
}

// followFetch moves the session on, which an error in a partition does not end.
func (a *actor) followFetch(d *draft, resp *kmsg.FetchResponse) {
	a.knows["SessionID"], a.knows["SessionEpoch"] = resp.SessionID, int32(0)
	if resp.SessionID != 0 {
		a.knows["SessionEpoch"] = d.req.(*kmsg.FetchRequest).SessionEpoch + 1
	}
	for _, t := range resp.Topics {
		if topic := d.image.TopicByID(t.TopicID); topic != nil {
			t.Topic = topic.Name
		}
		for _, p := range t.Partitions {
			a.ends[place{t.Topic, p.Partition}] = max(p.HighWatermark, 0)
		}
	}
}

func (a *actor) adopt(message any, fields ...string) {
	for _, name := range fields {
		if v := reflect.Indirect(reflect.ValueOf(message).Elem().FieldByName(name)); v.IsValid() {
			// Older versions of EndTxn lack the producer.
			if !strings.HasPrefix(name, "Producer") || v.Int() >= 0 {
				a.knows[name] = v.Interface()
			}
		}
	}
}

// overhear remembers the values in a reply, but none by which a request could name the bystander.
func (l *lore) overhear(resp kmsg.Response) {
	const remembered = 8
	walk(reflect.ValueOf(resp), "", func(field string, v reflect.Value) {
		if field == "TopicID" || v.Kind() == reflect.Slice || v.Kind() == reflect.String && v.String() == bystander {
			return
		}
		if heard := l.heard[field]; !slices.Contains(heard, v.Interface()) {
			l.heard[field] = append(heard[max(0, len(heard)-remembered+1):], v.Interface())
		}
	})
}

// study notes the settings that may be altered.
func (l *lore) study(resp *kmsg.DescribeConfigsResponse) {
	for _, r := range resp.Resources {
		for _, c := range r.Configs {
			// Those of logins would outnumber the rest, and mean nothing to a plaintext listener.
			if !c.ReadOnly && !strings.HasPrefix(c.Name, "ssl.") && !strings.HasPrefix(c.Name, "sasl.") {
				l.settings[r.ResourceType], l.types[c.Name] = append(l.settings[r.ResourceType], c.Name), c.ConfigType
			}
		}
	}
}

// walk visits the numbers, strings, ids and bytes in a message.
func walk(v reflect.Value, field string, visit func(field string, v reflect.Value)) {
	switch v = reflect.Indirect(v); {
	case !v.IsValid():
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			if f := v.Type().Field(i); f.IsExported() {
				walk(v.Field(i), f.Name, visit)
			}
		}
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		for i := range v.Len() {
			walk(v.Index(i), field, visit)
		}
	default:
		visit(field, v)
	}
}

// refusal returns the first error anywhere in a reply.
func refusal(resp kmsg.Response) (err error) {
	walk(reflect.ValueOf(resp), "", func(field string, v reflect.Value) {
		if field == "ErrorCode" && err == nil {
			err = kerr.ErrorForCode(int16(v.Int()))
		}
	})
	return err
}

// show returns a message for a person to read, with what is long cut short.
func show(message any) string {
	const longestText, longestList = 40, 4
	v := reflect.Indirect(reflect.ValueOf(message))
	var parts []string
	switch {
	case !v.IsValid() || v.Kind() == reflect.Slice && v.IsNil():
		return "nil"
	case v.Kind() == reflect.Struct:
		for f, value := range v.Fields() {
			if f.IsExported() && f.Name != "UnknownTags" {
				parts = append(parts, f.Name+":"+show(value.Interface()))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	case v.Kind() == reflect.String && v.Len() > longestText:
		return fmt.Sprintf("%.*q(%d bytes)", longestText, v, v.Len())
	case v.Kind() == reflect.String:
		return fmt.Sprintf("%q", v)
	case v.Kind() != reflect.Slice && v.Kind() != reflect.Array:
		return fmt.Sprint(v)
	case v.Type().Elem().Kind() == reflect.Uint8:
		return fmt.Sprintf("%.80x(%d bytes)", v, v.Len())
	}
	for i := range min(v.Len(), longestList) {
		parts = append(parts, show(v.Index(i).Interface()))
	}
	if v.Len() > longestList {
		parts = append(parts, fmt.Sprintf("(%d in all)", v.Len()))
	}
	return "[" + strings.Join(parts, " ") + "]"
}
