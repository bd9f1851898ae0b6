package coordinator

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/replica"
	"github.com/odradek-mq/odradek/internal/replica/stream"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
	"github.com/odradek-mq/odradek/internal/vfs"
)

const (
	testTopic     = "state"
	commitTimeout = 5 * time.Second
	maxBatch      = 4096
)

var testTopicID = ids.TopicID{1}

// table is a machine that maps keys to values.
type table struct {
	rig    *rig
	values map[string]string
	staged map[ids.ProducerID][]Record
}

func (m *table) Replay(r Record) error {
	if m.rig.unreadable.Load() {
		return errors.New("unreadable")
	}
	m.apply(r)
	return nil
}

func (m *table) apply(r Record) {
	switch r.Role {
	case Plain:
		m.values[string(r.Key)] = string(r.Value)
	case Staged:
		m.staged[r.Producer] = append(m.staged[r.Producer], Record{Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)})
	case Committed:
		for _, staged := range m.staged[r.Producer] {
			m.apply(staged)
		}
		delete(m.staged, r.Producer)
	case Aborted:
		delete(m.staged, r.Producer)
	}
}

func (m *table) Resume(*Op) { m.rig.resumed.Add(1) }

func (m *table) set(op *Op, key, value string) error {
	err := op.Write(Record{Key: []byte(key), Value: []byte(value)})
	if err == nil {
		m.values[key] = value
	}
	return err
}

// rig is a Runtime with one shard, on fake time and a disk in memory.
type rig struct {
	*testing.T
	disk     *vfs.Mem
	node     ids.NodeID
	image    *metadata.Image
	replicas *replica.Manager
	runtime  *Runtime[*table]
	stop     func()

	plainMachine bool // from the next start, the machine takes no part in transactions

	resumed    atomic.Int32
	unreadable atomic.Bool
}

func run(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, disk: vfs.NewMem(1), image: &metadata.Image{}}
		r.start()
		defer func() { r.stop() }()
		r.change(
			metadata.TopicRecord{ID: testTopicID, Name: testTopic},
			metadata.TopicConfigsRecord{Topic: testTopicID, Configs: map[string]string{"max.message.bytes": "4096", "segment.bytes": "1048576"}},
			r.ledBy(r.node, 0),
		)
		test(r)
	})
}

func (r *rig) start() {
	logger := slog.New(slog.DiscardHandler)
	settings, _, err := config.Load(config.Sources{DataDir: "/data"})
	r.must(err)
	dirs, err := logdir.Open(logdir.Options{
		FS: r.disk, Paths: settings.LogDirs, MetadataPath: settings.MetadataLogDir, NodeID: settings.NodeID,
		Now: time.Now, Logger: logger, Fatal: func(error) {},
	})
	r.must(err)
	r.must(dirs.Recover(r.Context()))
	r.must(dirs.Bind("cluster", settings.NodeID))
	r.node = settings.NodeID
	r.replicas = replica.NewManager(replica.Options{
		NodeID: r.node, Dirs: dirs, Settings: settings, Now: time.Now, Logger: logger, Cluster: deafController{}, Dial: dialEmptyDonor,
	})
	r.runtime = New(Options[*table]{
		Topic: testTopic, CommitTimeout: commitTimeout, Replicas: r.replicas, Now: time.Now, Logger: logger,
		Transactional: !r.plainMachine,
		NewMachine: func() *table {
			return &table{rig: r, values: make(map[string]string), staged: make(map[ids.ProducerID][]Record)}
		},
	})
	r.stop = func() {
		r.runtime.Close()
		r.replicas.Close()
		dirs.Close()
	}
	registered, err := r.image.Apply(metadata.BrokerRecord{Broker: metadata.Broker{ID: r.node, Epoch: 1, Dirs: dirs.Status().Online}})
	r.must(err)
	r.apply(registered.After.FromEmpty())
}

func (r *rig) powerCut() {
	r.disk = r.disk.PowerCut()
	r.stop()
	r.start()
	synctest.Wait()
}

