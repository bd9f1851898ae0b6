package history

import (
	"slices"
	"strconv"
	"testing"
)

// books is a history of a debit on one partition and a credit on another, for each of
// five transactions. Transaction i writes offset i of both.
type books struct{ History }

const (
	committed = iota
	aborted
	doubtfulAndVisible
	doubtfulAndInvisible
	abandoned

	debits, credits = 0, 1
)

func newBooks() *books {
	b := &books{History{
		Partitions: []Partition{{Name: "it", Transactional: true, Book: "book"}, {Name: "other", Transactional: true, Book: "book"}},
		Transactions: []Transaction{
			committed:            {Input: 0, Outcome: Committed},
			aborted:              {Input: 1, Outcome: Aborted},
			doubtfulAndVisible:   {Input: 1, Outcome: InDoubt},
			doubtfulAndInvisible: {Input: 2, Outcome: InDoubt},
			abandoned:            {Input: 2, Outcome: Abandoned},
		},
		Consumed: map[string]int64{"": 2},
		States:   map[string]string{"a": "Empty", "b": "CompleteCommit", "c": "CompleteAbort"},
	}}
	for i := range b.Transactions {
		for partition, sign := range []int{debits: -1, credits: 1} {
			p, r := &b.Partitions[partition], Record{Serial: i + 1, Key: "account", Value: strconv.Itoa(sign << i)}
			p.Sent, b.Transactions[i].Writes = append(p.Sent, r), append(b.Transactions[i].Writes, Write{p.Name, r})
		}
	}
	b.show(committed, doubtfulAndVisible)
	return b
}

func (b *books) entries(partition int, transactions ...int) (list []Entry) {
	for _, i := range transactions {
		list = append(list, Entry{int64(i), b.Partitions[partition].Sent[i]})
	}
	return list
}

// showOn makes the transactions all that a partition's log and consumer have.
func (b *books) showOn(partition int, transactions ...int) {
	p, list := &b.Partitions[partition], b.entries(partition, transactions...)
	p.Shown, p.Replicas = [][]Entry{list}, []Replica{{Node: 1, Watermark: int64(len(p.Sent)), Entries: list}}
}

func (b *books) show(transactions ...int) {
	b.showOn(debits, transactions...)
	b.showOn(credits, transactions...)
}

func (b *books) compact() {
	b.Partitions[debits].Compacted, b.Partitions[credits].Compacted = true, true
}

func TestEachPropertyOfTransactionsCatchesItsViolationAndNoOther(t *testing.T) {
	for _, test := range []struct {
		name   string
		change func(*books)
		want   []string
	}{
		{"all is well", func(*books) {}, nil},
		{"a transaction in doubt went the other way", func(b *books) {
			b.show(committed, doubtfulAndVisible, doubtfulAndInvisible)
			b.Consumed[""] = 3
		}, nil},
		{"compaction took a value that a later one replaces", func(b *books) {
			b.compact()
			b.showOn(debits, doubtfulAndVisible)
		}, nil},
		{"a zombie's commit failed", func(b *books) { b.Transactions[doubtfulAndInvisible].Fenced = true }, nil},
		{"a deposed leader has an old stable offset", func(b *books) {
			b.Partitions[debits].Stable = []Stable{{0, 1}, {1, 3}, {0, 2}, {1, 3}}
		}, nil},

		{"an acknowledged commit is gone", func(b *books) { b.Transactions[doubtfulAndInvisible].Outcome = Committed }, []string{"commit lost"}},
		{"an abort is visible", func(b *books) { b.Transactions[doubtfulAndVisible].Outcome = Aborted }, []string{"abort visible"}},
		{"a commit that nobody asked for", func(b *books) { b.Transactions[doubtfulAndVisible].Outcome = Abandoned }, []string{"abort visible"}},
		{"a transaction in doubt is on one partition of two", func(b *books) { b.showOn(credits, committed) }, []string{"torn", "total changed"}},
		{"an aborted value displaced a committed one", func(b *books) {
			b.compact()
			b.showOn(debits)
		}, []string{"commit lost", "torn", "total changed"}},
		{"a zombie's commit was acknowledged", func(b *books) { b.Transactions[committed].Fenced = true }, []string{"not fenced"}},
		{"a zombie's commit took effect", func(b *books) { b.Transactions[doubtfulAndVisible].Fenced = true }, []string{"not fenced"}},
		{"the offset is behind the output", func(b *books) { b.Consumed[""] = 1 }, []string{"not exactly once"}},
		{"the offset is ahead of the output", func(b *books) { b.Consumed[""] = 3 }, []string{"not exactly once"}},
		{"an input has two outputs", func(b *books) {
			b.Transactions[doubtfulAndInvisible].Input = 1
			b.show(committed, doubtfulAndVisible, doubtfulAndInvisible)
		}, []string{"not exactly once"}},
		{"a consumer's total is off", func(b *books) { b.Partitions[debits].Shown[0] = b.entries(debits, committed) }, []string{"total changed"}},
		{"a consumer passed over a commit", func(b *books) {
			b.Partitions[debits].Shown[0] = b.entries(debits, doubtfulAndVisible)
		}, []string{"skipped", "total changed"}},
		{"a consumer was shown what was then aborted", func(b *books) {
			b.Partitions[debits].Shown[0] = b.entries(debits, committed, doubtfulAndVisible, abandoned)
		}, []string{"lost", "abort visible", "torn", "not exactly once", "total changed"}},
		{"a follower hides a commit", func(b *books) {
			p := &b.Partitions[debits]
			p.Replicas = append(p.Replicas, Replica{Node: 2, Watermark: 4, Entries: b.entries(debits, committed)})
		}, []string{"replicas differ"}},
		{"a leader's stable offset went back", func(b *books) { b.Partitions[debits].Stable = []Stable{{0, 2}, {0, 1}} }, []string{"unstable"}},
		{"a new leader's stable offset is lower", func(b *books) { b.Partitions[debits].Stable = []Stable{{0, 2}, {1, 1}} }, []string{"unstable"}},
		{"a transaction hangs on a partition", func(b *books) { b.Partitions[debits].Replicas[0].Unstable = 1 }, []string{"left open"}},
		{"a transaction hangs at its coordinator", func(b *books) { b.States["b"] = "PrepareCommit" }, []string{"not ended"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			b := newBooks()
			test.change(b)
			if err := Check(b.History); !slices.Equal(violations(err), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}
