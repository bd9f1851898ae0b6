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

// tally is firstOfEach for items that are their own keys.
func tally[T comparable](items []T) ([]T, map[T]int) {
	return firstOfEach(items, func(item T) T { return item })
}

// maxRepeats bounds how often one request may ask again about something that it has been
// told of, since five bytes of request can be worth tens of kilobytes of reply.
const maxRepeats = 100

// repeats holds a request to maxRepeats.
type repeats[K comparable] struct {
	told  map[K]bool
	count int
}

// note records that the reply describes key.
func (r *repeats[K]) note(key K) {
	if r.told == nil {
		r.told = make(map[K]bool)
	}
	r.told[key] = true
}

// tooMany counts a mention of key, and reports whether it is a repeat beyond the bound.
func (r *repeats[K]) tooMany(key K) bool {
	if !r.told[key] {
		return false
	}
	r.count++
	return r.count > maxRepeats
}