func (r *rig) apply(change metadata.Change) {
	r.image = change.After
	r.replicas.Apply(change)
	r.runtime.Apply(change)
}

func (r *rig) change(records ...metadata.Record) {
	r.Helper()
	change, err := r.image.Apply(records...)
	r.must(err)
	r.apply(change)
}

func (r *rig) ledBy(leader ids.NodeID, epoch ids.LeaderEpoch) metadata.Record {
	return metadata.PartitionRecord{Topic: testTopicID, Partition: metadata.Partition{
		Replicas: []metadata.Replica{{Node: r.node}}, ISR: []ids.NodeID{r.node}, Leader: leader, LeaderEpoch: epoch, MinISR: 1,
	}}
}

// withFollower gives the partition a second replica, which never fetches.
func (r *rig) withFollower(epoch ids.LeaderEpoch, minISR int32, inSync bool) metadata.Record {
	record := r.ledBy(r.node, epoch).(metadata.PartitionRecord)
	p, follower := &record.Partition, r.node+1
	current, _ := r.image.Topic(testTopic).Partition(0)
	p.Replicas, p.MinISR, p.PartitionEpoch = append(p.Replicas, metadata.Replica{Node: follower}), minISR, current.PartitionEpoch+1
	if inSync {
		p.ISR = append(p.ISR, follower)
	}
	return record
}

// dialEmptyDonor reaches a replica that has nothing to repair damage with.
func dialEmptyDonor(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	go func() {
		_ = peer.Serve(context.Background(), far, func(_ context.Context, call *peer.Call) {
			if conn, err := call.Accept(stream.Offer{LastHole: ids.NoOffset}); err == nil {
				_ = conn.Send(nil)
			}
		})
	}()
	return near, nil
}

// deafController leaves all changes of the metadata to the test.
type deafController struct{}

func (deafController) Report(context.Context, controller.Report) error { return nil }

func (deafController) InTouch() bool { return true }

// hold blocks the disk operations that match, until release is called.
func (r *rig) hold(matches func(vfs.Op) bool) (release func()) {
	gate := make(chan struct{})
	r.disk.Intercept(func(op vfs.Op) error {
		if matches(op) {
			<-gate
		}
		return nil
	})
	return sync.OnceFunc(func() { close(gate) })
}

// fillDisk leaves no room for a large batch, until free is called.
func (r *rig) fillDisk() (free func()) {
	space, err := r.disk.Space("/data")
	r.must(err)
	r.disk.SetCapacity(space.Total - space.Usable)
	return func() { r.disk.SetCapacity(space.Total) }
}

func (r *rig) wantLoads(want int32) {
	r.Helper()
	synctest.Wait()
	if got := r.resumed.Load(); got != want {
		r.Errorf("the shard was loaded %d times, want %d", got, want)
	}
}

func isSync(op vfs.Op) bool { return op.Kind == vfs.OpSync }

func onSegment(kind vfs.OpKind) func(vfs.Op) bool {
	return func(op vfs.Op) bool { return op.Kind == kind && strings.HasSuffix(op.Path, ".log") }
}

func (r *rig) do(operation func(*table, *Op) error) *Reply[string] {
	return Do(r.runtime, "", func(m *table, op *Op) (string, error) { return "", operation(m, op) })
}

func (r *rig) set(key, value string) *Reply[string] {
	return r.do(func(m *table, op *Op) error { return m.set(op, key, value) })
}

func (r *rig) get(key string) *Reply[string] {
	return Do(r.runtime, key, func(m *table, _ *Op) (string, error) { return m.values[key], nil })
}

// park makes a request that only a later operation can answer.
func (r *rig) park() *Reply[string] {
	return Call(r.runtime, "", func(*table, *Op, *Reply[string]) {})
}

func (r *rig) want(reply *Reply[string], want string) {
	r.Helper()
	if got, err := reply.Wait(r.Context()); got != want || err != nil {
		r.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func (r *rig) wantError(reply *Reply[string], want error) {
	r.Helper()
	if got, err := reply.Wait(r.Context()); !errors.Is(err, want) {
		r.Errorf("got %q, %v; want %v", got, err, want)
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}
