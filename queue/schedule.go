package queue

import "github.com/twmb/franz-go/pkg/kgo"

// schedule decides which of a partition's records may be handled at once: of each key,
// the oldest that is unresolved. It only computes.
type schedule struct {
	window []*slot          // from the oldest unresolved record on
	ready  []*slot          // may begin, and have not
	newest map[string]*slot // of each key that has an unresolved record
}

type slot struct {
	record   *kgo.Record
	follower *slot // the next with its key
	resolved bool
	outputs  []*kgo.Record
}

func (s *schedule) add(r *kgo.Record) {
	added := &slot{record: r, resolved: r.Attrs.IsControl()}
	s.window = append(s.window, added)
	if added.resolved {
		return
	}
	if r.Key != nil {
		if s.newest == nil {
			s.newest = make(map[string]*slot)
		}
		earlier := s.newest[string(r.Key)]
		if s.newest[string(r.Key)] = added; earlier != nil {
			earlier.follower = added
			return
		}
	}
	s.ready = append(s.ready, added)
}

// next returns a record that may begin, or nil.
func (s *schedule) next() *slot { return shift(&s.ready) }

func (s *schedule) resolve(done *slot, outputs []*kgo.Record) {
	done.resolved, done.outputs = true, outputs
	if done.follower != nil {
		s.ready = append(s.ready, done.follower)
	} else if done.record.Key != nil {
		delete(s.newest, string(done.record.Key))
	}
}

// retire removes the oldest record and returns it, if it is resolved.
func (s *schedule) retire() *slot {
	if len(s.window) == 0 || !s.window[0].resolved {
		return nil
	}
	return shift(&s.window)
}

func shift(slots *[]*slot) (first *slot) {
	if len(*slots) > 0 {
		first, (*slots)[0], *slots = (*slots)[0], nil, (*slots)[1:]
	}
	return first
}
