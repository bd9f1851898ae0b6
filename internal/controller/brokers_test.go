package controller_test

import (
	"reflect"
	"testing"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

func TestAnIncarnationRegistersOnceAtAnEpochNeverUsed(t *testing.T) {
	s := newScript(t, "1")
	s.run("unregister 6")
	r := controller.Registration{
		Node: 6, Incarnation: [16]byte{9}, Endpoints: []metadata.Endpoint{{Listener: "L", Host: "h", Port: 1}},
		Rack: "r", Dirs: []ids.DirID{{6}}, MinISR: 2, OffsetsReplicas: 3,
	}
	want := &metadata.Broker{
		ID: 6, Epoch: 7, Incarnation: r.Incarnation, Endpoints: r.Endpoints, Rack: "r", Dirs: r.Dirs, MinISR: 2, OffsetsReplicas: 3,
	}
	for _, wantRecords := range []int{1, 0} {
		records, epoch := controller.Register(s.image, s.settings, r)
		s.commit(records...)
		if got := s.image.Broker(6); len(records) != wantRecords || epoch != want.Epoch || !reflect.DeepEqual(got, want) {
			t.Errorf("%d records, epoch %d and %+v; want %d and %+v", len(records), epoch, got, wantRecords, want)
		}
	}
}

func TestAReplicaGoesWithItsDirectory(t *testing.T) {
	a, b, none := ids.DirID{1}, ids.DirID{0xb}, ids.DirID{}
	for name, test := range map[string]struct {
		replicas      string
		reported      ids.DirID
		dirs          []ids.DirID
		leads, hasDir bool
	}{
		"its directory stays":               {"1,2", a, []ids.DirID{a}, true, true},
		"its directory goes":                {"1,2", b, []ids.DirID{a}, false, false},
		"unreported, and one goes":          {"1,2", none, []ids.DirID{a}, false, false},
		"unreported, and one is added":      {"1,2", none, []ids.DirID{a, b, {0xc}}, true, false},
		"the only replica, and one is left": {"1", b, []ids.DirID{a}, true, false},
		"the only replica, and none is":     {"1", b, []ids.DirID{{0xc}}, false, false},
	} {
		s := newScript(t, test.replicas)
		s.run("fence 2")
		s.register(controller.Registration{Node: 1, Dirs: []ids.DirID{a, b}})
		s.reportDir(1, test.reported)
		s.register(controller.Registration{Node: 1, Dirs: test.dirs, CleanEpoch: s.sender(1).Epoch})
		if _, p := s.first(); (p.Leader == 1) != test.leads || (p.Replicas[0].Dir != none) != test.hasDir {
			t.Errorf("%s: the partition is %+v", name, p)
		}
	}
}

func TestANewReplicaDoesNotGoWithADirectoryThatWasOffline(t *testing.T) {
	a, b, replacement := ids.DirID{1}, ids.DirID{0xb}, ids.DirID{0xc}
	s := newScript(t, "1,2")
	s.run("fence 2")
	s.register(controller.Registration{Node: 1, Dirs: []ids.DirID{a}, OfflineDirs: []ids.DirID{b}, CleanEpoch: s.sender(1).Epoch})
	s.register(controller.Registration{Node: 1, Dirs: []ids.DirID{a, replacement}})
	if _, p := s.first(); p.Leader != 1 || p.Replicas[0].Dir != (ids.DirID{}) {
		t.Errorf("the partition is %+v", p)
	}
}

func TestAStandingThatDoesNotChangeWritesNothing(t *testing.T) {
	s := newScript(t, "1,2,3")
	earlier := s.sender(1)
	s.run("restart 1; fence 2,3; stop 3")
	for name, records := range map[string][]metadata.Record{
		"fence the fenced":             controller.Fence(s.image, s.settings, 2),
		"fence a stranger":             controller.Fence(s.image, s.settings, 9),
		"unfence the live":             controller.Unfence(s.image, s.settings, 1),
		"unfence the stopping":         controller.Unfence(s.image, s.settings, 3),
		"stop the stopping":            controller.ShutDown(s.image, s.settings, s.sender(3)),
		"stop an earlier incarnation":  controller.ShutDown(s.image, s.settings, earlier),
		"reconcile with the same view": controller.Reconcile(s.image, s.settings),
	} {
		if len(records) > 0 {
			t.Errorf("%s: writes %+v", name, records)
		}
	}
}

func TestTheLargestStaticMinimumISRCounts(t *testing.T) {
	s := newScript(t, "1,2,3,4")
	expect := func(want int32) {
		t.Helper()
		s.run("synced")
		shown := controller.ConfiguredMinISR(s.image, s.settings, nil, 4)
		if _, p := s.first(); p.MinISR != min(want, 4) || shown != want {
			t.Errorf("the minimum is %d and is shown as %d, want %d", p.MinISR, shown, want)
		}
	}
	expect(2)
	s.register(controller.Registration{Node: 5, MinISR: 1})
	expect(1)
	s.register(controller.Registration{Node: 6, MinISR: 9})
	expect(9)
	s.run("unregister 6")
	expect(1)
	s.settings = newCluster(t, 0, 0, "min.insync.replicas=3").settings
	s.commit(controller.Reconcile(s.image, s.settings)...)
	expect(3)
	s.run("cluster min.insync.replicas=2")
	expect(2)
}

func TestTheCostOfADecisionFollowsWhatItChanges(t *testing.T) {
	const partitions = controller.MaxNewPartitions
	c := newCluster(t, 3, 0)
	c.mustCreate(withConfig(sized("t", partitions, 3), "min.insync.replicas", new("2")))
	c.register(controller.Registration{Node: 4})
	if n := testing.AllocsPerRun(1, func() { controller.Fence(c.image, c.settings, 4) }); n > 100 {
		t.Errorf("fencing a broker with no replicas took %v allocations", n)
	}
	for node := ids.NodeID(1); node <= 3; node++ {
		if n := testing.AllocsPerRun(1, func() { controller.Fence(c.image, c.settings, node) }); n > 5*partitions {
			t.Errorf("fencing broker %d, with %d replicas, took %v allocations", node, partitions, n)
		}
		c.commit(controller.Fence(c.image, c.settings, node)...)
	}
}
