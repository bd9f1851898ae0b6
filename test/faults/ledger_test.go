package faults

import (
	"fmt"

	"github.com/odradek-mq/odradek/test/history"
)

// violation is a broken promise. Unlike a request that fails, no fault excuses it.
type violation struct{ error }

func violated(format string, args ...any) error { return violation{fmt.Errorf(format, args...)} }

func judge(h history.History) error {
	if err := history.Check(h); err != nil {
		return violation{err}
	}
	return nil
}

// ledger is what clients know of one partition. The workload sends one request at a
// time, so all of its records count as one producer's, and must keep their order.
type ledger struct {
	history.Partition
	nextSequence int32
}

func (l *ledger) send(values ...string) {
	for _, value := range values {
		l.Sent = append(l.Sent, history.Record{Value: value})
	}
}

func entry(offset int64, value string) history.Entry {
	return history.Entry{Offset: offset, Record: history.Record{Value: value}}
}

// check compares all that a consumer can read with what is known, which it then
// becomes a part of. It has all that earlier reads had and a log may still hold.
func (l *ledger) check(log history.Replica) error {
	known := l.Partition
	known.Replicas = []history.Replica{log}
	if err := judge(history.History{Partitions: []history.Partition{known}}); err != nil {
		return err
	}
	l.MinStart, l.Shown = log.Start, [][]history.Entry{log.Entries}
	return nil
}

// offsetLedger is what clients know of an offset. Each commit gives both partitions
// of a topic the same one, higher than any before.
type offsetLedger struct {
	history.Offset
	sent int64
}

func (l *offsetLedger) note(kind history.OffsetEventKind, offset int64) {
	l.Events = append(l.Events, history.OffsetEvent{Kind: kind, Offset: offset})
}

func (l *offsetLedger) check(fetched int64) error {
	l.note(history.Fetched, fetched)
	return judge(history.History{Offsets: []history.Offset{l.Offset}})
}
