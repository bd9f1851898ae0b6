//go:build interop

package interop

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
)

// transactionsCommand returns the rows of the tool's table, with one space between columns.
func transactionsCommand(t *testing.T, args string) string {
	t.Helper()
	// It takes the server only before its subcommand.
	table := runTool(t, "TransactionsCommand", "--bootstrap-server "+shared.seed()+" "+args)
	var rows []string
	for line := range strings.Lines(table) {
		rows = append(rows, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(rows[min(1, len(rows)):], "\n")
}

// openTransaction makes a topic of two partitions, and returns a producer with the
// same name that has an open transaction of one record in the first.
func openTransaction(t *testing.T, name string) *kgo.Client {
	t.Helper()
	shared.createTopic(t, name, 2, nil)
	producer := shared.connect(t, kgo.TransactionalID(name), kgo.TransactionTimeout(testTimeout), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	err := producer.BeginTransaction()
	if err == nil {
		err = producer.ProduceSync(bounded(t), &kgo.Record{Topic: name, Value: []byte("open")}).FirstErr()
	}
	if err != nil {
		t.Fatal(err)
	}
	return producer
}

// requireAborted fails unless the transaction at the start of a partition has been aborted.
func requireAborted(t *testing.T, p partition) {
	t.Helper()
	p.records = []record{{timestamp: epoch, value: []byte("after")}}
	shared.franzWrite(t, p, codecs[0])
	requireSame(t, kcatPrint(t, readCommitted, p, "%s "), "after ")
}

func TestTransactionsCommandInspectsAndTerminatesATransaction(t *testing.T) {
	t.Parallel()
	const name = "terminated"
	producer := openTransaction(t, name)
	open := awaitState(t, name, "Ongoing")

	requireSame(t, transactionsCommand(t, "list --duration-filter 0 --transactional-id-pattern term.*"),
		fmt.Sprintf("%s %d %d Ongoing", name, open.Coordinator, open.ProducerID))
	requireMatches(t, transactionsCommand(t, "describe --transactional-id "+name),
		fmt.Sprintf(`^%d %s %d %d Ongoing %d %d \d+ %[2]s-0$`,
			open.Coordinator, name, open.ProducerID, open.ProducerEpoch, testTimeout.Milliseconds(), open.StartTimestamp))
	requireMatches(t, transactionsCommand(t, "describe-producers --partition 0 --topic "+name),
		fmt.Sprintf(`^%d %d -1 0 \d{13} 0$`, open.ProducerID, open.ProducerEpoch))

	transactionsCommand(t, "forceTerminateTransaction --transactionalId "+name)
	requireAborted(t, partition{topic: name})
	if err := producer.EndTransaction(bounded(t), kgo.TryCommit); !errors.Is(err, kerr.ProducerFenced) {
		t.Errorf("the commit gave %v, want the producer to be fenced", err)
	}
}

// This test is not parallel, since it switches off a check for the whole cluster.
func TestTransactionsCommandFindsAndAbortsAHangingTransaction(t *testing.T) {
	const name = "hanging"
	openTransaction(t, name)
	open := awaitState(t, name, "Ongoing")
	stray := partition{topic: name, index: 1}
	writeUnverified(t, stray, open)

	// The transaction's own partition is not to be listed.
	found := transactionsCommand(t, "find-hanging --max-transaction-timeout 0 --topic "+name)
	requireMatches(t, found, fmt.Sprintf(`\A%s 1 %d %d -1 0 \d{13} \d+\z`, name, open.ProducerID, open.ProducerEpoch))
	transactionsCommand(t, "abort --partition 1 --start-offset 0 --topic "+name)
	requireAborted(t, stray)
}

// writeUnverified writes to a partition in the name of a transaction that does not include it.
func writeUnverified(t *testing.T, p partition, in kadm.DescribedTransaction) {
	t.Helper()
	// A newer Produce would add the partition to the transaction.
	client := shared.connect(t, kgo.MaxVersions(kversion.V3_9_0()))
	verify := func(value string) {
		setting := kadm.AlterConfig{Name: "transaction.partition.verification.enable", Value: &value}
		altered, err := kadm.NewClient(client).AlterBrokerConfigs(bounded(t), []kadm.AlterConfig{setting})
		if err != nil || altered[0].Err != nil {
			t.Fatalf("set %s: %v, %v", setting.Name, err, altered)
		}
	}
	verify("false")
	defer verify("true")

	header := batch.Header{ProducerID: ids.ProducerID(in.ProducerID), ProducerEpoch: ids.ProducerEpoch(in.ProducerEpoch), Transactional: true}
	req := kmsg.ProduceRequest{TransactionID: &in.TxnID, Topics: []kmsg.ProduceRequestTopic{{
		Topic: p.topic,
		Partitions: []kmsg.ProduceRequestTopicPartition{{
			Partition: p.index, Records: batch.Build(header, batch.Record{Timestamp: time.Now().UnixMilli(), Value: []byte("stray")}),
		}},
	}}}
	leader := client.Broker(int(shared.describe(t, p.topic)[p.index].Leader))
	// The leader refuses it until it has heard of the setting.
	eventually(t, func() error {
		resp, err := req.RequestWith(bounded(t), leader)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
	})
}

func TestTransactionalMessageCopierCopiesEachRecordOnce(t *testing.T) {
	t.Parallel()
	input, copies := partition{topic: "to-copy"}, partition{topic: "copies"}
	shared.createTopic(t, input.topic, 1, nil)
	shared.createTopic(t, copies.topic, 1, nil)
	var want strings.Builder
	for i := range 200 {
		input.records = append(input.records, record{timestamp: epoch, value: fmt.Append(nil, i)})
		fmt.Fprintln(&want, i)
	}
	shared.franzWrite(t, input, codecs[0])

	// It aborts about a third of its 20 transactions, and starts again from the group's offset.
	runTool(t, "TransactionalMessageCopier", "--broker-list "+shared.seed()+" --input-topic to-copy --input-partition 0 --output-topic copies"+
		" --transactional-id copier --consumer-group copier --transaction-size 10 --enable-random-aborts")
	awaitState(t, "copier", "CompleteCommit")
	requireSame(t, kcatPrint(t, readCommitted, copies, `%s\n`), want.String())
}
