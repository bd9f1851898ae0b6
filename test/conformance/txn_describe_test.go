package conformance

import (
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The versions of ListTransactions that filter by duration, and by a pattern.
const durationFilterFrom, patternFilterFrom = 1, 2

type listedTxn = kmsg.ListTransactionsResponseTransactionState

// described is the transactor's id in a state, with these partitions in its transaction.
func (x *transactor) described(state string, start int64, partitions ...partition) txnDescription {
	d := txnDescription{TransactionalID: x.txnID, State: state, TimeoutMillis: x.timeout, StartTimestamp: start, ProducerID: x.id, ProducerEpoch: x.epoch}
	for name, indexes := range byTopic(slices.SortedFunc(slices.Values(partitions), comparePartitions)) {
		d.Topics = append(d.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: name, Partitions: indexes})
	}
	return d
}

// expectState checks all that the coordinator says of the transactor's id.
func (x *transactor) expectState(state string, partitions ...partition) {
	x.c.Helper()
	resp, start := x.c.describeTxns(x.txnID), int64(-1)
	got := only(x.c, resp.TransactionStates)
	for _, t := range got.Topics {
		slices.Sort(t.Partitions)
	}
	if state != txnEmpty {
		start = got.StartTimestamp
		x.c.expectRecent(start)
	}
	expectAnyOrder(x.c, resp, &kmsg.DescribeTransactionsResponse{TransactionStates: list(x.described(state, start, partitions...))})
}

// listTxns asks again while some partition of the transactions topic is being loaded.
func (c *client) listTxns(v int16, req *kmsg.ListTransactionsRequest) (resp *kmsg.ListTransactionsResponse) {
	c.Helper()
	eventually(c, "the broker is loading", false, func() bool {
		resp = call[*kmsg.ListTransactionsResponse](c, v, req)
		return resp.ErrorCode == coordinatorLoadInProgress
	})
	return resp
}

// listedStates is what ListTransactions says of the transactor's producer id.
func (x *transactor) listedStates() (states []string) {
	x.c.Helper()
	resp := x.c.listTxns(0, &kmsg.ListTransactionsRequest{ProducerIDFilters: list(x.id)})
	require(x.c, "ListTransactions error", resp.ErrorCode, none)
	for _, l := range resp.TransactionStates {
		states = append(states, l.TransactionState)
	}
	return states
}

func TestDescribeTransactionsAnswersForEachIDInOrder(t *testing.T) {
	c := begin(t)
	x, unknown := c.newTransactor(txnV2), c.transactorNamed(freshTxnID(), txnV2).txnID
	known := x.described(txnEmpty, -1)
	expect(c, c.describeTxns(unknown, x.txnID, "", x.txnID), &kmsg.DescribeTransactionsResponse{TransactionStates: []txnDescription{
		{TransactionalID: unknown, ErrorCode: transactionalIDNotFound}, known, {ErrorCode: invalidRequest}, known,
	}})
	expect(c, c.describeTxns(), &kmsg.DescribeTransactionsResponse{})
}

func TestATransactionStartsWithItsFirstPartition(t *testing.T) {
	begin(t).eachTxnProtocol(func(c *client, protocol txnProtocol) {
		p, x := c.newPartition(), c.newTransactor(protocol)
		for _, r := range list(withCommit, withAbort) {
			before := ago(0)
			x.write(p, counted(1))
			start := c.describeTxn(x.txnID).StartTimestamp
			equal(c, "the start is during the write", before <= start && start <= ago(0), true)
			x.end(r)
			equal(c, "description", c.describeTxn(x.txnID), x.described(r.state(), start))
		}
	})
}

