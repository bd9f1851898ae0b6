package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/tools/plan"
)

// A move's throttle is one rate for the whole cluster, which can be removed while a broker is
// down, and a list on each topic of the replicas that are being added. Leaders are not
// throttled: their traffic to replicas in sync would count, and under load no move would end.
//
// The lists come first and go last. So a rate with no lists is the operator's own, and so
// is a topic's "*".
const (
	rateKey      = "follower.replication.throttled.rate"
	throttledKey = "follower.replication.throttled.replicas"
)

func isMoveThrottle(list string) bool { return list != "" && list != "*" }

// throttle is the state of those settings.
type throttle struct {
	client *Client
	lists  map[string]string // by topic, those that are not empty
	// before is the operator's own rate, or nil.
	before *string
	// rated says that the rate is a move's, or may be.
	rated bool
}

func (c *Client) readThrottle(ctx context.Context) (*throttle, error) {
	topics, err := c.Topics(ctx)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(topics))
	for i, topic := range topics {
		names[i] = topic.Name
	}
	settings, err := c.topicSettings(ctx, names, throttledKey)
	if err != nil {
		return nil, err
	}
	t := &throttle{client: c, lists: map[string]string{}}
	for topic, all := range settings {
		if list := all.Value(throttledKey); list != "" {
			t.lists[topic], t.rated = list, t.rated || isMoveThrottle(list)
		}
	}
	shared, err := c.Settings(ctx, OfNode(AnyNode))
	if rate := shared.Value(rateKey); rate != "" && !t.rated {
		t.before = &rate
	}
	return t, err
}

// refresh takes in what has been set from elsewhere since, as by Throttle.
func (t *throttle) refresh(ctx context.Context) error {
	now, err := t.client.readThrottle(ctx)
	if err == nil {
		// A broker may not show the latest yet, so nothing is taken for gone.
		maps.Copy(t.lists, now.lists)
		t.rated = t.rated || now.rated
	}
	return err
}

// cover makes the lists name exactly what some moves add.
func (t *throttle) cover(ctx context.Context, moves []plan.Move) error {
	wanted := map[string][]string{}
	for topic := range t.lists {
		wanted[topic] = nil
	}
	for _, m := range moves {
		for _, node := range m.Added() {
			wanted[m.Topic] = append(wanted[m.Topic], fmt.Sprintf("%d:%d", m.Partition, node))
		}
	}
	changes := map[Resource]Edits{}
	for topic, entries := range wanted {
		switch list := strings.Join(slices.Sorted(slices.Values(entries)), ","); {
		case t.lists[topic] == "*" || t.lists[topic] == list:
		case list == "":
			changes[OfTopic(topic)] = Edits{throttledKey: nil}
		default:
			changes[OfTopic(topic)] = Edits{throttledKey: &list}
		}
	}
	for topic := range changes {
		t.lists[topic.name] = "?" // until it is known what became of the request
	}
	failures, err := t.client.alterSettings(ctx, changes)
	for topic, failure := range failures {
		switch list := changes[topic][throttledKey]; {
		case errors.Is(failure, kerr.UnknownTopicOrPartition), failure == nil && list == nil:
			delete(t.lists, topic.name)
		case failure == nil:
			t.lists[topic.name] = *list
		default:
			err = cmp.Or(err, topic.blame(failure))
		}
	}
	return about(err, "throttle the moves")
}

func (t *throttle) setRate(ctx context.Context, bytes int64) error {
	t.rated = true
	return about(t.client.AlterSettings(ctx, OfNode(AnyNode), Edits{rateKey: new(strconv.FormatInt(bytes, 10))}), "throttle the moves")
}

func (t *throttle) remove(ctx context.Context) error {
	var err error
	if t.rated {
		err = t.client.AlterSettings(ctx, OfNode(AnyNode), Edits{rateKey: t.before})
	}
	if err == nil {
		err = t.cover(ctx, nil)
	}
	if err != nil {
		return fmt.Errorf(`the throttle may still be set, and "odradek cluster moves --wait" removes it: %w`, err)
	}
	return nil
}

// Throttle sets the bytes a second that each node may receive for the moves under way, or with 0
// lets it receive any number. If that replaces the operator's own rate, it returns that setting.
func (c *Client) Throttle(ctx context.Context, moves []plan.Move, bytes int64) (replaced *Setting, _ error) {
	t, err := c.readThrottle(ctx)
	if err == nil {
		err = t.cover(ctx, moves)
	}
	if err != nil {
		return nil, err
	}
	if t.before != nil {
		replaced = &Setting{Name: rateKey, Value: t.before}
	}
	return replaced, t.setRate(ctx, cmp.Or(bytes, math.MaxInt64))
}

// Unthrottle removes what moves have set, and brings back what Throttle has replaced unless that is nil.
func (c *Client) Unthrottle(ctx context.Context, replaced *Setting) error {
	t, err := c.readThrottle(ctx)
	if err != nil {
		return err
	}
	if replaced != nil {
		t.before, t.rated = replaced.Value, true
	}
	return t.remove(ctx)
}
