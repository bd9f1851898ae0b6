package main

import (
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/odradek-mq/odradek/bench/internal/traffic"
	"github.com/odradek-mq/odradek/broker"
	"github.com/odradek-mq/odradek/internal/batch"
)

// ownWaits are the places where a request may wait, because what it waits for belongs
// to its partition, its session or its connection.
var ownWaits = []string{
	"storage/log.", "storage/filecache.(*File)", "replica.(*Partition)", "replica.Commit",
	"api/fetchsession.(*session)", "api/fetchsession.(*entry)", "api/fetchsession.(*Fetch)",
	"api.(*fetchReply).poll", "server.(*outbox)", "server.(*conn).longPoll",
	// These are a directory's: for copying a synced append to the journal, for a log's
	// first append after a checkpoint, and for opening a file.
	"storage/logdir.(*syncer).add", "storage/logdir.(*checkpointer).add", "storage/filecache.(*Cache).opened",
}

// runtimeWaits are Go's own: the scheduler's, the allocator's, and a pool's after a collection.
var runtimeWaits = []string{"runtime.unlock", "runtime.mallocgc", "sync.(*Pool).pinSlow"}

// profileClients runs a producer and a consumer for each partition of one node, with
// the mutex and block profiles on. There are many more threads than cores, so some are
// preempted in any lock that they share, and the others then wait.
func profileClients(t *testing.T, durability string) {
	const pairs, exchanges = 16, 300
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4 * pairs))
	node, err := broker.Start(t.Context(), broker.Config{
		DataDir: t.TempDir(), Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler),
		Settings: map[string]string{"log.durability": durability, "http.listen": "127.0.0.1:0"},
	})
	must(t, err)
	defer node.Close()
	admin := traffic.NewConn(t.Context(), node.Addr())
	topics, err := admin.CreateTopics(pairs, 1, "t")
	must(t, err)

	var exchange []func() error
	for i := range pairs {
		id, err := admin.NewProducerID(nil)
		must(t, err)
		own, shape := topics[0].Only(i), traffic.Shape{Records: 1 + 100*(i%4), ValueBytes: 100, Codec: []batch.Codec{batch.None, batch.Zstd}[i%8/7]}
		producer := traffic.NewProducer(traffic.NewConn(t.Context(), node.Addr()), id, own, shape)
		consumer := traffic.NewConsumer(traffic.NewConn(t.Context(), node.Addr()), own)
		poll := func() error { return errorOf(consumer.Poll()) }
		must(t, producer.Exchange()) // files, connections and sessions are made under shared locks
		must(t, poll())
		exchange = append(exchange, producer.Exchange, func() error {
			if consumer.Position(own.Partitions[0]) < (1+exchanges)*int64(shape.Records) {
				return poll()
			}
			return nil
		})
	}

	defer runtime.SetMutexProfileFraction(runtime.SetMutexProfileFraction(1))
	defer runtime.SetBlockProfileRate(0)
	runtime.SetBlockProfileRate(1)
	var clients errgroup.Group
	for _, step := range exchange {
		clients.Go(func() (err error) {
			for i := 0; i < exchanges && err == nil; i++ {
				err = step()
			}
			return err
		})
	}
	must(t, clients.Wait())
}

// With -v this prints where requests waited.
func TestClientsOfDifferentPartitionsDoNotWaitForEachOther(t *testing.T) {
	profileClients(t, "buffered")
	profileClients(t, "sync")
	waits := map[string]int64{}
	addWaits(waits, "mutex", runtime.MutexProfile)
	addWaits(waits, "block", runtime.BlockProfile)
	if waits["block api.(*fetchReply).poll"] == 0 {
		t.Error("the profiles do not even show consumers waiting for records")
	}
	for _, site := range slices.Sorted(maps.Keys(waits)) {
		t.Logf("%6d %s", waits[site], site)
		if !slices.ContainsFunc(ownWaits, func(own string) bool { return strings.Contains(site, " "+own) }) {
			t.Errorf("requests waited %d times in %s", waits[site], site)
		}
	}
}

// addWaits counts a profile's events on connections' goroutines, by the broker's innermost function.
func addWaits(waits map[string]int64, kind string, profile func([]runtime.BlockProfileRecord) (int, bool)) {
	const module = "github.com/odradek-mq/odradek/internal/"
	records := make([]runtime.BlockProfileRecord, 1<<14)
	n, _ := profile(records)
	for _, record := range records[:n] {
		var (
			ours     []string
			frame    runtime.Frame
			runtimes bool
		)
		for frames, more := runtime.CallersFrames(record.Stack()), true; more; {
			frame, more = frames.Next()
			runtimes = runtimes || slices.Contains(runtimeWaits, frame.Function)
			if name, ok := strings.CutPrefix(frame.Function, module); ok && !strings.HasPrefix(name, "storage/iolock.") {
				ours = append(ours, name)
			}
		}
		if !runtimes && (slices.Contains(ours, "server.(*conn).serveNext") || slices.Contains(ours, "server.(*outbox).write")) {
			waits[fmt.Sprint(kind, " ", ours[0])] += record.Count
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