func TestListTransactionsFilters(t *testing.T) {
	type request = kmsg.ListTransactionsRequest
	c := begin(t)
	p, stem := c.newPartition(), freshTxnID()
	in := func(state string) listedTxn {
		x := c.transactorNamed(stem+"-"+state, txnV2)
		x.reach(state, p)
		return listedTxn{TransactionalID: x.txnID, ProducerID: x.id, TransactionState: state}
	}
	empty, open, committed, aborted := in(txnEmpty), in(txnOngoing), in(txnCommitted), in(txnAborted)
	all, last := list(empty, open, committed, aborted), ago(0)
	eventually(c, "each transaction is a millisecond old", true, func() bool { return ago(0) > last })

	matching := func(pattern string) func(*request) { return func(r *request) { r.TransactionalIDPattern = &pattern } }
	lasting := func(millis int64) func(*request) { return func(r *request) { r.DurationFilterMillis = millis } }
	for name, test := range map[string]struct {
		from    int16
		filter  func(*request)
		want    []listedTxn
		unknown []string
	}{
		"no filter":              {0, func(*request) {}, all, nil},
		"two states":             {0, func(r *request) { r.StateFilters = list(txnOngoing, txnAborted, txnOngoing) }, list(open, aborted), nil},
		"states that pass":       {0, func(r *request) { r.StateFilters = list("PrepareCommit", "PrepareAbort", "PrepareEpochFence", "Dead") }, nil, nil},
		"only unknown states":    {0, func(r *request) { r.StateFilters = list("ongoing", "", "ongoing") }, nil, list("", "ongoing")},
		"an unknown state, too":  {0, func(r *request) { r.StateFilters = list("Sleeping", txnEmpty) }, list(empty), list("Sleeping")},
		"producers":              {0, func(r *request) { r.ProducerIDFilters = list(open.ProducerID, -1, empty.ProducerID, open.ProducerID) }, list(open, empty), nil},
		"a producer and a state": {0, func(r *request) { r.ProducerIDFilters, r.StateFilters = list(open.ProducerID), list(txnEmpty) }, nil, nil},

		"any duration":        {durationFilterFrom, lasting(0), all, nil},
		"a negative duration": {durationFilterFrom, lasting(-5), all, nil},
		// An id that has had no transaction counts from 1970.
		"an hour":              {durationFilterFrom, lasting(forever.Milliseconds()), list(empty), nil},
		"the longest duration": {durationFilterFrom, lasting(math.MaxInt64), nil, nil},

		"an empty pattern":          {patternFilterFrom, matching(""), all, nil},
		"a wildcard":                {patternFilterFrom, matching(stem + "-Complete.*"), list(committed, aborted), nil},
		"part of an id":             {patternFilterFrom, matching(stem), nil, nil},
		"a short alternative first": {patternFilterFrom, matching(stem + "|" + open.TransactionalID), list(open), nil},
		"a flag":                    {patternFilterFrom, matching("(?i)" + stem + "-EMPTY"), list(empty), nil},
	} {
		c.run(name, func(c *client) {
			c.eachVersionFrom(kmsg.ListTransactions, test.from, func(c *client, v int16) {
				req := kmsg.NewPtrListTransactionsRequest()
				test.filter(req)
				resp := c.listTxns(v, req)
				slices.Sort(resp.UnknownStateFilters)
				resp.TransactionStates = slices.DeleteFunc(resp.TransactionStates, func(got listedTxn) bool {
					return !slices.ContainsFunc(all, func(ours listedTxn) bool { return ours.TransactionalID == got.TransactionalID })
				})
				expectAnyOrder(c, resp, &kmsg.ListTransactionsResponse{TransactionStates: test.want, UnknownStateFilters: test.unknown})
			})
		})
	}
}

func TestListTransactionsRefusesAnInvalidPattern(t *testing.T) {
	begin(t).eachVersionFrom(kmsg.ListTransactions, patternFilterFrom, func(c *client, v int16) {
		for _, pattern := range list("[", "*", "a)(b", `(a)\1`, "(?=a)a") {
			expect(c, c.listTxns(v, &kmsg.ListTransactionsRequest{TransactionalIDPattern: &pattern}), &kmsg.ListTransactionsResponse{ErrorCode: invalidRegularExpression})
		}
	})
}

func TestDescribeProducersShowsOpenTransactionsAndMarkers(t *testing.T) {
	begin(t).eachTxnProtocol(func(c *client, protocol txnProtocol) {
		known, x := c.newTopic(2), c.newTransactor(protocol)
		p, unwritten := known.partition(0), known.partition(1)
		c.append(p, counted(3))
		x.write(p, counted(2), stamped(t0+7))
		x.add(unwritten)
		want := x.active(2, t0+7)
		want.CurrentTxnStartOffset = 3
		equal(c, "producers in the transaction", list(c.producersOf(p), c.producersOf(unwritten)), list(list(want), nil))

		x.end(withCommit)
		for p, lastSequence := range map[partition]int32{p: x.sequences[p] - 1, unwritten: -1} {
			want = x.active(lastSequence, c.expectLastMarker(p, x.producer, withCommit, x.coordinatorEpoch()))
			want.CoordinatorEpoch = x.coordinatorEpoch()
			equal(c, "producers after it", c.producersOf(p), list(want))
		}

		x.write(p, stamped(t0+9))
		want = x.active(x.sequences[p]-1, t0+9)
		want.CoordinatorEpoch, want.CurrentTxnStartOffset = x.coordinatorEpoch(), 7
		equal(c, "producers in the next", c.producersOf(p), list(want))
	})
}
