package history

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// age tells the history, as time passes, which records retention is free to take.
func (w *Workload) age(ctx context.Context) {
	type tally struct {
		at   time.Time
		sent []int // by partition
	}
	var tallies []tally
	for last := time.Now(); pause(ctx, w.opts.Interval); last = time.Now() {
		w.record(func(h *History) {
			latest := tally{at: last} // none of the new records is older
			for i := range w.opts.Partitions {
				latest.sent = append(latest.sent, len(h.Partitions[i].Sent))
			}
			tallies = append(tallies, latest)
			for ; len(tallies) > 0 && time.Since(tallies[0].at)+w.opts.Interval >= w.opts.KeptFor; tallies = tallies[1:] {
				for i, sent := range tallies[0].sent {
					h.Partitions[i].expire(sent)
				}
			}
		})
	}
}

// expire has the first so many records come of age.
func (p *Partition) expire(sent int) {
	for ; p.Expired < sent; p.Expired++ {
		isIt := func(e Entry) bool { return e.Record.Serial == p.Expired+1 }
		if !slices.ContainsFunc(p.Acknowledged, isIt) || !slices.ContainsFunc(p.Shown[0], isIt) {
			p.Overdue = append(p.Overdue, p.Sent[p.Expired])
		}
	}
}

// readStarts learns how far retention has come on the leaders.
func (w *Workload) readStarts(ctx context.Context) error {
	listed, err := kadm.NewClient(w.admin).ListStartOffsets(ctx, w.opts.Topic)
	w.record(func(h *History) {
		listed.Each(func(o kadm.ListedOffset) {
			p := &h.Partitions[o.Partition]
			p.MaxStart = max(p.MaxStart, o.Offset)
		})
	})
	return errors.Join(err, listed.Error())
}
