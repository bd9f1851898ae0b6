package replica

import "testing"

func TestOnlyPartitionsWithNewsAreMeasuredForLag(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		wantMeasured := func(want int) {
			t.Helper()
			if got := len(c.node(1).measured.list()); got != want {
				t.Fatalf("%d partitions are measured, want %d", got, want)
			}
		}
		c.create(20, "", 1, 2, 3)
		c.commit(1, "a")
		c.pass(lagTime)
		wantMeasured(0)

		c.mute(3)
		c.put(1, allReplicas, "b")
		c.settle()
		wantMeasured(1)
		c.pass(2 * lagTime)
		c.wantISR(1, 2)
		c.pass(lagTime)
		wantMeasured(0)
	})
}

func TestOnlyPartitionsWithATransactionAreSearchedForOne(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.create(20, "", 1, 2, 3)
		for _, step := range []struct {
			records string
			want    int
		}{{"a", 0}, {"1b", 1}, {"1+", 0}, {"2c", 1}} {
			c.transact(1, step.records)
			open := 0
			for range c.node(1).OpenTransactions() {
				open++
			}
			if searched := len(c.node(1).unstable.list()); open != step.want || searched != step.want {
				t.Fatalf("after %q, %d are open and %d partitions are searched, want %d", step.records, open, searched, step.want)
			}
		}

		c.appoint(2)
		for at := range c.node(2).OpenTransactions() {
			if at == c.on(2).ID() {
				return
			}
		}
		t.Fatal("a new leader overlooks the transaction that it copied")
	})
}
