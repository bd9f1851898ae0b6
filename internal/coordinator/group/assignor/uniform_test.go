package assignor

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/ids"
)

// score orders results: the more even is better, and then the one that moves less.
type score struct{ squares, moves int }

func (g group) score(result []Assignment) (s score) {
	for i, m := range g.members {
		s.squares += size(result[i]) * size(result[i])
		for id, partitions := range m.Current {
			for _, n := range partitions {
				if !slices.Contains(result[i][id], n) {
					s.moves++
				}
			}
		}
	}
	return s
}

// bestScore tries every way to split each topic among its subscribers. The current
// assignments must not overlap or name partitions that do not exist.
func (g group) bestScore() score {
	const maxMembers = 5
	type loads [maxMembers]int
	moves := map[loads]int{{}: 0}
	for id, partitions := range g.partitions {
		next := map[loads]int{}
		var split func(m, left int, l loads, moved int)
		split = func(m, left int, l loads, moved int) {
			if m == len(g.members) {
				if old, ok := next[l]; left == 0 && (!ok || moved < old) {
					next[l] = moved
				}
				return
			}
			for n := 0; n == 0 || n <= left && slices.Contains(g.members[m].Topics, id); n++ {
				split(m+1, left-n, l, moved+max(0, len(g.members[m].Current[id])-n))
				l[m]++
			}
		}
		if !slices.ContainsFunc(g.members, func(m Member) bool { return slices.Contains(m.Topics, id) }) {
			partitions = 0
		}
		for l, moved := range moves {
			split(0, int(partitions), l, moved)
		}
		moves = next
	}
	best := score{squares: math.MaxInt}
	for l, moved := range moves {
		s := score{moves: moved}
		for _, n := range l {
			s.squares += n * n
		}
		if s.squares < best.squares || s.squares == best.squares && s.moves < best.moves {
			best = s
		}
	}
	return best
}

func TestUniformIsTheMostEvenAndThenMovesTheLeast(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGroup(t, 5, 4, 5)
		for i := range g.members {
			g.members[i].Current = Assignment{}
		}
		for n := range len(g.partitions) {
			for p := range g.partitions[topicID(n)] {
				if owner := rapid.IntRange(-1, len(g.members)-1).Draw(t, "owner"); owner >= 0 {
					current := g.members[owner].Current
					current[topicID(n)] = append(current[topicID(n)], p)
				}
			}
		}
		if got, want := g.score(Uniform(g.members, g.partitions)), g.bestScore(); got != want {
			t.Fatalf("got %+v, and %+v is possible", got, want)
		}
	})
}

// checkBalanced demands that no member could hand a partition to one with two fewer.
func (g group) checkBalanced(t failer, result []Assignment) {
	heaviest := map[ids.TopicID]int{}
	for _, a := range result {
		load := size(a)
		for id := range a {
			heaviest[id] = max(heaviest[id], load)
		}
	}
	for i, m := range g.members {
		load := size(result[i])
		for _, id := range m.Topics {
			if heaviest[id] > load+1 {
				t.Fatalf("%s has %d partitions, and an owner of %v has %d", m.ID, load, id, heaviest[id])
			}
		}
	}
}

func TestUniformIsBalanced(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGroup(t, 30, 10, 60)
		g.checkBalanced(t, Uniform(g.members, g.partitions))
	})
}

func TestUniformMovesOnlyThePartitionsOfWhoJoinsOrLeaves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		topics := rapid.IntRange(1, 5).Draw(t, "topics")
		total := topics * rapid.IntRange(1, 50).Draw(t, "partitions")
		g := largeGroup(rapid.IntRange(2, 30).Draw(t, "members"), topics, total, 1)
		group{g.members[1:], g.partitions}.settle(Uniform)
		if got, want := g.score(Uniform(g.members, g.partitions)).moves, total/len(g.members); got != want {
			t.Fatalf("a join moved %d partitions, want %d", got, want)
		}

		g.settle(Uniform)
		leaver := rapid.IntRange(0, len(g.members)-1).Draw(t, "leaver")
		g.members = slices.Delete(g.members, leaver, leaver+1)
		if got := g.score(Uniform(g.members, g.partitions)).moves; got != 0 {
			t.Fatalf("a leave took %d partitions from members that stayed", got)
		}
	})
}

func TestUniformSpreadsEachTopicOverTheMembers(t *testing.T) {
	g := largeGroup(4, 3, 36, 1)
	for _, members := range []int{1, 2, 4} {
		group{g.members[:members], g.partitions}.settle(Uniform)
		for _, m := range g.members[:members] {
			for id := range g.partitions {
				if got, want := len(m.Current[id]), 12/members; got != want {
					t.Errorf("%s, one of %d, has %d partitions of %v, want %d", m.ID, members, got, id, want)
				}
			}
		}
	}
}

func TestUniformDoublesALargeGroup(t *testing.T) {
	for _, probability := range []float64{1, 0.5, 0.03} {
		g := largeGroup(1000, 100, 100_000, probability)
		group{g.members[:500], g.partitions}.settle(Uniform)
		result := Uniform(g.members, g.partitions)
		g.checkComplete(t, result)
		g.checkBalanced(t, result)
	}
}
