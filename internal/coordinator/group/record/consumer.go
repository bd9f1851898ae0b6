package record

import "github.com/odradek-mq/odradek/internal/ids"

// Every value of a consumer group has one version, 0, which is flexible and
// grows by tagged fields.

func newConsumerWriter(dst []byte) writer { return newValueWriter(dst, 0, true) }

// decodeConsumer has read take the fields of such a value, tags included.
func decodeConsumer(b []byte, what string, read func(*reader)) error {
	r := newReader(b)
	if _, err := r.version(0, 0); err != nil {
		return err
	}
	read(&r)
	return r.finish(what)
}

// taggedInt64 ends a structure with n under tag 0, unless it has its default of 0.
func (w *writer) taggedInt64(n int64) {
	if n == 0 {
		w.noTags()
		return
	}
	w.tagZero(8)
	w.int64(n)
}

func (r *reader) taggedInt64() (n int64) {
	r.within(r.tagZero(), func(r *reader) { n = r.Int64() })
	return n
}

// tagged ends a structure with the field that write gives, under tag 0.
func (w *writer) tagged(write func(*writer)) {
	field := writer{flexible: true}
	write(&field)
	w.tagZero(len(field.buf))
	w.buf = append(w.buf, field.buf...)
}

// GroupEpoch is the record that makes a consumer group exist.
type GroupEpoch struct {
	Epoch        int32
	MetadataHash int64 // of the subscribed topics, to tell when they change
}

// Append adds the value's encoding to dst.
func (v *GroupEpoch) Append(dst []byte) []byte {
	w := newConsumerWriter(dst)
	w.int32(v.Epoch)
	w.taggedInt64(v.MetadataHash)
	return w.buf
}

// Decode sets v from b.
func (v *GroupEpoch) Decode(b []byte) error {
	return decodeConsumer(b, "group epoch", func(r *reader) { *v = GroupEpoch{r.Int32(), r.taggedInt64()} })
}

// TargetEpoch is the group epoch that the target assignment was computed for.
type TargetEpoch struct {
	Epoch      int32
	AssignedMs int64 // when it was computed, or 0
}

// Append adds the value's encoding to dst.
func (v *TargetEpoch) Append(dst []byte) []byte {
	w := newConsumerWriter(dst)
	w.int32(v.Epoch)
	w.taggedInt64(v.AssignedMs)
	return w.buf
}

// Decode sets v from b.
func (v *TargetEpoch) Decode(b []byte) error {
	return decodeConsumer(b, "target epoch", func(r *reader) { *v = TargetEpoch{r.Int32(), r.taggedInt64()} })
}

// Member is what a member of a consumer group has said about itself.
type Member struct {
	InstanceID         *string
	RackID             *string
	ClientID           string
	ClientHost         string
	Topics             []string // written in order of name
	Regex              *string  // Kafka writes "" for none
	RebalanceTimeoutMs int32
	Assignor           *string
	Classic            *Classic // nil unless the member speaks the classic protocol
}

// Classic is what a consumer group keeps of a member's JoinGroup.
type Classic struct {
	SessionTimeoutMs int32
	Protocols        []Protocol
}

// Protocol is one of the protocols that a classic member offers.
type Protocol struct {
	Name     string
	Metadata []byte
}

// Append adds the value's encoding to dst.
func (v *Member) Append(dst []byte) []byte {
	w := newConsumerWriter(dst)
	w.nullableString(v.InstanceID)
	w.nullableString(v.RackID)
	w.string(v.ClientID)
	w.string(v.ClientHost)
	w.sortedStrings(v.Topics)
	w.nullableString(v.Regex)
	w.int32(v.RebalanceTimeoutMs)
	w.nullableString(v.Assignor)
	// Null is written too: Kafka takes a missing tag for a classic member with no protocols.
	w.tagged(v.Classic.write)
	return w.buf
}

func (c *Classic) write(w *writer) {
	if c == nil { // a nullable structure starts by saying whether it is there
		w.uvarint(0)
		return
	}
	w.uvarint(1)
	w.int32(c.SessionTimeoutMs)
	w.length(len(c.Protocols))
	for _, p := range c.Protocols {
		w.string(p.Name)
		w.bytes(p.Metadata)
		w.noTags()
	}
	w.noTags()
}

