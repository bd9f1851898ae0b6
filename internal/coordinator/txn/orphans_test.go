package txn

import (
	"testing"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

func TestATransactionIsAnOrphanOnlyIfNoCoordinatorWillEndIt(t *testing.T) {
	const live, aborted, committed = "live", "aborted", "committed"
	for _, c := range []struct {
		state State
		v2    bool
		topic string
		by    ids.Producer
		want  string
	}{
		{Ongoing, v2, "a", as(1, 5), live},
		{Ongoing, v2, "b", as(1, 5), aborted},
		{Ongoing, v2, "a", as(2, 5), aborted},
		{PrepareCommit, v2, "a", as(1, 4), live},
		{PrepareAbort, v1, "a", as(1, 5), live},
		{Empty, v2, "a", as(1, 5), aborted},
		{CompleteAbort, v2, "a", as(1, 4), aborted},
		{CompleteCommit, v2, "a", as(1, 4), committed},
		{CompleteCommit, v2, "a", as(1, 3), aborted},
		{CompleteCommit, v1, "a", as(1, 5), aborted},
	} {
		r := inState(t, c.state, c.v2)
		q := inquiry{Outcomes: true, Suspects: []suspect{{Partition{Topic: c.topic}, producer.Open{Producer: c.by}}}}
		var f finding
		r.Run(func(op *coordinator.Op) { f = r.m.investigate(op, q, map[ids.ProducerID][]int{c.by.ID: {0}}) })
		got := live
		if orphans, isCommitted := unclaimed(q.Suspects, []finding{f}); isCommitted[0] {
			got = committed
		} else if len(orphans) > 0 {
			got = aborted
		}
		if got != c.want {
			t.Errorf("%+v is judged %s", c, got)
		}
	}
}
