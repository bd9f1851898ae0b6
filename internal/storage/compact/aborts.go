package compact

import (
	"sort"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// abortWindow is how many offsets a pass knows the aborts of at once, which bounds their memory.
const abortWindow = 1 << 16

// aborts tells which batches below a log's last stable offset are aborted. It is
// quick if it is asked about them in order.
type aborts struct {
	log    *logdir.Log
	stable ids.Offset

	// known has those that overlap [from, to). Those of one producer ascend.
	known    map[ids.ProducerID][]producer.Abort
	from, to ids.Offset
}

// has reports whether b has records of an aborted transaction, or had before it was emptied.
func (a *aborts) has(b batch.Batch) (bool, error) {
	if !b.Transactional() || b.Control() {
		return false, nil
	}
	offset := b.BaseOffset()
	if offset < a.from || offset >= a.to {
		if err := a.load(offset, min(offset+abortWindow, a.stable)); err != nil {
			return false, err
		}
	}
	own := a.known[b.ProducerID()]
	i := sort.Search(len(own), func(i int) bool { return own[i].Last > offset })
	return i < len(own) && own[i].First <= offset, nil
}

func (a *aborts) load(from, to ids.Offset) error {
	list, err := a.log.Aborts(from, to)
	if err != nil {
		return err
	}
	a.known, a.from, a.to = make(map[ids.ProducerID][]producer.Abort), from, to
	for _, abort := range list {
		a.known[abort.Producer] = append(a.known[abort.Producer], abort)
	}
	return nil
}
