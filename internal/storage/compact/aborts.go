package compact

import (
	"sort"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// aborts has the aborted transactions of a part of a log. Those of one producer
// ascend, and do not overlap.
type aborts map[ids.ProducerID][]producer.Abort

// newAborts takes a list in the order of the markers.
func newAborts(list []producer.Abort) aborts {
	a := make(aborts)
	for _, abort := range list {
		a[abort.Producer] = append(a[abort.Producer], abort)
	}
	return a
}

// has reports whether b belongs to one of the transactions.
func (a aborts) has(b batch.Batch) bool {
	if !b.Transactional() {
		return false
	}
	own := a[b.ProducerID()]
	i := sort.Search(len(own), func(i int) bool { return own[i].Last >= b.BaseOffset() })
	return i < len(own) && own[i].First <= b.BaseOffset()
}
