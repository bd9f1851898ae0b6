package replica

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
	"github.com/odradek-mq/odradek/internal/storage/producer"
	"github.com/odradek-mq/odradek/internal/vfs"
)

const self ids.NodeID = 1

// fixture is a manager with a topic "t" of one partition, on fake time.
type fixture struct {
	*Manager
	t     *testing.T
	disk  *vfs.Mem
	image *metadata.Image
	// syncs is run before every sync of a file.
	syncs atomic.Pointer[func() error]
	p     *Partition
}

func run(t *testing.T, topicSettings map[string]string, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		f := &fixture{t: t, disk: disk, image: new(metadata.Image)}
		disk.Intercept(func(op vfs.Op) error {
			if before := f.syncs.Load(); before != nil && op.Kind == vfs.OpSync {
				return (*before)()
			}
			return nil
		})
		settings, _, err := config.Load(config.Sources{})
		f.must(err)
		logger := slog.New(slog.DiscardHandler)
		dirs, err := logdir.Open(logdir.Options{FS: disk, Paths: []string{"data"}, NodeID: self, Now: time.Now, Logger: logger, Fatal: func(error) {}})
		f.must(err)
		defer dirs.Close()
		f.must(dirs.Recover(t.Context()))
		f.Manager = NewManager(Options{NodeID: self, Dirs: dirs, Settings: settings, Now: time.Now, Logger: logger, Cluster: f})
		defer f.Close()

		f.create(ids.TopicID{1}, topicSettings, metadata.BrokerRecord{Broker: metadata.Broker{ID: self, Epoch: 1}})
		test(t, f)
	})
}

func (*fixture) Report(context.Context, controller.Report) error { return nil }
func (*fixture) InTouch() bool                                   { return true }

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) apply(records ...metadata.Record) {
	f.t.Helper()
	change, err := f.image.Apply(records...)
	f.must(err)
	f.image = change.After
	f.Apply(change)
}

func (f *fixture) led(topic ids.TopicID, leader ids.NodeID, epoch ids.LeaderEpoch) metadata.Record {
	replica := metadata.Replica{Node: self, Dir: f.opts.Dirs.Status().Online[0]}
	return metadata.PartitionRecord{Topic: topic, Partition: metadata.Partition{
		Replicas: []metadata.Replica{replica}, ISR: []ids.NodeID{self}, Leader: leader, LeaderEpoch: epoch, MinISR: 1,
	}}
}

func (f *fixture) create(id ids.TopicID, settings map[string]string, before ...metadata.Record) {
	f.t.Helper()
	f.apply(append(before,
		metadata.TopicRecord{ID: id, Name: "t"}, metadata.TopicConfigsRecord{Topic: id, Configs: settings}, f.led(id, self, 0))...)
	var err error
	f.p, err = f.Partition("t", 0)
	f.must(err)
}

func (f *fixture) onSync(before func() error) { f.syncs.Store(&before) }

func (f *fixture) slowDisk(delay time.Duration) {
	f.onSync(func() error {
		time.Sleep(delay)
		return nil
	})
}

func (f *fixture) produce(sequence int32) Appended {
	f.t.Helper()
	b := batch.Build(batch.Header{ProducerID: 7, BaseSequence: sequence}, batch.Record{Timestamp: time.Now().UnixMilli()})
	a, err := f.p.Append(b, -1, new(batch.Allowance), producer.Guard{})
	f.must(err)
	return a
}

func wait(a Appended) error { return a.Commit.Wait(context.Background(), time.Now()) }

// wantVisible checks how many records each way of reading can see.
func (f *fixture) wantVisible(want ids.Offset) {
	f.t.Helper()
	r, err := f.p.Read(ReadRequest{MaxBytes: 1 << 20, CurrentEpoch: -1, LastFetchedEpoch: -1})
	f.must(err)
	defer r.Records.Release()
	latest, err := f.p.ListOffset(OffsetQuery{Timestamp: Latest, CurrentEpoch: -1})
	f.must(err)
	first, err := f.p.ListOffset(OffsetQuery{Timestamp: 0, CurrentEpoch: -1})
	f.must(err)
	if r.HighWatermark != want || latest.Offset != want || (r.Records.Len() > 0) != (want > 0) || (first.Offset == 0) != (want > 0) {
		f.t.Fatalf("want %d records visible, got %+v, latest %+v and first %+v", want, r, latest, first)
	}
}

func TestNobodySeesARecordBeforeItIsSynced(t *testing.T) {
	run(t, nil, func(t *testing.T, f *fixture) {
		f.slowDisk(time.Second)
		original, duplicate := f.produce(0), f.produce(0)
		synctest.Wait()
		f.wantVisible(0)
		if original.Commit.Done() || duplicate.Commit.Done() {
			t.Fatal("a batch is committed before its sync")
		}
		f.must(wait(duplicate))
		f.wantVisible(1)
	})
}

func TestBufferedRecordsCommitAtOnceAndAreSyncedWhenDurabilityIsRaised(t *testing.T) {
	run(t, map[string]string{"durability": "buffered"}, func(t *testing.T, f *fixture) {
		f.slowDisk(time.Second)
		if !f.produce(0).Commit.Done() {
			t.Fatal("a buffered batch waits")
		}
		f.wantVisible(1)
		f.apply(metadata.BrokerConfigsRecord{Node: ids.NoNode, Configs: map[string]string{"log.flush.interval.messages": "1"}})
		if synced := f.p.log.State().Synced.Offset; synced != 1 || f.produce(1).Commit.Done() {
			t.Errorf("the log is synced to %d, or the next batch does not wait", synced)
		}
	})
}

