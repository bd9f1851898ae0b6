package cli_test

import (
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/odradek-mq/odradek/internal/auth/certs/mint"
	"github.com/odradek-mq/odradek/test/kafka"
	"github.com/odradek-mq/odradek/test/process"
)

var onKafka = flag.Bool("kafka", false, "have the scripts' clusters be Apache Kafka")

// world is what a script has started.
type world struct {
	cluster   *process.Cluster
	signalled *exec.Cmd
}

type worldKey struct{}

func worldOf(ts *testscript.TestScript) *world { return ts.Value(worldKey{}).(*world) }

func stepOf(ts *testscript.TestScript) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	ts.Defer(cancel)
	return ctx
}

// cluster N [FILE] starts N nodes, with the settings in a file. A line NAME://PROTOCOL in that adds a
// listener, and NODE:KEY=VALUE is for one node. It sets NODEn, CONTROLLERn, DATAn and NAMEn for each.
func startCluster(ts *testscript.TestScript, _ bool, args []string) {
	count, err := strconv.Atoi(args[0])
	ts.Check(err)
	binary, err := exec.LookPath("odradek")
	ts.Check(err)
	program, settings, options := process.Odradek(binary), map[string]string{"group.initial.rebalance.delay.ms": "0"}, []process.Option{process.WithDynamicQuorum()}
	if *onKafka {
		program = kafka.Program("-Xmx256m")
	}
	for _, file := range args[1:] {
		for line := range strings.Lines(strings.ReplaceAll(ts.ReadFile(file), "$WORK", ts.MkAbs("."))) {
			key, value, isSetting := strings.Cut(strings.TrimSpace(line), "=")
			before, after, _ := strings.Cut(key, ":")
			if id, err := strconv.Atoi(before); err == nil {
				options = append(options, process.WithNodeSettings(int32(id), map[string]string{after: value}))
			} else if isSetting {
				settings[key] = value
			} else {
				options = append(options, process.WithListener(before, strings.TrimPrefix(after, "//")))
			}
		}
	}
	cluster, err := process.NewCluster(program, ts.MkAbs("cluster"), count, settings, options...)
	ts.Check(err)
	ts.Defer(cluster.Kill)
	ts.Check(cluster.Start(stepOf(ts)))
	worldOf(ts).cluster = cluster
	ts.Setenv("ODRADEK_BOOTSTRAP_SERVER", strings.Join(cluster.Addrs(), ","))
	for _, node := range cluster.Nodes {
		ts.Setenv(fmt.Sprint("NODE", node.ID), node.Addr)
		ts.Setenv(fmt.Sprint("CONTROLLER", node.ID), node.ControllerAddr)
		ts.Setenv(fmt.Sprint("DATA", node.ID), node.DataDir)
		for name, addr := range node.Listeners {
			ts.Setenv(fmt.Sprint(name, node.ID), addr)
		}
	}
}

// node start|stop|kill|wipe ID... does that to some nodes.
func changeNode(ts *testscript.TestScript, _ bool, args []string) {
	for _, arg := range args[1:] {
		id, err := strconv.Atoi(arg)
		ts.Check(err)
		switch node := worldOf(ts).cluster.Node(int32(id)); args[0] {
		case "start":
			ts.Check(node.Start(stepOf(ts)))
		case "stop":
			ts.Check(node.Stop())
		case "kill":
			node.Kill()
		default:
			ts.Check(node.Wipe())
		}
	}
}

// certificates writes ca.pem, node.pem for 127.0.0.1, and alice.pem with alice.key.
func certificates(ts *testscript.TestScript, _ bool, _ []string) {
	authority := mint.New("authority")
	alice := authority.Issue("alice")
	ts.Check(errors.Join(authority.WriteFile(ts.MkAbs("ca.pem")), authority.Issue("node", "127.0.0.1").WriteFile(ts.MkAbs("node.pem")),
		os.WriteFile(ts.MkAbs("alice.pem"), alice.ChainPEM(), 0o600), os.WriteFile(ts.MkAbs("alice.key"), alice.KeyPEM(), 0o600)))
}

// transaction ID TOPIC VALUE commit|abort|open writes a record to partition 0 through node 1.
func transaction(ts *testscript.TestScript, _ bool, args []string) {
	ctx, client := connect(ts, ts.Getenv("NODE1"), kgo.TransactionalID(args[0]), kgo.TransactionTimeout(5*patience))
	ts.Check(client.BeginTransaction())
	ts.Check(client.ProduceSync(ctx, &kgo.Record{Topic: args[1], Value: []byte(args[2])}).FirstErr())
	if args[3] != "open" {
		ts.Check(client.EndTransaction(ctx, args[3] == "commit"))
	}
}

// hang TOPIC opens a transaction in partition 0 of which no coordinator knows. It needs verification to be off.
func hang(ts *testscript.TestScript, _ bool, args []string) {
	const transactional, crcAt = 0x10, 17
	ctx, client := connect(ts, ts.Getenv("NODE1"), kgo.MaxVersions(kversion.V3_7_0()))
	record := (&kmsg.Record{Length: 6}).AppendTo(nil)
	batch := (&kmsg.RecordBatch{Length: int32(49 + len(record)), Magic: 2, Attributes: transactional, ProducerID: 77, NumRecords: 1, Records: record}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[crcAt:], crc32.Checksum(batch[crcAt+4:], crc32.MakeTable(crc32.Castagnoli)))
	req := kmsg.ProduceRequest{TransactionID: new("unknown"), Topics: []kmsg.ProduceRequestTopic{
		{Topic: args[0], Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}}
	resp, err := req.RequestWith(ctx, client.SeedBrokers()[0])
	ts.Check(err)
	ts.Check(kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode))
}

func connect(ts *testscript.TestScript, addr string, opts ...kgo.Opt) (context.Context, *kgo.Client) {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(addr), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	ts.Check(err)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	ts.Defer(client.Close)
	ts.Defer(cancel)
	return ctx, client
}

// topics ADDR prints each topic's name, partition count and durability.
func topics(ts *testscript.TestScript, _ bool, args []string) {
	ctx, client := connect(ts, args[0])
	admin := kadm.NewClient(client)
	listed, err := admin.ListTopics(ctx)
	ts.Check(err)
	for _, topic := range listed.Sorted() {
		described, err := admin.DescribeTopicConfigs(ctx, topic.Topic)
		ts.Check(err)
		for _, config := range described[0].Configs {
			if config.Key == "durability" {
				fmt.Fprintln(ts.Stdout(), topic.Topic, len(topic.Partitions), config.MaybeValue())
			}
		}
	}
}

// produce ADDR TOPIC writes a record to partition 0 and prints its offset.
func produce(ts *testscript.TestScript, wantFailure bool, args []string) {
	ctx, client := connect(ts, args[0], kgo.DisableIdempotentWrite(), kgo.RecordRetries(0))
	record, err := client.ProduceSync(ctx, &kgo.Record{Topic: args[1], Value: []byte("hello")}).First()
	if (err != nil) != wantFailure {
		ts.Fatalf("produce: got error %v", err)
	}
	fmt.Fprintln(ts.Stdout(), "offset", record.Offset)
}

// impostor VARIABLE [GREETING] listens, and is no broker: it greets each caller and says no more.
func impostor(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { listener.Close() })
	ts.Setenv(args[0], listener.Addr().String())
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			fmt.Fprint(conn, strings.Join(args[1:], " "))
			// Closing with the request unread would reset the connection, greeting and all.
			_ = conn.(*net.TCPConn).CloseWrite()
			_, _ = io.Copy(io.Discard, conn)
			conn.Close()
		}
	}()
}
