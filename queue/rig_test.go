package queue_test

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/odradek-mq/odradek/brokertest"
	"github.com/odradek-mq/odradek/queue"
	"github.com/odradek-mq/odradek/test/kafka"
)

var (
	onKafka    = flag.Bool("kafka", false, "run the tests named TestWire against Apache Kafka")
	kafkaAddrs []string
)

// patience ends a wait that only a bug would make long.
const patience = time.Minute

// quick has groups notice changes soon.
var quick = map[string]string{
	"group.initial.rebalance.delay.ms": "0", "group.min.session.timeout.ms": "100",
	"group.consumer.min.heartbeat.interval.ms": "50", "group.consumer.heartbeat.interval.ms": "50",
	"group.consumer.assignment.interval.ms": "0", "auto.create.topics.enable": "false",
	"offsets.topic.num.partitions": "2", "transaction.state.log.num.partitions": "2",
}

func TestMain(m *testing.M) {
	flag.Parse()
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if !*onKafka {
		m.Run()
		return goleak.Find()
	}
	dir, err := os.MkdirTemp("", "queue")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	ctx, cancel := context.WithTimeout(context.Background(), 5*patience)
	defer cancel()
	nodes, err := kafka.StartCluster(ctx, 1, kafka.Options{Dir: dir, Settings: quick})
	if err != nil {
		return err
	}
	defer nodes.Node(1).Kill()
	kafkaAddrs = nodes.Addrs()
	m.Run()
	return nil
}

// rig is a namespace and a group of a test's own on some broker.
type rig struct {
	testing.TB
	*brokertest.Cluster // nil on Kafka

	addrs            []string
	namespace, group string
	client           *kgo.Client
	admin            *kadm.Client
}

// onAnyBroker begins a parallel test that needs no faults, and has the topic "in".
func onAnyBroker(t *testing.T, partitions int32) *rig {
	if !*onKafka {
		return onOdradek(t, partitions)
	}
	t.Parallel()
	return newRig(t, nil, kafkaAddrs, partitions)
}

func onOdradek(t *testing.T, partitions int32, opts ...brokertest.Option) *rig {
	t.Parallel()
	c := brokertest.Start(t, append([]brokertest.Option{brokertest.WithSettings(quick)}, opts...)...)
	return newRig(t, c, c.Addrs(), partitions)
}

func newRig(t testing.TB, c *brokertest.Cluster, addrs []string, partitions int32) *rig {
	r := &rig{TB: t, Cluster: c, addrs: addrs, namespace: "n." + rand.Text()[:8], group: rand.Text()}
	r.client = r.dial(kgo.ProducerLinger(0))
	r.admin = kadm.NewClient(r.client)
	r.create("in", partitions)
	return r
}

func (r *rig) dial(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(slices.Concat(hasty, opts, []kgo.Opt{kgo.SeedBrokers(r.addrs...), kgo.RecordPartitioner(kgo.ManualPartitioner())})...)
	r.must(err)
	r.Cleanup(client.Close)
	return client
}

// hasty has a client notice changes soon.
var hasty = []kgo.Opt{
	kgo.MetadataMinAge(10 * time.Millisecond), kgo.HeartbeatInterval(50 * time.Millisecond),
	kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }), kgo.RequestRetries(200),
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) full(topic string) string { return r.namespace + "-" + topic }

func (r *rig) create(topic string, partitions int32) { r.createNamed(r.full(topic), partitions) }

func (r *rig) createNamed(name string, partitions int32) {
	r.Helper()
	_, err := r.admin.CreateTopic(r.Context(), partitions, -1, nil, name)
	r.must(err)
	r.eventually("the topic is there", func() bool {
		ends, err := kadm.NewClient(r.dial()).ListEndOffsets(r.Context(), name)
		return err == nil && ends.Error() == nil && len(ends[name]) == int(partitions)
	})
}

func (r *rig) send(records ...*kgo.Record) {
	r.Helper()
	r.must(r.client.ProduceSync(r.Context(), records...).FirstErr())
}

