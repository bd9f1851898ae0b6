package faults

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/vfs"
	"github.com/odradek-mq/odradek/test/history"
	"github.com/odradek-mq/odradek/test/sim"
)

const (
	booksTopic = "books"

	// The clerks, by their protocol. The third abandons its transfers.
	older, newer, absent = "v1", "v2", "absent"

	commits, aborts = true, false

	// clerkPatience is ample on a sound disk. With a failed one, it is when the operator steps in.
	clerkPatience = 2 * time.Second
	// Only the absent clerk's transactions time out.
	longTimeout, shortTimeout = 15 * time.Minute, time.Second
)

// transactionWorkload is workload for transactions. An end is answered before its
// markers are written, so a crash right after one finds the transaction decided.
func transactionWorkload() []step {
	return []step{
		crash("first start", (*vfs.Mem).Kill),
		openBooks(),
		start(older), // creates the coordinators' topics
		start(newer),
		write(older, sim.Parts...),
		write(newer, sim.Parts...),
		end(older, commits),
		end(newer, aborts),
		write(older, sim.Debit),
		write(newer, sim.Parts...),
		end(newer, commits), // behind a transaction that is open
		crash("power cut", (*vfs.Mem).PowerCut),

		write(older, sim.Credit, sim.Offset),
		abandon(),
		idle(2 * shortTimeout),
		write(newer, sim.Parts...), // rolls
		end(older, aborts),         // with its records in an earlier segment
		crash("kill", (*vfs.Mem).Kill),

		end(newer, commits),
		write(older, sim.Parts...),
		write(newer, sim.Debit),
		start(newer), // fences
		{"clean restart", (*world).restart},

		end(older, commits),
		write(newer, sim.Parts...),
		end(newer, aborts),
	}
}

// office is what clients know of transactions.
type office struct {
	*sim.Books
	clerks    map[string]*sim.Clerk
	transfers map[string]*sim.Transfer // that are under way, by clerk
}

func openBooks() step {
	return step{"open the books", func(w *world) error {
		if err := w.createTopic(booksTopic, 2, map[string]string{"segment.ms": "1000"}); err != nil {
			return err
		}
		books := &sim.Books{
			Topic: booksTopic, TopicID: w.topics[booksTopic].id, Patience: clerkPatience,
			Send: func(req kmsg.Request) (kmsg.Response, error) {
				return call[kmsg.Response](w.conn, req.GetVersion(), req)
			},
		}
		delete(w.topics, booksTopic) // The books take the place of its ledgers.
		w.office = &office{Books: books, clerks: map[string]*sim.Clerk{}, transfers: map[string]*sim.Transfer{}}
		return nil
	}}
}

func (o *office) start(id string, timeout time.Duration) error {
	if o.clerks[id] == nil {
		o.clerks[id] = o.NewClerk(id, id != older)
	}
	delete(o.transfers, id)
	return o.clerks[id].Init(timeout)
}

func (o *office) write(id string, parts ...sim.Part) error {
	if o.transfers[id] == nil {
		o.transfers[id] = o.clerks[id].Begin()
	}
	return o.transfers[id].Do(parts...)
}

func start(id string) step {
	return step{"start " + id, func(w *world) error { return w.office.start(id, longTimeout) }}
}

func write(id string, parts ...sim.Part) step {
	return step{fmt.Sprintf("%s writes parts %v", id, parts), func(w *world) error { return w.office.write(id, parts...) }}
}

func end(id string, commit bool) step {
	return step{fmt.Sprintf("%s ends, commit=%t", id, commit), func(w *world) error {
		err := w.office.transfers[id].End(commit)
		if err == nil {
			delete(w.office.transfers, id)
		}
		return err
	}}
}

// abandon is one step, since its transaction may time out before a second attempt.
func abandon() step {
	return step{"abandon a transfer", func(w *world) error {
		if err := w.office.start(absent, shortTimeout); err != nil {
			return err
		}
		return w.office.write(absent, sim.Parts...)
	}}
}

// consume reads on, and so adds to what has to survive.
func (o *office) consume() error {
	if o == nil {
		return nil
	}
	_, err := o.Consume()
	return err
}

// closeBooks aborts what the workload has left open on purpose, and judges all transactions.
func closeBooks() step {
	return step{"close the books", func(w *world) error {
		o := w.office
		if o == nil {
			return nil
		}
		for _, id := range slices.Sorted(maps.Keys(o.transfers)) {
			if id == absent {
				continue
			}
			if err := end(id, aborts).do(w); err != nil {
				return err
			}
		}
		h, err := o.Audit(history.Source{Node: 1, Requestor: o.Send})
		if err != nil {
			return err
		}
		return judge(h)
	}}
}
