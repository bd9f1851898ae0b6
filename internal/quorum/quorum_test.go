package quorum

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"go.etcd.io/raft/v3/raftpb"
	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/vfs"
)

const dir = "/meta"

func open(fsys vfs.FS) (*Quorum, error) { return Open(fsys, dir, slog.New(slog.DiscardHandler)) }

// lead opens a quorum of one, which it founds if need be, and takes it over.
func lead(fsys vfs.FS) (*Quorum, error) {
	q, err := open(fsys)
	if err == nil && q.Image().NumMembers() == 0 {
		_, err = q.Found([]metadata.Record{member(q, 0, true)})
	}
	if err != nil {
		return nil, err
	}
	return q, flush(q)
}

func member(q *Quorum, node ids.NodeID, voter bool) metadata.Record {
	return metadata.MemberRecord{Member: metadata.Member{RaftID: q.ID(), Node: node, Voter: voter}}
}

func flush(q *Quorum) error {
	return q.Flush(func(*raftpb.Message) bool { return false }, func(metadata.Change) {})
}

func mustLead(t rapid.TB, fsys vfs.FS) *Quorum {
	t.Helper()
	q, err := lead(fsys)
	must(t, err)
	return q
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func commit(q *Quorum, records ...metadata.Record) error {
	if _, err := q.Propose(records); err != nil {
		return err
	}
	return flush(q)
}

// snapshot compacts however small the log is.
func snapshot(q *Quorum) error { return q.store.compact(q.snapshot()) }

func TestADirectoryIsBlankUntilItIsOpenedAndKeepsItsRaftID(t *testing.T) {
	disk := vfs.NewMem(1)
	if blank, err := IsBlank(disk, dir); !blank || err != nil {
		t.Fatalf("before the first start, IsBlank = %t, %v", blank, err)
	}
	id := mustLead(t, disk).store.id
	disk = disk.PowerCut()
	if blank, err := IsBlank(disk, dir); blank || err != nil {
		t.Fatalf("after the first start, IsBlank = %t, %v", blank, err)
	}
	if again, wiped := mustLead(t, disk).store.id, mustLead(t, vfs.NewMem(1)).store.id; again != id || wiped == id {
		t.Errorf("the id was %x, and is %x after a restart and %x after a wipe", id, again, wiped)
	}
}

func TestSnapshotAndReplayGiveTheLiveImage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		disk := vfs.NewMem(rapid.Uint64().Draw(t, "seed"))
		q := mustLead(t, disk)
		model := q.Image()
		t.Repeat(map[string]func(*rapid.T){
			"commit": func(t *rapid.T) {
				for range rapid.IntRange(1, 3).Draw(t, "entries") {
					records := drawEntry(t, model)
					change, err := model.Apply(records...)
					must(t, err)
					model = change.After
					_, err = q.Propose(records)
					must(t, err)
				}
				must(t, flush(q))
				if rapid.Bool().Draw(t, "snapshot") {
					must(t, snapshot(q))
				}
			},
			"restart": func(t *rapid.T) {
				must(t, q.Close())
				q = mustLead(t, disk)
			},
			"power cut": func(t *rapid.T) {
				disk = disk.PowerCut()
				q = mustLead(t, disk)
			},
			"": func(t *rapid.T) {
				if got, want := metadata.Encode(q.Image().Records()), metadata.Encode(model.Records()); !bytes.Equal(got, want) {
					t.Fatalf("the image is\n%x, want\n%x", got, want)
				}
			},
		})
	})
}

// drawEntry returns records that fit image.
func drawEntry(t *rapid.T, image *metadata.Image) []metadata.Record {
	name := rapid.SampledFrom([]string{"a", "b.c", "b_c", "d"}).Draw(t, "topic")
	node := ids.NodeID(rapid.Int32Range(0, 2).Draw(t, "node"))
	configs := rapid.MapOfN(rapid.StringN(0, 3, -1), rapid.StringN(0, 3, -1), 0, 3).Draw(t, "configs")
	partition := metadata.Partition{Replicas: []metadata.Replica{{Node: node}}, ISR: []ids.NodeID{node}, Leader: node}

	topic := image.Topic(name)
	if topic == nil {
		id := ids.TopicID(ids.NewUUID())
		return []metadata.Record{metadata.TopicRecord{ID: id, Name: name}, metadata.PartitionRecord{Topic: id, Partition: partition}}
	}
	return []metadata.Record{rapid.SampledFrom([]metadata.Record{
		metadata.RemoveTopicRecord{ID: topic.ID},
		metadata.TopicConfigsRecord{Topic: topic.ID, Configs: configs},
		metadata.PartitionRecord{Topic: topic.ID, Index: rapid.Int32Range(0, topic.NumPartitions()).Draw(t, "index"), Partition: partition},
		metadata.BrokerRecord{Broker: metadata.Broker{ID: node, Rack: name}},
		metadata.BrokerConfigsRecord{Node: node - 1, Configs: configs},
		metadata.ProducerIDsRecord{Next: image.NextProducerID + 1},
	}).Draw(t, "record")}
}

