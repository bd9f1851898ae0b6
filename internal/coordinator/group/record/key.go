// Package record encodes and decodes the records of __consumer_offsets, byte
// for byte as Kafka 4.4 writes them, because lag monitors and Kafka's own tools
// read that topic. It reads the older versions too.
//
// A record is a [Key], whose Kind names the type of its value, and that value
// or, for a tombstone, none. Every type has Append, which adds its encoding to
// a buffer, and Decode, which takes any bytes and keeps no reference to them.
// After an error the receiver holds nothing of use.
//
// The package is pure and holds no state.
package record

import "fmt"

// Kind is the type of a record, numbered as in Kafka.
type Kind int16

// The kinds of record, each with its value and what its key holds.
const (
	// KindUnknown stands for every kind that is not listed here, such as those
	// of share groups. Replay skips them, as Kafka does those of a later release.
	KindUnknown Kind = -1

	KindOffset            Kind = 1  // Offset; Name is the topic, with Partition
	KindClassicGroup      Kind = 2  // ClassicGroup
	KindGroupEpoch        Kind = 3  // GroupEpoch
	KindMember            Kind = 5  // Member; Name is the member id
	KindTargetEpoch       Kind = 6  // TargetEpoch
	KindTargetAssignment  Kind = 7  // TargetAssignment; Name is the member id
	KindCurrentAssignment Kind = 8  // CurrentAssignment; Name is the member id
	KindRegex             Kind = 16 // Regex; Name is the regular expression

	// kindLegacyOffset is KindOffset's number before Kafka 0.8.2.
	kindLegacyOffset Kind = 0
)

// Key says what a record is about. Of the records with one key, the last counts.
type Key struct {
	Kind      Kind
	Group     string
	Name      string // for the kinds that have one
	Partition int32  // for KindOffset
}

// hasName reports whether keys of the kind hold a Name, and whether it is known.
func (k Kind) hasName() (named, known bool) {
	switch k {
	case KindOffset, KindMember, KindTargetAssignment, KindCurrentAssignment, KindRegex:
		return true, true
	case KindClassicGroup, KindGroupEpoch, KindTargetEpoch:
		return false, true
	default:
		return false, false
	}
}

// Append adds the key's encoding to dst.
func (k Key) Append(dst []byte) []byte {
	named, known := k.Kind.hasName()
	if !known {
		panic(fmt.Sprintf("record: key of kind %d for group %q", k.Kind, k.Group))
	}
	w := writer{buf: dst}
	w.int16(int16(k.Kind))
	w.string(k.Group)
	if named {
		w.string(k.Name)
	}
	if k.Kind == KindOffset {
		w.int32(k.Partition)
	}
	return w.buf
}

// Decode sets k from b. It keeps the strings that k has if b repeats them, so a
// run of one group's offsets decodes into one Key without allocating.
func (k *Key) Decode(b []byte) error {
	r := newReader(b)
	kind := Kind(r.Int16())
	if kind == kindLegacyOffset {
		kind = KindOffset
	}
	named, known := kind.hasName()
	if !known {
		*k = Key{Kind: KindUnknown}
		return nil
	}
	next := Key{Kind: kind, Group: r.stringLike(k.Group)}
	if named {
		next.Name = r.stringLike(k.Name)
	}
	if kind == KindOffset {
		next.Partition = r.Int32()
	}
	*k = next
	return r.finish("key")
}
