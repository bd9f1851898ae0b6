package assignor

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Uniform spreads the partitions as evenly as the subscriptions allow: no member
// could pass one, directly or through other members, to a member that has two fewer.
// Of all such assignments it returns one that takes the fewest partitions from their
// current owners.
//
// It first decides how many partitions each member gets from each pool, by a quick
// estimate that refine makes exact, and only then which ones.
func Uniform(members []Member, partitions map[ids.TopicID]int32) []Assignment {
	order := ordered(members, func(a, b *Member) int { return cmp.Compare(a.ID, b.ID) })
	holders := make([]holder, len(members))
	pools := makePools(subscribed(members, order, partitions), holders)
	for _, p := range pools {
		p.findOwners(members)
	}

	// The pools with the least choice choose first.
	slices.SortStableFunc(pools, func(a, b *pool) int { return cmp.Compare(len(a.shares), len(b.shares)) })
	for _, p := range pools {
		p.placeOrphans()
	}
	for _, p := range pools {
		p.level()
	}
	byID := make([]*holder, len(order))
	for i, m := range order {
		byID[i] = &holders[m]
	}
	refine(byID, pools)

	result := blank(len(members))
	for _, p := range pools {
		p.deal(result)
	}
	return result
}

// pool is all the topics that have the same subscribers. Their partitions are
// interchangeable, so a group whose members agree has one pool, however many topics.
type pool struct {
	vertex
	topics  []*topic
	owners  [][]*share // by topic and partition; nil for an orphan
	orphans int        // partitions with no current owner among the subscribers
}

// holder is a member, as far as counts go.
type holder struct {
	vertex
	load         int  // the sum of its shares' counts
	gained, lost bool // during the estimate; never both
}

// share is one member's part of one pool.
type share struct {
	pool   *pool
	holder *holder
	member int // index in the arguments and the result
	held   int // how many partitions it has now
	count  int // how many it is to have
	credit int // for keeps
}

func (s *share) add(n int) {
	s.count += n
	s.holder.load += n
}

func makePools(topics []*topic, holders []holder) []*pool {
	var pools []*pool
	var key []byte
	bySubscribers := make(map[string]*pool)
	for _, t := range topics {
		key = key[:0]
		for _, m := range t.subscribers {
			key = binary.AppendUvarint(key, uint64(m))
		}
		p := bySubscribers[string(key)]
		if p == nil {
			p = &pool{}
			shares := make([]share, len(t.subscribers))
			for i, m := range t.subscribers {
				shares[i] = share{pool: p, holder: &holders[m], member: m}
				p.shares = append(p.shares, &shares[i])
				holders[m].shares = append(holders[m].shares, &shares[i])
			}
			bySubscribers[string(key)] = p
			pools = append(pools, p)
		}
		p.topics = append(p.topics, t)
	}
	return pools
}

// findOwners starts every share at what its member has now. A partition that two
// members claim counts for the first.
func (p *pool) findOwners(members []Member) {
	for _, t := range p.topics {
		owners := make([]*share, t.partitions)
		p.orphans += t.partitions
		for _, s := range p.shares {
			for _, n := range members[s.member].Current[t.id] {
				if n >= 0 && int(n) < len(owners) && owners[n] == nil {
					owners[n] = s
					s.held++
					s.add(1)
					p.orphans--
				}
			}
		}
		p.owners = append(p.owners, owners)
	}
}

// deal turns the counts into partitions. Those that change hands go round the members
// that gain, which spreads each topic over them.
func (p *pool) deal(result []Assignment) {
	var turns []*share
	for _, s := range p.shares {
		if s.count > s.held {
			turns = append(turns, s)
		}
	}
	for i, t := range p.topics {
		for n, s := range p.owners[i] {
			if s == nil || !s.keeps() {
				s, turns = turns[0], turns[1:]
				if s.count--; s.count > s.held {
					turns = append(turns, s)
				}
			}
			result[s.member][t.id] = append(result[s.member][t.id], int32(n))
		}
	}
}

// keeps is asked once about each partition that s holds. It spaces its refusals
// evenly, so that a member sheds from all its topics alike.
func (s *share) keeps() bool {
	s.credit += min(s.count, s.held)
	if s.credit < s.held {
		return false
	}
	s.credit -= s.held
	return true
}
