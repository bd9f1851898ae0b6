package record

import "github.com/odradek-mq/odradek/internal/ids"

// NoTime stands for a time that is not known or not set.
const NoTime = ids.NoTimestamp

// Offset is the value of a committed offset.
type Offset struct {
	Offset      ids.Offset
	LeaderEpoch ids.LeaderEpoch // -1 if not known
	Metadata    string
	CommitMs    int64
	// ExpireMs is NoTime unless the commit set its own retention. The one
	// version that has room for it has none for LeaderEpoch and TopicID.
	ExpireMs int64
	TopicID  ids.TopicID // zero if not known
}

// Versions of Offset.
const (
	offsetWithExpiry = 1
	offsetWithEpoch  = 3
	offsetFlexible   = 4
)

// Append adds the value's encoding to dst.
func (v *Offset) Append(dst []byte) []byte {
	if v.ExpireMs != NoTime {
		w := newValueWriter(dst, offsetWithExpiry, false)
		w.int64(int64(v.Offset))
		w.string(v.Metadata)
		w.int64(v.CommitMs)
		w.int64(v.ExpireMs)
		return w.buf
	}
	w := newValueWriter(dst, offsetFlexible, true)
	w.int64(int64(v.Offset))
	w.int32(int32(v.LeaderEpoch))
	w.string(v.Metadata)
	w.int64(v.CommitMs)
	if v.TopicID == (ids.TopicID{}) {
		w.noTags()
	} else {
		w.tagZero(len(v.TopicID))
		w.topicID(v.TopicID)
	}
	return w.buf
}

// Decode sets v from b. It allocates only for metadata that differs from v's.
func (v *Offset) Decode(b []byte) error {
	r := newReader(b)
	version, err := r.version(offsetFlexible, offsetFlexible)
	if err != nil {
		return err
	}
	*v = Offset{Offset: ids.Offset(r.Int64()), LeaderEpoch: ids.NoLeaderEpoch, Metadata: v.Metadata, ExpireMs: NoTime}
	if version >= offsetWithEpoch {
		v.LeaderEpoch = ids.LeaderEpoch(r.Int32())
	}
	v.Metadata = r.stringLike(v.Metadata)
	v.CommitMs = r.Int64()
	if version == offsetWithExpiry {
		v.ExpireMs = r.Int64()
	}
	if id := r.tagZero(); id != nil && copy(v.TopicID[:], id) < len(v.TopicID) {
		r.fail()
	}
	return r.finish("committed offset")
}
