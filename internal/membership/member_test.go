package membership_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/membership"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/vfs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// node is what it takes to start a member.
type node struct {
	membership.Options
	Apply func(metadata.Change)
	// opened, if set, is told of the member before that joins.
	opened func(*membership.Member)
}

func options(t *testing.T, disk vfs.FS) node {
	t.Helper()
	settings, _, err := config.Load(config.Sources{})
	must(t, err)
	return node{Apply: func(metadata.Change) {}, Options: membership.Options{
		FS: disk, Dir: "/meta", Settings: settings, Now: time.Now, Logger: slog.New(slog.DiscardHandler),
		Node: ids.NoNode, NewAddress: true,
		Fail: func(err error) { t.Errorf("the member failed: %v", err) },
	}}
}

func (n node) start(ctx context.Context) (*membership.Member, error) {
	m, err := membership.Open(n.Options)
	if err != nil {
		return nil, err
	}
	if n.opened != nil {
		n.opened(m)
	}
	place, err := m.Join(ctx)
	if err == nil {
		_, err = m.Register(ctx, n.Settings.WithNodeID(place.Node), membership.Broker{Dirs: []ids.DirID{{1}}}, n.Apply)
	}
	if err != nil {
		_ = m.Close()
		return nil, err
	}
	return m, nil
}

func start(t *testing.T, n node) *membership.Member {
	t.Helper()
	m, err := n.start(t.Context())
	must(t, err)
	t.Cleanup(func() { _ = m.Close() })
	return m
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(ctx context.Context, m *membership.Member, name string) error {
	outcomes, err := m.CreateTopics(ctx, []kmsg.CreateTopicsRequestTopic{controller.DefaultTopic(name)}, false)
	if err != nil {
		return err
	}
	return outcomes[0].Err
}

// holdSyncs makes every sync wait for release, and counts them.
func holdSyncs(disk *vfs.Mem) (syncs *int, release func()) {
	gate := make(chan struct{})
	syncs = new(int)
	disk.Intercept(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync {
			*syncs++
			<-gate
		}
		return nil
	})
	return syncs, func() { close(gate) }
}

func TestARestartIsANewRegistrationThatApplySeesWhole(t *testing.T) {
	opts := options(t, vfs.NewMem(1))
	first := start(t, opts)
	must(t, create(t.Context(), first, "t"))
	must(t, first.Close())

	var changes []metadata.Change
	opts.Apply = func(change metadata.Change) { changes = append(changes, change) }
	before, after := first.Image(), start(t, opts).Image()

	if after.ClusterID == "" || after.ClusterID != before.ClusterID || after.Broker(1).Epoch <= before.Broker(1).Epoch {
		t.Errorf("cluster %q with %+v became %q with %+v", before.ClusterID, before.Broker(1), after.ClusterID, after.Broker(1))
	}
	if partition, _ := after.Topic("t").Partition(0); partition.LeaderEpoch != 1 {
		t.Errorf("after a restart the partition is %+v", partition)
	}
	if len(changes) != 1 || changes[0].Before.ClusterID != "" || changes[0].After != after ||
		!slices.Equal(changes[0].Topics, []ids.TopicID{after.Topic("t").ID}) {
		t.Errorf("Apply saw %+v, want one change from nothing to the registered image", changes)
	}
}

func TestAGivenClusterIDFoundsTheClusterAndAnotherIsRefused(t *testing.T) {
	opts := options(t, vfs.NewMem(1))
	opts.ClusterID = "ours"
	m := start(t, opts)
	must(t, m.Close())
	if got := m.Image().ClusterID; got != "ours" {
		t.Errorf("the cluster id is %q", got)
	}
	opts.ClusterID = "theirs"
	if _, err := opts.start(t.Context()); err == nil {
		t.Error("a node of another cluster started")
	}
}

func TestApplyRunsBeforeTheImageShowsAChange(t *testing.T) {
	var m *membership.Member
	var applied, early bool
	opts := options(t, vfs.NewMem(1))
	opts.Apply = func(change metadata.Change) {
		if change.After.Topic("t") != nil {
			applied, early = true, m.Image().Topic("t") != nil
		}
	}
	m = start(t, opts)
	must(t, create(t.Context(), m, "t"))
	if shown := m.Image().Topic("t") != nil; !applied || early || !shown {
		t.Errorf("applied: %t; shown before that: %t; shown by the reply: %t", applied, early, shown)
	}
}

