package fetchsession

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/wire"
)

// world is a cache, a clock, and the state of the partitions of one topic.
type world struct {
	*testing.T
	cache *Cache
	now   time.Time
	state map[int32]wire.FetchResult
	name  string // of every topic id
}

func newWorld(t *testing.T, slots, maxBytes int) *world {
	return &world{T: t, cache: NewCache(slots, maxBytes), now: time.Unix(0, 0), state: map[int32]wire.FetchResult{}}
}

// ample is more memory than any test needs.
const ample = 128 << 20

type someRecords struct{ wire.Payload }

func key(index int32) Key { return Key{Topic: wire.Topic{Name: "t"}, Index: index} }

func wants(indexes ...int32) []Want {
	var list []Want
	for _, index := range indexes {
		list = append(list, Want{Key: key(index), Name: "t"})
	}
	return list
}

func (w *world) begin(req Request) (Fetch, error) {
	return w.cache.Begin(req, func(ids.TopicID) string { return w.name }, w.now)
}

func (w *world) end(f Fetch) wire.FetchResponse {
	var results []wire.FetchResult
	for _, want := range f.Wants {
		result := w.state[want.Index]
		result.Topic, result.Index = want.Topic, want.Index
		results = append(results, result)
	}
	return w.cache.End(f, results, w.now)
}

// fetch checks which partitions a request reads and which it reports.
func (w *world) fetch(req Request, read, reported []int32) int32 {
	w.Helper()
	f, err := w.begin(req)
	if err != nil {
		w.Fatal(err)
	}
	var gotRead, gotReported []int32
	for _, want := range f.Wants {
		gotRead = append(gotRead, want.Index)
	}
	resp := w.end(f)
	for _, result := range resp.Partitions {
		gotReported = append(gotReported, result.Index)
	}
	if !slices.Equal(gotRead, read) || !slices.Equal(gotReported, reported) {
		w.Fatalf("read %v and reported %v, want %v and %v", gotRead, gotReported, read, reported)
	}
	return resp.SessionID
}

func (w *world) open(indexes ...int32) int32 {
	w.Helper()
	return w.fetch(Request{Wants: wants(indexes...)}, indexes, indexes)
}

func (w *world) refused(req Request, want error) {
	w.Helper()
	if _, err := w.begin(req); !errors.Is(err, want) {
		w.Fatalf("got %v, want %v", err, want)
	}
}

func TestARepeatedPartitionKeepsItsFirstPlaceAndLastOffset(t *testing.T) {
	list := wants(1, 2, 1)
	list[2].Offset = 7
	f, err := newWorld(t, 1, ample).begin(Request{Epoch: finalEpoch, Wants: list})
	if err != nil || len(f.Wants) != 2 || f.Wants[0].Index != 1 || f.Wants[0].Offset != 7 {
		t.Errorf("got %+v, %v", f.Wants, err)
	}
}

func TestASessionReportsOnlyNews(t *testing.T) {
	w := newWorld(t, 1, ample)
	all := []int32{0, 1, 2, 3, 4}
	id := w.open(all...)
	w.fetch(Request{SessionID: id, Epoch: 1}, all, nil)

	w.state[0] = wire.FetchResult{HighWatermark: 5}
	w.state[1] = wire.FetchResult{LogStart: 5}
	w.state[2] = wire.FetchResult{ErrorCode: 6, HighWatermark: -1, LogStart: -1}
	w.state[3] = wire.FetchResult{Diverging: &wire.EpochEnd{}}
	w.fetch(Request{SessionID: id, Epoch: 2}, all, []int32{0, 1, 2, 3})
	w.fetch(Request{SessionID: id, Epoch: 3}, all, []int32{2, 3})

	delete(w.state, 2)
	delete(w.state, 3)
	w.fetch(Request{SessionID: id, Epoch: 4}, all, []int32{2})
	w.fetch(Request{SessionID: id, Epoch: 5, Wants: wants(9, 0)}, append(all, 9), []int32{9})
}

