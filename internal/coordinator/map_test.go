package coordinator

import "testing"

func TestAMapShrinksUnderALoopThatEmptiesIt(t *testing.T) {
	const n, kept = 10_000, 10
	var m Map[int, bool]
	for i := range n {
		m.Set(i, true)
	}
	visits := 0
	for key := range m.All() {
		if key >= kept {
			m.Delete(key)
			m.Delete(key ^ 1) // which the loop must not come to
			visits++
		}
	}
	if visits != (n-kept)/2 || m.Len() != kept || wasteful(kept, m.peak) {
		t.Errorf("after %d visits there are %d entries, with room for %d", visits, m.Len(), m.peak)
	}
}
