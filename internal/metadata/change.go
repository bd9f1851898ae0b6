package metadata

import "github.com/odradek-mq/odradek/internal/ids"

// Change is the step from one image to a later one.
type Change struct {
	Before, After *Image
	// Topics lists, once each, the topics that were created, changed or deleted.
	// It includes those that came and went on the way.
	Topics []ids.TopicID
	// Brokers says whether any broker's registration was written or removed.
	Brokers bool
	// BrokerConfigs says whether any dynamic broker setting was written.
	BrokerConfigs bool
}

// FromEmpty returns the change that leads from the zero Image to this one.
func (im *Image) FromEmpty() Change { return new(Image).LeapTo(im) }

// LeapTo returns the change to an image that was not derived from im, such as a
// snapshot's. Everything counts as changed.
func (im *Image) LeapTo(after *Image) Change {
	topics := make([]ids.TopicID, 0, after.NumTopics())
	for topic := range im.Topics() {
		if after.TopicByID(topic.ID) == nil {
			topics = append(topics, topic.ID)
		}
	}
	for topic := range after.Topics() {
		topics = append(topics, topic.ID)
	}
	return Change{Before: im, After: after, Topics: topics, Brokers: true, BrokerConfigs: true}
}

// Backlog folds consecutive changes into one, for a reader that is slower than the
// log. The zero Backlog is empty.
type Backlog struct {
	sum    Change
	listed map[ids.TopicID]bool
}

// Add appends a change, which begins where the last one ended.
func (b *Backlog) Add(c Change) {
	if b.sum.After == nil {
		b.sum.Before, b.listed = c.Before, make(map[ids.TopicID]bool, len(c.Topics))
	}
	b.sum.After = c.After
	b.sum.Brokers = b.sum.Brokers || c.Brokers
	b.sum.BrokerConfigs = b.sum.BrokerConfigs || c.BrokerConfigs
	for _, id := range c.Topics {
		if !b.listed[id] {
			b.listed[id], b.sum.Topics = true, append(b.sum.Topics, id)
		}
	}
}

// Take empties the backlog and returns its sum, if it held anything.
func (b *Backlog) Take() (Change, bool) {
	sum := b.sum
	*b = Backlog{}
	return sum, sum.After != nil
}
