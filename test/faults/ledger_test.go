package faults

import (
	"fmt"
	"maps"
	"slices"
)

// violation is a broken promise. Unlike a request that fails, no fault excuses it.
type violation struct{ error }

func violated(format string, args ...any) error { return violation{fmt.Errorf(format, args...)} }

// ledger is what clients know of one partition.
type ledger struct {
	sent      []string         // every record's value, in the order of first sending
	committed map[int64]string // those acknowledged or shown, by offset

	// The log starts at or after what a deletion acknowledged, and at or before
	// what one asked for.
	minStart, maxStart int64

	nextSequence int32
}

// commit records that the node has promised value to be at offset.
func (l *ledger) commit(offset int64, value string) error {
	if earlier, ok := l.committed[offset]; ok && earlier != value {
		return violated("offset %d was committed as %.20q and is now %.20q", offset, earlier, value)
	}
	l.committed[offset] = value
	return nil
}

// check compares all that a consumer can read with what is known, which it then
// becomes a part of.
func (l *ledger) check(start int64, values []string) error {
	if start < l.minStart || start > l.maxStart {
		return violated("the log starts at %d, want %d to %d", start, l.minStart, l.maxStart)
	}
	l.minStart = start

	unseen := l.sent
	for i, value := range values {
		at := slices.Index(unseen, value)
		if at < 0 {
			return violated("%.20q at offset %d is invented, repeated or out of order", value, start+int64(i))
		}
		unseen = unseen[at+1:]
		if err := l.commit(start+int64(i), value); err != nil {
			return err
		}
	}

	end := start + int64(len(values))
	for _, offset := range slices.Sorted(maps.Keys(l.committed)) {
		if offset >= end {
			return violated("%.20q was committed at offset %d and the log ends at %d", l.committed[offset], offset, end)
		}
	}
	return nil
}