func TestALastStableOffsetThatMovesAloneIsNews(t *testing.T) {
	w := newWorld(t, 1, ample)
	w.state[0] = wire.FetchResult{HighWatermark: 5, LastStable: 5}
	id := w.open(0)
	w.state[0] = wire.FetchResult{HighWatermark: 5, LastStable: 2}
	w.fetch(Request{SessionID: id, Epoch: 1}, []int32{0}, []int32{0})
	w.fetch(Request{SessionID: id, Epoch: 2}, []int32{0}, nil)
}

func TestPartitionsThatReturnedRecordsGoToTheBack(t *testing.T) {
	w := newWorld(t, 1, ample)
	w.state[0], w.state[2] = wire.FetchResult{Records: someRecords{}}, wire.FetchResult{Records: someRecords{}}
	id := w.open(0, 1, 2, 3)
	w.fetch(Request{SessionID: id, Epoch: 1}, []int32{0, 1, 2, 3}, []int32{0, 2})
	w.fetch(Request{SessionID: id, Epoch: 2}, []int32{1, 3, 0, 2}, []int32{0, 2})
}

func TestForgettingTheLastPartitionClosesTheSession(t *testing.T) {
	w := newWorld(t, 1, ample)
	id := w.open(0, 1)
	w.fetch(Request{SessionID: id, Epoch: 1, Forgotten: []Key{key(0), key(0), key(8)}}, []int32{1}, nil)
	if got := w.fetch(Request{SessionID: id, Epoch: 2, Forgotten: []Key{key(1)}}, nil, nil); got != noSession {
		t.Errorf("session id %d, want none", got)
	}
	w.refused(Request{SessionID: id, Epoch: 3}, kerr.FetchSessionIDNotFound)
	if w.cache.size != 0 {
		t.Errorf("an empty cache counts %d bytes", w.cache.size)
	}
}

func TestARefusedRequestLeavesTheSessionAsItWas(t *testing.T) {
	w := newWorld(t, 1, ample)
	id := w.open(0)
	w.refused(Request{SessionID: id ^ 1, Epoch: 1}, kerr.FetchSessionIDNotFound)
	w.refused(Request{SessionID: id, Epoch: 2}, kerr.InvalidFetchSessionEpoch)
	w.refused(Request{SessionID: id, Epoch: -2}, kerr.InvalidFetchSessionEpoch)
	w.refused(Request{SessionID: id, Epoch: 1, TopicIDs: true}, kerr.FetchSessionTopicIDError)
	w.fetch(Request{SessionID: id, Epoch: 1}, []int32{0}, nil)
}

func TestAFullFetchClosesTheSessionThatItNames(t *testing.T) {
	for _, epoch := range []int32{initialEpoch, finalEpoch} {
		w := newWorld(t, 1, ample)
		id := w.open(0)
		next := w.fetch(Request{SessionID: id, Epoch: epoch, Wants: wants(1)}, []int32{1}, []int32{1})
		if (next == noSession) != (epoch == finalEpoch) {
			t.Errorf("epoch %d gave session %d", epoch, next)
		}
		w.refused(Request{SessionID: id, Epoch: 1}, kerr.FetchSessionIDNotFound)
	}
}

func TestAnOvertakenFetchIsRefusedAtItsEnd(t *testing.T) {
	w := newWorld(t, 1, ample)
	id := w.open(0)
	slow, _ := w.begin(Request{SessionID: id, Epoch: 1})
	w.fetch(Request{SessionID: id, Epoch: 2}, []int32{0}, nil)
	if resp := w.end(slow); resp.ErrorCode != kerr.InvalidFetchSessionEpoch.Code || resp.SessionID != id || resp.Partitions != nil {
		t.Errorf("got %+v", resp)
	}
}

func TestTheEpochWrapsToOne(t *testing.T) {
	w := newWorld(t, 1, ample)
	id := w.open(0)
	w.cache.find(id).epoch = math.MaxInt32
	w.fetch(Request{SessionID: id, Epoch: math.MaxInt32}, []int32{0}, nil)
	w.fetch(Request{SessionID: id, Epoch: 1}, []int32{0}, nil)
}