func TestASyncThatFailsAsDurabilityIsRaisedIsMadeUpFor(t *testing.T) {
	run(t, map[string]string{"durability": "buffered"}, func(t *testing.T, f *fixture) {
		f.produce(0)
		f.disk.Intercept(func(op vfs.Op) error {
			if op.Kind == vfs.OpSyncDir {
				return syscall.EMFILE
			}
			return nil
		})
		f.apply(metadata.BrokerConfigsRecord{Node: ids.NoNode, Configs: map[string]string{"log.flush.interval.messages": "1"}})
		stored := func() ids.Offset {
			f.p.mu.Lock()
			defer f.p.mu.Unlock()
			return f.p.stored.Offset
		}
		if synctest.Wait(); stored() != 0 {
			t.Fatal("a record counts as synced")
		}
		f.disk.Intercept(nil)
		if time.Sleep(time.Minute); stored() != 1 {
			t.Error("the record never counts as synced")
		}
	})
}

func TestDurabilityFollowsTheSettings(t *testing.T) {
	settings, _, err := config.Load(config.Sources{})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		settings string
		minISR   int32
		want     bool
	}{
		{"", 1, true},
		{"", 2, false},
		{"durability=sync", 2, true},
		{"durability=buffered", 1, false},
		{"durability=buffered flush.messages=1000", 1, true},
		{"durability=buffered flush.ms=100", 1, true},
		{"durability=buffered flush.ms=60000", 1, false},
	} {
		overrides := make(map[string]string)
		for pair := range strings.FieldsSeq(c.settings) {
			key, value, _ := strings.Cut(pair, "=")
			overrides[key] = value
		}
		if got := mustSync(settings.Live(config.Dynamic{}).Topic(overrides), c.minISR == 1); got != c.want {
			t.Errorf("%q at a minimum ISR of %d: syncs is %t", c.settings, c.minISR, got)
		}
	}
}

func TestAWaitingProduceIsToldWhyItWillNotBeAcknowledged(t *testing.T) {
	for name, c := range map[string]struct {
		upset func(*fixture)
		want  error
	}{
		"leadership is lost": {func(f *fixture) { f.apply(f.led(ids.TopicID{1}, ids.NoNode, 1)) }, kerr.NotLeaderForPartition},
		"topic is deleted":   {func(f *fixture) { f.apply(metadata.RemoveTopicRecord{ID: ids.TopicID{1}}) }, kerr.NotLeaderForPartition},
		"sync fails":         {func(f *fixture) { f.onSync(func() error { return syscall.EIO }) }, kerr.KafkaStorageError},
		"disk hangs":         {func(f *fixture) { f.slowDisk(time.Hour) }, kerr.RequestTimedOut},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, nil, func(t *testing.T, f *fixture) {
				f.slowDisk(time.Second)
				appended, outcome := f.produce(0), make(chan error)
				go func() { outcome <- wait(appended) }()
				synctest.Wait()
				c.upset(f)
				if err := <-outcome; !errors.Is(err, c.want) {
					t.Errorf("got %v, want %v", err, c.want)
				}
			})
		})
	}
}

func TestARecreatedTopicIsEmpty(t *testing.T) {
	run(t, nil, func(t *testing.T, f *fixture) {
		f.must(wait(f.produce(0)))
		old := f.p
		f.create(ids.TopicID{2}, nil, metadata.RemoveTopicRecord{ID: ids.TopicID{1}})
		f.wantVisible(0)
		if a := f.produce(0); a.BaseOffset != 0 || wait(a) != nil {
			t.Errorf("the first batch of the new topic gave %+v", a)
		}
		if _, err := old.Append(nil, 1, new(batch.Allowance), producer.Guard{}); !errors.Is(err, kerr.NotLeaderForPartition) {
			t.Errorf("the old partition gave %v", err)
		}
		if _, err := f.PartitionByID(ids.TopicID{1}, 0); !errors.Is(err, kerr.UnknownTopicID) {
			t.Errorf("the old id gave %v", err)
		}
	})
}

func TestSweepsExpireProducersAndSegments(t *testing.T) {
	run(t, nil, func(t *testing.T, f *fixture) {
		f.must(wait(f.produce(0)))
		for _, step := range []struct {
			after     time.Duration
			producers int
			start     ids.Offset
		}{{23 * time.Hour, 1, 0}, {2 * time.Hour, 0, 0}, {6 * 24 * time.Hour, 0, 1}} {
			time.Sleep(step.after)
			if got, _ := f.p.Producers(); len(got) != step.producers || f.p.log.Start() != step.start {
				t.Fatalf("want %+v, got %+v and a start of %d", step, got, f.p.log.Start())
			}
		}
	})
}

func TestFindingAPartitionDoesNotAllocate(t *testing.T) {
	run(t, nil, func(t *testing.T, f *fixture) {
		name, id := strings.Clone("t"), ids.TopicID{1}
		if n := testing.AllocsPerRun(100, func() {
			_, byName := f.Partition(name, 0)
			_, byID := f.PartitionByID(id, 0)
			f.must(errors.Join(byName, byID))
		}); n != 0 {
			t.Errorf("%v allocations", n)
		}
	})
}
