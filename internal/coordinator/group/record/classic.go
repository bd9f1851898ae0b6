package record

// ClassicGroup is the whole of a classic group as of its last rebalance.
type ClassicGroup struct {
	ProtocolType string
	Generation   int32
	Protocol     *string
	Leader       *string
	StateMs      int64 // when the group entered its state, or NoTime
	Members      []ClassicMember
}

// ClassicMember is one member of a ClassicGroup.
type ClassicMember struct {
	ID                 string
	InstanceID         *string
	ClientID           string
	ClientHost         string
	RebalanceTimeoutMs int32 // the session time-out in version 0, which has none
	SessionTimeoutMs   int32
	Subscription       []byte // its metadata for the group's protocol
	Assignment         []byte
}

// Versions of ClassicGroup. Kafka reads the flexible one but does not write it.
const (
	classicWithRebalanceTimeout = 1
	classicWithStateTime        = 2
	classicWithInstanceID       = 3
	classicFlexible             = 4
)

// Append adds the value's encoding to dst.
func (v *ClassicGroup) Append(dst []byte) []byte {
	w := newValueWriter(dst, classicWithInstanceID, false)
	w.string(v.ProtocolType)
	w.int32(v.Generation)
	w.nullableString(v.Protocol)
	w.nullableString(v.Leader)
	w.int64(v.StateMs)
	w.length(len(v.Members))
	for i := range v.Members {
		m := &v.Members[i]
		w.string(m.ID)
		w.nullableString(m.InstanceID)
		w.string(m.ClientID)
		w.string(m.ClientHost)
		w.int32(m.RebalanceTimeoutMs)
		w.int32(m.SessionTimeoutMs)
		w.bytes(m.Subscription)
		w.bytes(m.Assignment)
	}
	return w.buf
}

// Decode sets v from b.
func (v *ClassicGroup) Decode(b []byte) error {
	r := newReader(b)
	version, err := r.version(classicFlexible, classicFlexible)
	if err != nil {
		return err
	}
	*v = ClassicGroup{
		ProtocolType: r.string(),
		Generation:   r.Int32(),
		Protocol:     r.nullableString(),
		Leader:       r.nullableString(),
		StateMs:      NoTime,
	}
	if version >= classicWithStateTime {
		v.StateMs = r.Int64()
	}
	v.Members = list(&r, func(r *reader) ClassicMember { return r.classicMember(version) })
	r.skipTags()
	return r.finish("classic group")
}

func (r *reader) classicMember(version int16) ClassicMember {
	m := ClassicMember{ID: r.string()}
	if version >= classicWithInstanceID {
		m.InstanceID = r.nullableString()
	}
	m.ClientID, m.ClientHost = r.string(), r.string()
	m.RebalanceTimeoutMs = r.Int32()
	m.SessionTimeoutMs = m.RebalanceTimeoutMs
	if version >= classicWithRebalanceTimeout {
		m.SessionTimeoutMs = r.Int32()
	}
	m.Subscription, m.Assignment = r.bytes(), r.bytes()
	r.skipTags()
	return m
}