// Decode sets v from b.
func (v *Member) Decode(b []byte) error {
	return decodeConsumer(b, "member", func(r *reader) {
		*v = Member{
			InstanceID:         r.nullableString(),
			RackID:             r.nullableString(),
			ClientID:           r.string(),
			ClientHost:         r.string(),
			Topics:             r.strings(),
			Regex:              r.nullableString(),
			RebalanceTimeoutMs: r.Int32(),
			Assignor:           r.nullableString(),
		}
		r.within(r.tagZero(), func(r *reader) { v.Classic = r.classic() })
	})
}

func (r *reader) classic() *Classic {
	if r.Uvarint() == 0 {
		return nil
	}
	c := &Classic{SessionTimeoutMs: r.Int32()}
	c.Protocols = list(r, func(r *reader) Protocol {
		p := Protocol{r.string(), r.bytes()}
		r.skipTags()
		return p
	})
	r.skipTags()
	return c
}

// TopicPartitions is some partitions of one topic.
type TopicPartitions struct {
	Topic      ids.TopicID
	Partitions []int32
	// Epochs is the member epoch at which each of Partitions was assigned. Only a
	// CurrentAssignment has it, and not one from an older Kafka; its length is
	// not checked.
	Epochs []int32
}

func (w *writer) topicPartitions(topics []TopicPartitions, withEpochs bool) {
	w.length(len(topics))
	for _, t := range topics {
		w.topicID(t.Topic)
		w.int32s(t.Partitions)
		if withEpochs && len(t.Epochs) > 0 {
			w.tagged(func(w *writer) { w.int32s(t.Epochs) })
		} else {
			w.noTags()
		}
	}
}

func (r *reader) topicPartitions(withEpochs bool) []TopicPartitions {
	return list(r, func(r *reader) TopicPartitions {
		t := TopicPartitions{Topic: r.topicID(), Partitions: r.int32s()}
		if field := r.tagZero(); withEpochs {
			r.within(field, func(r *reader) { t.Epochs = r.int32s() })
		}
		return t
	})
}

// TargetAssignment is the partitions that a member is to end up with.
type TargetAssignment struct {
	Topics []TopicPartitions
}

// Append adds the value's encoding to dst.
func (v *TargetAssignment) Append(dst []byte) []byte {
	w := newConsumerWriter(dst)
	w.topicPartitions(v.Topics, false)
	w.noTags()
	return w.buf
}

// Decode sets v from b.
func (v *TargetAssignment) Decode(b []byte) error {
	return decodeConsumer(b, "target assignment", func(r *reader) {
		v.Topics = r.topicPartitions(false)
		r.skipTags()
	})
}

// MemberState says how far a member is from its target assignment.
type MemberState int8

// The states of a member. Any other is from a later release.
const (
	Stable     MemberState = 0
	Unrevoked  MemberState = 1 // it has yet to give partitions up
	Unreleased MemberState = 2 // it waits for partitions that others hold
)

// CurrentAssignment is the partitions that a member owns.
type CurrentAssignment struct {
	Epoch         int32
	PreviousEpoch int32
	State         MemberState
	Assigned      []TopicPartitions
	Revoking      []TopicPartitions
}

// Append adds the value's encoding to dst.
func (v *CurrentAssignment) Append(dst []byte) []byte {
	w := newConsumerWriter(dst)
	w.int32(v.Epoch)
	w.int32(v.PreviousEpoch)
	w.int8(int8(v.State))
	w.topicPartitions(v.Assigned, true)
	w.topicPartitions(v.Revoking, true)
	w.noTags()
	return w.buf
}

// Decode sets v from b.
func (v *CurrentAssignment) Decode(b []byte) error {
	return decodeConsumer(b, "current assignment", func(r *reader) {
		*v = CurrentAssignment{r.Int32(), r.Int32(), MemberState(r.Int8()), r.topicPartitions(true), r.topicPartitions(true)}
		r.skipTags()
	})
}

// Regex is the topics that a regular expression was found to match.
type Regex struct {
	Topics     []string // written in order of name
	Version    int64    // of the cluster's metadata that they were found in
	ResolvedMs int64
}

// Append adds the value's encoding to dst.
func (v *Regex) Append(dst []byte) []byte {
	w := newConsumerWriter(dst)
	w.sortedStrings(v.Topics)
	w.int64(v.Version)
	w.int64(v.ResolvedMs)
	w.noTags()
	return w.buf
}

// Decode sets v from b.
func (v *Regex) Decode(b []byte) error {
	return decodeConsumer(b, "regular expression", func(r *reader) {
		*v = Regex{r.strings(), r.Int64(), r.Int64()}
		r.skipTags()
	})
}