func TestAFaultAtAnyOperationOfASnapshotLosesNothing(t *testing.T) {
	for seed := range uint64(8) {
		for k, reached := 1, true; reached; k++ {
			disk := vfs.NewMem(seed)
			q := mustLead(t, disk)
			must(t, commit(q, metadata.ProducerIDsRecord{Next: 1}))
			ops := 0
			disk.Intercept(func(vfs.Op) error {
				if ops++; ops != k {
					return nil
				}
				if seed%2 == 0 {
					disk.PowerCut()
				}
				return errors.New("injected")
			})
			committed := ids.ProducerID(1)
			if snapshot(q) == nil && commit(q, metadata.ProducerIDsRecord{Next: 2}) == nil {
				committed = 2
			}
			reached = ops >= k
			if got := mustLead(t, disk.PowerCut()).Image().NextProducerID; got < committed {
				t.Fatalf("seed %d, operation %d: the image is at %d after %d was committed", seed, k, got, committed)
			}
		}
	}
}

func TestSnapshotsBoundTheLog(t *testing.T) {
	q := mustLead(t, vfs.NewMem(1))
	configs := map[string]string{"k": strings.Repeat("v", minCompactBytes/16)}
	for range 100 {
		must(t, commit(q, metadata.BrokerConfigsRecord{Configs: configs}))
		must(t, q.Compact())
		first, _ := q.store.memory.FirstIndex()
		if size := q.store.log.Size(); size > minCompactBytes*5/4 || q.applied > first+16 {
			t.Fatalf("the log has %d bytes, and memory holds entries %d to %d", size, first, q.applied)
		}
	}
}

func TestAfterACleanStopDamageToTheLastEntryIsNotTakenForATornWrite(t *testing.T) {
	disk := vfs.NewMem(1)
	q := mustLead(t, disk)
	must(t, commit(q, metadata.ClusterRecord{ID: "last entry"}))
	must(t, q.Close())

	data, err := vfs.ReadFile(disk, logPath(dir))
	must(t, err)
	file, err := disk.Open(logPath(dir))
	must(t, err)
	_, err = file.WriteAt([]byte("L"), int64(bytes.Index(data, []byte("last entry"))))
	must(t, cmp.Or(err, file.Close()))

	if _, err := lead(disk); !errors.As(err, new(*diskfile.DamageError)) {
		t.Errorf("got %v, want a *diskfile.DamageError", err)
	}
}

func TestALogThatCannotBeUsedIsRefusedWithAReason(t *testing.T) {
	entry := func(index uint64, kind raftpb.EntryType, data ...byte) []byte {
		return marshal(entryTag, &raftpb.Entry{Index: &index, Term: new(uint64(1)), Type: &kind, Data: data})
	}
	founding := func() [][]byte {
		q, err := open(vfs.NewMem(1))
		must(t, err)
		_, err = q.Found([]metadata.Record{member(q, 0, true)})
		must(t, err)
		return q.store.tail(q.store.unwritten, nil)
	}
	for i, test := range []struct {
		records [][]byte
		reason  string
	}{
		{append(founding(), []byte{'?'}), "newer release"},
		{append(founding(), entry(2, raftpb.EntryNormal, 200, 0)), "newer release"},
		{append(founding(), entry(2, raftpb.EntryConfChangeV2)), "newer release"},
		{append(founding(), entry(3, raftpb.EntryNormal)), "entry 3 follows entry 1"},
		{founding()[:2], "missing or out of step"},
		{founding()[1:], "missing or out of step"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			disk := vfs.NewMem(1)
			must(t, mustLead(t, disk).store.log.Rewrite(test.records...))
			if _, err := lead(disk.Kill()); err == nil || !strings.Contains(err.Error(), test.reason) {
				t.Errorf("got %v, want an error with %q", err, test.reason)
			}
		})
	}
}