func TestDynamicSettingsAreInForceByTheReply(t *testing.T) {
	m := start(t, options(t, vfs.NewMem(1)))
	edit := config.Edit{Name: "message.max.bytes", Value: new("77")}
	errs, err := m.AlterConfigs(t.Context(), []controller.ConfigChange{{Type: kmsg.ConfigResourceTypeBroker, Edits: []config.Edit{edit}}}, false)
	must(t, errors.Join(append(errs, err)...))
	if got := m.Settings().Topic(nil).MaxMessageBytes; got != 77 {
		t.Errorf("the limit in force is %d", got)
	}
}

func TestValidationAndRefusalsWriteNothing(t *testing.T) {
	disk := vfs.NewMem(1)
	m := start(t, options(t, disk))
	must(t, create(t.Context(), m, "t"))
	disk.Intercept(func(op vfs.Op) error { return fmt.Errorf("unexpected %v", op) })

	outcomes, err := m.CreateTopics(t.Context(), []kmsg.CreateTopicsRequestTopic{controller.DefaultTopic("u")}, true)
	must(t, errors.Join(err, outcomes[0].Err))
	errs, err := m.CreatePartitions(t.Context(), []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: 2}}, true)
	must(t, errors.Join(err, errs[0]))
	if err := create(t.Context(), m, "t"); !errors.Is(err, kerr.TopicAlreadyExists) {
		t.Errorf("creating a topic again: %v", err)
	}
}

func TestDecisionsThatWaitTogetherShareASyncAndSeeEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		m := start(t, options(t, disk))
		syncs, release := holdSyncs(disk)
		var wg sync.WaitGroup
		wg.Go(func() { _ = create(t.Context(), m, "first") })
		synctest.Wait()

		const topics = 10
		errs := make([]error, 2*topics)
		for i := range errs {
			wg.Go(func() {
				name := fmt.Sprint("t", i%topics)
				if errs[i] = create(t.Context(), m, name); m.Image().Topic(name) == nil {
					t.Errorf("%s was answered with %v before it was committed", name, errs[i])
				}
			})
		}
		synctest.Wait()
		release()
		wg.Wait()

		if *syncs != 2 {
			t.Errorf("there were %d syncs, want one for the first topic and one for the rest", *syncs)
		}
		for i := range topics {
			if a, b := errs[i], errs[i+topics]; (a == nil) == (b == nil) || !errors.Is(errors.Join(a, b), kerr.TopicAlreadyExists) {
				t.Errorf("the two creations of t%d got %v and %v", i, a, b)
			}
		}
	})
}

func TestACallerCanGiveUpOnASlowDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		m := start(t, options(t, disk))
		_, release := holdSyncs(disk)
		for _, name := range []string{"syncing", "queued"} {
			ctx, cancel := context.WithTimeout(t.Context(), 1)
			if err := create(ctx, m, name); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s: %v", name, err)
			}
			cancel()
		}
		release()
		synctest.Wait()
		if image := m.Image(); image.Topic("syncing") == nil || image.Topic("queued") != nil {
			t.Errorf("want only the topic that had been decided, got %+v", slices.Collect(image.Topics()))
		}
	})
}

func TestAClosedMemberRefusesChanges(t *testing.T) {
	m := start(t, options(t, vfs.NewMem(1)))
	must(t, m.Close())
	if err := create(t.Context(), m, "t"); !errors.Is(err, kerr.RequestTimedOut) {
		t.Errorf("got %v", err)
	}
}

func TestConcurrentProducersGetDistinctIDs(t *testing.T) {
	m := start(t, options(t, vfs.NewMem(1)))
	const producers, each = 4, 700
	got := make([]ids.ProducerID, producers*each)
	var wg sync.WaitGroup
	for part := range slices.Chunk(got, each) {
		wg.Go(func() {
			for i := range part {
				part[i], _ = m.NextProducerID(t.Context())
			}
		})
	}
	wg.Wait()
	slices.Sort(got)
	for i, id := range got {
		if id != ids.ProducerID(i) {
			t.Fatalf("the id in place %d is %d", i, id)
		}
	}
}

func TestAStartTakesFewSyncs(t *testing.T) {
	disk := vfs.NewMem(1)
	must(t, vfs.MkdirAll(disk, "/meta"))
	for _, name := range []string{"first start", "restart"} {
		syncs := 0
		disk.Intercept(func(op vfs.Op) error {
			if op.Kind == vfs.OpSync || op.Kind == vfs.OpSyncDir {
				syncs++
			}
			return nil
		})
		m := start(t, options(t, disk))
		if syncs > 7 {
			t.Errorf("%s: %d syncs", name, syncs)
		}
		must(t, m.Close())
	}
}