func TestASessionLearnsATopicsNameOnceAndKeepsIt(t *testing.T) {
	w := newWorld(t, 1, ample)
	byID := Want{Key: Key{Topic: wire.Topic{ID: ids.TopicID{1}}}}
	id := w.fetch(Request{TopicIDs: true, Wants: []Want{byID}}, []int32{0}, []int32{0})
	for i, name := range []string{"created", ""} {
		w.name = name
		f, err := w.begin(Request{SessionID: id, Epoch: int32(i + 1), TopicIDs: true, Wants: []Want{byID}})
		if err != nil || f.Wants[0].Name != "created" {
			t.Fatalf("got %+v, %v", f.Wants, err)
		}
	}
}

func TestAFullCacheEvictsOnlyAStaleOrASmallerOldSession(t *testing.T) {
	w := newWorld(t, 2, ample)
	idle, busy := w.open(0, 1, 2), w.open(0, 1)
	if got := w.open(0, 1, 2, 3); got != noSession {
		t.Fatal("a young session was evicted")
	}

	w.now = w.now.Add(protectedFor + time.Second)
	w.fetch(Request{SessionID: busy, Epoch: 1}, []int32{0, 1}, nil)
	if w.open(0) == noSession {
		t.Fatal("a stale session was not evicted")
	}
	w.refused(Request{SessionID: idle, Epoch: 1}, kerr.FetchSessionIDNotFound)

	if w.open(0, 1) != noSession {
		t.Fatal("a session was evicted for one of the same size")
	}
	if w.open(0, 1, 2) == noSession {
		t.Fatal("an old session was not evicted for a larger one")
	}
	w.refused(Request{SessionID: busy, Epoch: 2}, kerr.FetchSessionIDNotFound)
}

func TestSessionsShareABoundOnMemory(t *testing.T) {
	w := newWorld(t, 10, 4*key(0).size())
	first, second := w.open(0, 1), w.open(0)
	if w.open(0, 1) != noSession {
		t.Error("a session was made beyond the bound")
	}
	long := []Want{{Key: Key{Topic: wire.Topic{Name: strings.Repeat("x", 1000)}}}}
	if w.fetch(Request{Wants: long}, []int32{0}, []int32{0}) != noSession {
		t.Error("a long name was not counted")
	}
	w.refused(Request{SessionID: second, Epoch: 1, Wants: wants(1, 2)}, kerr.FetchSessionIDNotFound)
	w.fetch(Request{SessionID: first, Epoch: 1, Wants: wants(2, 3)}, []int32{0, 1, 2, 3}, []int32{2, 3})
}

func TestACacheWithNoSlotsGivesNoSessions(t *testing.T) {
	if got := newWorld(t, 0, ample).open(0); got != noSession {
		t.Errorf("got session %d", got)
	}
}

// watchers is a partition that never changes.
type watchers map[Watcher]bool

func (ws watchers) WatchOnce(_ uint64, w Watcher) { ws[w] = true }
func (ws watchers) UnwatchOnce(w Watcher)         { delete(ws, w) }

func TestOnlyADozingEntryWatchesItsPartition(t *testing.T) {
	w, partition := newWorld(t, 1, ample), watchers{}
	id := w.open(0, 1, 2, 3)
	f, err := w.begin(Request{SessionID: id, Epoch: 1})
	if err != nil {
		t.Fatal(err)
	}
	for i := range f.Wants {
		f.Wants[i].Lull = Lull{Partition: partition}
	}
	w.end(f)
	w.fetch(Request{SessionID: id, Epoch: 2}, nil, nil)
	w.fetch(Request{SessionID: id, Epoch: 3, Wants: wants(2), Forgotten: []Key{key(0)}}, []int32{2}, nil)
	if len(partition) != 2 {
		t.Errorf("%d watchers for two dozing entries", len(partition))
	}
	w.now = w.now.Add(2 * protectedFor)
	w.open(9)
	if len(partition) != 0 {
		t.Errorf("an evicted session left %d watchers", len(partition))
	}
}
