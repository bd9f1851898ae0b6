package api

// mentions gathers what a request asks of each partition, for the APIs that
// answer once for a topic and once for a partition however often they are named.
// Both stay in the order of their first mention. The zero value is ready.
type mentions[T any] struct {
	topics      []topicMentions[T]
	topicAt     map[string]int
	partitionAt map[mentionKey]int
}

type topicMentions[T any] struct {
	name       string
	partitions []mention[T]
}

type mention[T any] struct {
	index    int32
	last     T // what the last mention asks
	repeated bool
}

type mentionKey struct {
	topicAt int
	index   int32
}

func (m *mentions[T]) add(topic string, index int32, asked T) {
	if m.topics == nil {
		m.topicAt, m.partitionAt = make(map[string]int), make(map[mentionKey]int)
	}
	topicAt, ok := m.topicAt[topic]
	if !ok {
		topicAt = len(m.topics)
		m.topicAt[topic] = topicAt
		m.topics = append(m.topics, topicMentions[T]{name: topic})
	}
	t, key := &m.topics[topicAt], mentionKey{topicAt, index}
	if at, ok := m.partitionAt[key]; ok {
		t.partitions[at] = mention[T]{index: index, last: asked, repeated: true}
		return
	}
	m.partitionAt[key] = len(t.partitions)
	t.partitions = append(t.partitions, mention[T]{index: index, last: asked})
}
