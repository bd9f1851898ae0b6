//go:build torture && linux

package torture

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/odradek-mq/odradek/test/history"
)

// These are the names in the Java source.
const (
	javaPlain     = "java-plain"
	javaTransfers = "java-transfers"
	javaTeller    = "java-teller"
)

// journal turns what the Java clients print into a history. Their lines are:
//
//	sent TOPIC PARTITION KEY VALUE                  before the client is given the record
//	acknowledged TOPIC PARTITION KEY VALUE OFFSET   in a transaction, only after its commit
//	read TOPIC PARTITION KEY VALUE OFFSET
//	begin INPUT       a transaction, which has what is sent to javaTransfers until the next
//	outcome OUTCOME   of that transaction, as a history.Outcome
//	setback TEXT      an error that the teller gets over
//	error TEXT        one that no client should see
//	consumed COUNT    the teller's committed offset, at the end
//	finished          nothing more will be sent
//
// Keys are numbers that rise as records are sent.
type journal struct {
	file    io.Reader
	partial string // the start of a line that is still being written

	history  history.History
	sent     int    // the highest key
	setback  string // the latest
	finished bool
}

func newJournal(file io.Reader) *journal {
	j := &journal{file: file, history: history.History{Consumed: map[string]int64{}}}
	for i := range int32(partitions) {
		j.history.Partitions = append(j.history.Partitions,
			history.Partition{Name: partitionName(javaPlain, i), Shown: make([][]history.Entry, 1)},
			history.Partition{Name: partitionName(javaTransfers, i), Shown: make([][]history.Entry, 1), Transactional: true, Book: javaTransfers},
		)
	}
	return j
}

func partitionName(topic string, partition int32) string {
	return fmt.Sprintf("%s[%d]", topic, partition)
}

// partition returns nil for one that is not Java's.
func (j *journal) partition(topic string, partition int32) *history.Partition {
	for i, p := range j.history.Partitions {
		if p.Name == partitionName(topic, partition) {
			return &j.history.Partitions[i]
		}
	}
	return nil
}

// catchUp takes the lines that have been added to the file.
func (j *journal) catchUp() error {
	added, err := io.ReadAll(j.file)
	if err != nil {
		return err
	}
	lines := strings.Split(j.partial+string(added), "\n")
	j.partial = last(lines)
	for _, line := range lines[:len(lines)-1] {
		if err := j.take(line); err != nil {
			return fmt.Errorf("the Java clients printed %q: %w", line, err)
		}
	}
	return nil
}

func (j *journal) take(line string) (err error) {
	h := &j.history
	switch verb, rest, _ := strings.Cut(line, " "); verb {
	case "sent", "acknowledged", "read":
		err = j.takeRecord(verb, rest)
	case "begin":
		begun := history.Transaction{Owner: javaTeller, V2: true, Outcome: history.Abandoned}
		begun.Input, err = strconv.ParseInt(rest, 10, 64)
		h.Transactions = append(h.Transactions, begun)
	case "outcome":
		j.transaction().Outcome = history.Outcome(rest)
	case "setback":
		j.setback = rest
	case "error":
		h.ClientErrors = append(h.ClientErrors, errors.New("in Java: "+rest))
	case "consumed":
		h.Consumed[javaTeller], err = strconv.ParseInt(rest, 10, 64)
	case "finished":
		j.finished = true
	default:
		err = errors.New("no line begins so")
	}
	return err
}

func (j *journal) takeRecord(verb, rest string) error {
	var topic string
	var partition int32
	// It has no header to name a producer in, and so is read from a replica as an outsider's.
	e := history.Entry{Record: history.Record{Producer: history.Outsider}}
	fields := []any{&topic, &partition, &e.Record.Key, &e.Record.Value}
	if verb != "sent" {
		fields = append(fields, &e.Offset)
	}
	if _, err := fmt.Sscan(rest, fields...); err != nil {
		return err
	}
	switch p := j.partition(topic, partition); {
	case p == nil:
		return errors.New("there is no such partition")
	case verb == "acknowledged":
		p.Acknowledged = append(p.Acknowledged, e)
	case verb == "read":
		p.Shown[0] = append(p.Shown[0], e)
	default:
		p.Sent, j.sent = append(p.Sent, e.Record), max(j.sent, key(e.Record))
		if p.Transactional {
			t := j.transaction()
			t.Writes = append(t.Writes, history.Write{Partition: p.Name, Record: e.Record})
		}
	}
	return nil
}

// transaction returns the one that was begun last.
func (j *journal) transaction() *history.Transaction {
	return &j.history.Transactions[len(j.history.Transactions)-1]
}

// checkProgress holds that each partition has acknowledged and shown a record with a key above
// since. For javaTransfers, that takes a commit.
func (j *journal) checkProgress(since int) error {
	var stuck []string
	for _, p := range j.history.Partitions {
		if key(last(p.Acknowledged).Record) <= since {
			stuck = append(stuck, "the producer of "+p.Name)
		} else if key(last(p.Shown[0]).Record) <= since {
			stuck = append(stuck, "the consumer of "+p.Name)
		}
	}
	if len(stuck) > 0 {
		return fmt.Errorf("stuck: %s (the teller's last setback: %s)", strings.Join(stuck, ", "), j.setback)
	}
	return nil
}

// key is 0 for a record that Java did not send, which is for the checker to find.
func key(r history.Record) int {
	n, _ := strconv.Atoi(r.Key)
	return n
}

// last returns the zero value for an empty list.
func last[T any](list []T) (item T) {
	if len(list) > 0 {
		item = list[len(list)-1]
	}
	return item
}