// fill appends n records to a partition of "in". Their values count from 0.
func (r *rig) fill(partition int32, n int) {
	r.Helper()
	r.send(r.numbered(partition, n, 1)...)
}

// numbered returns records that take turns with so many keys.
func (r *rig) numbered(partition int32, n, keys int) []*kgo.Record {
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Topic: r.full("in"), Partition: partition, Key: fmt.Append(nil, i%keys), Value: fmt.Append(nil, i)}
	}
	return records
}

// read returns the committed records of a topic, up to its last stable offset.
func (r *rig) read(topic string) (records []*kgo.Record) {
	r.Helper()
	ends, err := r.admin.ListCommittedOffsets(r.Context(), r.full(topic))
	r.must(errors.Join(err, ends.Error()))
	left := ends[r.full(topic)]
	client := r.dial(kgo.ConsumeTopics(r.full(topic)), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	defer client.Close()
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	reached := map[int32]int64{}
	for index, end := range left {
		for reached[index] < end.Offset {
			fetches := client.PollFetches(ctx)
			r.must(ctx.Err())
			for record := range fetches.RecordsAll() {
				if reached[record.Partition] = record.Offset + 1; !record.Attrs.IsControl() {
					records = append(records, record)
				}
			}
		}
	}
	return records
}

func valuesOf(records []*kgo.Record) string {
	var values []string
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return strings.Join(values, " ")
}

// committed returns the group's offset in a partition of "in", or -1.
func (r *rig) committed(partition int32) int64 {
	if r.Cluster != nil {
		return r.Committed(r.group, r.full("in"), partition)
	}
	// A transaction's commit is acknowledged before its offsets take effect. Kafka says
	// that a first offset is pending only if it is asked for that very partition.
	req := kmsg.NewPtrOffsetFetchRequest()
	req.Group, req.RequireStable = r.group, true
	req.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: r.full("in"), Partitions: []int32{partition}}}
	var resp *kmsg.OffsetFetchResponse
	var err error
	r.eventually("the group has a coordinator and stable offsets", func() bool {
		if resp, err = req.RequestWith(r.Context(), r.client); err == nil {
			err = kerr.ErrorForCode(resp.ErrorCode)
		}
		if err == nil {
			err = kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
		}
		return !kerr.IsRetriable(err)
	})
	if errors.Is(err, kerr.GroupIDNotFound) {
		return -1
	}
	r.must(err)
	return resp.Topics[0].Partitions[0].Offset
}

func (r *rig) awaitCommit(partition int32, offset int64) {
	r.Helper()
	r.eventually(fmt.Sprint("partition ", partition, " is committed at ", offset), func() bool { return r.committed(partition) == offset })
}

// wantCommitted checks the first partition.
func (r *rig) wantCommitted(want int64) {
	r.Helper()
	if got := r.committed(0); got != want {
		r.Errorf("the group has committed %d, want %d", got, want)
	}
}

func (r *rig) eventually(what string, done func() bool) {
	r.Helper()
	for giveUp := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(giveUp) {
			r.Fatalf("it never came about that %s", what)
		}
	}
}

func (r *rig) wantErr(err error, targets ...error) {
	r.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			r.Errorf("got the error %v, want %v", err, target)
		}
	}
}

// config completes a configuration for the rig's broker.
func (r *rig) config(c queue.Config) queue.Config {
	c.Brokers, c.Namespace, c.IgnoreEnvironment, c.Options = r.addrs, r.namespace, true, slices.Concat(hasty, c.Options)
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	return c
}

// running is a consumer that a test has started.
type running struct {
	*queue.Consumer
	rig      *rig
	reported journal[error]
	ended    chan struct{}
	err      error // of Run
}

// start runs a consumer of "in", unless it names others, with short intervals.
func (r *rig) start(config queue.ConsumerConfig) *running {
	r.Helper()
	c := &running{rig: r, ended: make(chan struct{})}
	config.OnError = c.reported.add
	config.Config, config.Group = r.config(config.Config), r.group
	if config.Pattern == "" {
		config.Topics = []string{"in"}
	}
	if config.CommitInterval == 0 && config.Delivery != queue.AtMostOnce {
		config.CommitInterval = 5 * time.Millisecond
	}
	if config.Retry.Backoff == 0 {
		config.Retry.Backoff, config.Retry.MaxBackoff = time.Millisecond, 5*time.Millisecond
	}
	if config.Fetch.MaxWait == 0 {
		config.Fetch.MaxWait = 50 * time.Millisecond
	}
	var err error
	c.Consumer, err = queue.NewConsumer(config)
	r.must(err)
	go func() {
		defer close(c.ended)
		c.err = c.Run(r.Context())
	}()
	r.Cleanup(func() { <-c.ended })
	return c
}

// wait returns the error of Run.
func (c *running) wait() error {
	c.rig.Helper()
	c.rig.eventually("Run has returned", c.hasEnded)
	return c.err
}

func (c *running) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// stop wants a consumer to be running, and to close cleanly.
func (c *running) stop() {
	c.rig.Helper()
	c.rig.must(errors.Join(c.Close(c.rig.Context()), c.wait()))
}

func (c *running) losses() (losses []queue.LossError) {
	for _, err := range c.reported.all() {
		if loss, ok := errors.AsType[*queue.LossError](err); ok {
			losses = append(losses, *loss)
		}
	}
	return losses
}

// journal is a list that several goroutines add to.
type journal[T any] struct {
	mu    sync.Mutex
	items []T
}

func (j *journal[T]) add(item T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.items = append(j.items, item)
}

func (j *journal[T]) all() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.items)
}

func (j *journal[T]) len() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.items)
}

// tally notes the records that are handled without an error.
type tally struct{ journal[queue.Record] }

func (s *tally) handle(_ context.Context, r queue.Record) error {
	s.add(r)
	return nil
}

// unless returns a handler that first calls another.
func (s *tally) unless(first queue.Handler) queue.Handler {
	return func(ctx context.Context, r queue.Record) error {
		if err := first(ctx, r); err != nil {
			return err
		}
		return s.handle(ctx, r)
	}
}

func (s *tally) String() string {
	var values []string
	for _, r := range s.all() {
		values = append(values, string(r.Value))
	}
	return strings.Join(values, " ")
}

func (r *rig) wantHandled(s *tally, want string) {
	r.Helper()
	if got := s.String(); got != want {
		r.Errorf("the handler got %q, want %q", got, want)
	}
}

var errBoom = errors.New("boom")

func failAt(offset int64, err error) queue.Handler {
	return func(_ context.Context, r queue.Record) error {
		if r.Offset == offset {
			return err
		}
		return nil
	}
}

// gate holds handlers up.
type gate struct {
	reached, opened chan struct{}
	reach, open     func()
}

// newGate returns one that opens when the test ends, at the latest.
func (r *rig) newGate() *gate {
	g := &gate{reached: make(chan struct{}), opened: make(chan struct{})}
	g.reach, g.open = sync.OnceFunc(func() { close(g.reached) }), sync.OnceFunc(func() { close(g.opened) })
	context.AfterFunc(r.Context(), g.open)
	return g
}

// at returns a handler that waits for the gate at one record, or until its context ends.
func (g *gate) at(partition int32, offset int64) queue.Handler {
	return func(ctx context.Context, r queue.Record) error {
		if r.Partition != partition || r.Offset != offset {
			return nil
		}
		g.reach()
		select {
		case <-g.opened:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// deaf returns a handler that takes no notice of its context.
func deaf(h queue.Handler) queue.Handler {
	return func(ctx context.Context, r queue.Record) error { return h(context.WithoutCancel(ctx), r) }
}

func number(text []byte) int {
	n, _ := strconv.Atoi(string(text))
	return n
}
