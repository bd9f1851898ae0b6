package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// batches returns how many records each committed batch has.
func (r *rig) batches() (counts []int32) {
	log, _ := r.replicas.Tenure(testTopicID, 0)
	r.must(log.Scan(r.Context(), func(b batch.Batch) error {
		if len(b) > maxBatch {
			r.Errorf("a batch has %d bytes", len(b))
		}
		counts = append(counts, b.Count())
		return nil
	}))
	return counts
}

func TestEveryReplyWaitsForWhatWasWrittenBeforeIt(t *testing.T) {
	run(t, func(r *rig) {
		parked := r.park()
		release := r.hold(isSync)
		write, read := r.set("k", "v"), r.get("k")
		refusal := r.do(func(*table, *Op) error { return kerr.InvalidRequest })
		r.do(func(_ *table, op *Op) error {
			parked.Send(op, "first")
			parked.Send(op, "second")
			return nil
		})
		synctest.Wait()
		for i, reply := range []*Reply[string]{write, read, refusal, parked} {
			if reply.Ready() {
				r.Errorf("reply %d is ready before the sync", i)
			}
		}
		release()
		r.want(write, "")
		r.want(read, "v")
		r.wantError(refusal, kerr.InvalidRequest)
		r.want(parked, "first")
		r.powerCut()
		r.want(r.get("k"), "v")
	})
}

func TestAReplyGivesUpOnASlowDiskAndTheShardGoesOn(t *testing.T) {
	run(t, func(r *rig) {
		release, began := r.hold(isSync), time.Now()
		r.wantError(r.set("k", "v"), kerr.CoordinatorNotAvailable)
		if waited := time.Since(began); waited != commitTimeout {
			r.Errorf("waited %v", waited)
		}
		release()
		r.want(r.get("k"), "v")
	})
}

func TestTheDeadlineOfAParkedReplyStartsWhenItIsSent(t *testing.T) {
	run(t, func(r *rig) {
		reply := Call(r.runtime, "", func(_ *table, op *Op, reply *Reply[string]) {
			op.After(TimerKey{}, time.Hour, func(op *Op) {
				r.must(op.Write(Record{Key: []byte("k")}))
				reply.Send(op, "late")
			})
		})
		r.want(reply, "late")
	})
}

func TestAParkedReplyEndsWithItsRequest(t *testing.T) {
	run(t, func(r *rig) {
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		if _, err := r.park().Wait(ctx); !errors.Is(err, kerr.NotCoordinator) {
			r.Errorf("got %v", err)
		}
	})
}

func TestOperationsThatPileUpShareAnAppend(t *testing.T) {
	run(t, func(r *rig) {
		release := r.hold(onSegment(vfs.OpWrite))
		var clients sync.WaitGroup
		for i := range 1 + maxSharing + 3 {
			clients.Go(func() { r.want(r.set(fmt.Sprint(i), "v"), "") })
			synctest.Wait()
		}
		release()
		clients.Wait()
		if got, want := r.batches(), []int32{1, maxSharing, 3}; !slices.Equal(got, want) {
			r.Errorf("the batches have %v records, want %v", got, want)
		}
	})
}

func TestAWriteIsRefusedExactlyWhenItsBatchIsTooLarge(t *testing.T) {
	run(t, func(r *rig) {
		for size := maxBatch - 100; size < maxBatch; size++ {
			value := strings.Repeat("x", size)
			built := batch.Build(batch.Anonymous(batch.None), batch.Record{Key: []byte("k"), Value: []byte(value)})
			if len(built) <= maxBatch {
				r.want(r.set("k", value), "")
			} else {
				r.wantError(r.set("k", value), kerr.UnknownServerError)
			}
		}
		if len(r.batches()) == 0 || r.resumed.Load() != 1 {
			r.Errorf("nothing fitted, or a refusal cost a load")
		}
	})
}

func TestALooseWriteTakesAsManyBatchesAsItNeeds(t *testing.T) {
	run(t, func(r *rig) {
		// Enough for several segments, and for reads that end inside a batch.
		records := make([]Record, 20_000)
		for i := range records {
			records[i] = Record{Key: fmt.Append(nil, i), Value: fmt.Appendf(nil, "%0100d", i)}
		}
		r.wantError(r.do(func(_ *table, op *Op) error { return op.Write(records...) }), kerr.UnknownServerError)
		r.want(r.do(func(_ *table, op *Op) error { return op.WriteLoose(records...) }), "")
		if n := len(r.batches()); n < 500 {
			r.Errorf("there are %d batches", n)
		}
		r.powerCut()
		for _, record := range records {
			r.want(r.get(string(record.Key)), string(record.Value))
		}
	})
}

func TestACompactedLogLoads(t *testing.T) {
	run(t, func(r *rig) {
		const keys, writes = 7, 500
		r.change(metadata.TopicConfigsRecord{Topic: testTopicID, Configs: map[string]string{
			"cleanup.policy": "compact", "internal.segment.bytes": "1024",
		}})
		r.want(r.set("first", "v"), "")
		for i := range writes {
			r.want(r.set(fmt.Sprint(i%keys), fmt.Sprint(i)), "")
		}
		time.Sleep(time.Hour)
		r.powerCut()
		if n := len(r.batches()); n > writes/10 {
			r.Errorf("%d batches are left", n)
		}
		r.want(r.get("first"), "v")
		for i := writes - keys; i < writes; i++ {
			r.want(r.get(fmt.Sprint(i%keys)), fmt.Sprint(i))
		}
	})
}

func TestAFailedAppendDropsWhatTheLogDoesNotHave(t *testing.T) {
	run(t, func(r *rig) {
		r.want(r.set("k", "kept"), "")
		parked := r.park()
		r.want(r.do(func(_ *table, op *Op) error {
			op.After(TimerKey{}, time.Second, func(*Op) { r.Error("a timer outlived its state") })
			return nil
		}), "")

		free := r.fillDisk()
		large := strings.Repeat("x", maxBatch/2)
		r.wantError(r.set("k", large), kerr.NotCoordinator)
		r.wantError(parked, kerr.NotCoordinator)
		synctest.Wait()
		r.want(r.get("k"), "kept")

		for range 3 {
			r.wantError(r.set("k", large), kerr.CoordinatorNotAvailable)
		}
		r.wantLoads(2)
		free()
		r.want(r.set("k", large), "")
		time.Sleep(time.Minute)
	})
}

func TestALoadWaitsForTheWatermarkAndRefusesMeanwhile(t *testing.T) {
	run(t, func(r *rig) {
		release := r.hold(isSync)
		write := r.set("k", "v")
		r.change(r.ledBy(r.node, 1))
		synctest.Wait()
		r.wantError(r.get("k"), kerr.CoordinatorLoadInProgress)
		if _, err := Gather(r.Context(), r.runtime, func(*table, *Op) bool { return true }); !errors.Is(err, kerr.CoordinatorLoadInProgress) {
			r.Errorf("gathering gave %v", err)
		}
		r.runtime.Tell(func(*table, *Op) { r.Error("an operation ran on a shard that is loading") })
		release()
		r.want(write, "") // no other node has led meanwhile
		synctest.Wait()
		r.want(r.get("k"), "v")
	})
}

func TestALogThatCannotBeReplayedIsTriedAgain(t *testing.T) {
	run(t, func(r *rig) {
		r.want(r.set("k", "v"), "")
		r.unreadable.Store(true)
		r.powerCut()
		time.Sleep(time.Hour)
		r.wantError(r.get("k"), kerr.CoordinatorNotAvailable)
		r.unreadable.Store(false)
		time.Sleep(time.Minute)
		r.want(r.get("k"), "v")
	})
}

func TestAShardEndsWithTheLeadership(t *testing.T) {
	endings := map[string]func(*rig){
		"another leader": func(r *rig) { r.change(r.ledBy(r.node+1, 1)) },
		"topic deleted":  func(r *rig) { r.change(metadata.RemoveTopicRecord{ID: testTopicID}) },
		"closed":         func(r *rig) { r.runtime.Close() },
	}
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				parked := r.park()
				r.do(func(_ *table, op *Op) error {
					op.After(TimerKey{}, time.Second, func(*Op) { r.Error("a timer outlived its shard") })
					op.Go(func() func(*Op) {
						time.Sleep(time.Second)
						return func(*Op) { r.Error("a job's result outlived its shard") }
					})
					return nil
				})
				synctest.Wait()
				end(r)
				r.wantError(parked, kerr.NotCoordinator)
				r.wantError(r.get("k"), kerr.NotCoordinator)
				time.Sleep(time.Minute)
			})
		})
	}
}

func TestOtherChangesToTheTopicLeaveItsShardsAlone(t *testing.T) {
	run(t, func(r *rig) {
		var before *table
		r.runtime.Tell(func(m *table, _ *Op) { before = m })
		added := r.ledBy(r.node, 0).(metadata.PartitionRecord)
		added.Index = 1
		r.change(metadata.TopicConfigsRecord{Topic: testTopicID}, added)
		if index, _ := r.runtime.PartitionFor("a"); index != 0 {
			r.Errorf("the key moved to partition %d", index)
		}
		r.want(r.do(func(m *table, _ *Op) error {
			if m != before {
				r.Error("the shard was loaded again")
			}
			return nil
		}), "")
		// It has no keys, but a transaction may name it and has to be able to end.
		r.want(DoAt(r.runtime, 1, func(*table, *Op) (string, error) { return "added", nil }), "added")
	})
}

func TestTimersFireOnTimeUnlessMovedOrCancelled(t *testing.T) {
	run(t, func(r *rig) {
		began := time.Now()
		after := func(op *Op, m *table, owner, name string, seconds int) {
			op.After(TimerKey{Owner: owner, Name: name}, time.Duration(seconds)*time.Second, func(op *Op) {
				r.must(m.set(op, "fired", fmt.Sprintf("%s%s@%v ", m.values["fired"], name, op.Now().Sub(began))))
			})
		}
		r.do(func(m *table, op *Op) error {
			after(op, m, "a", "later", 3)
			after(op, m, "a", "sooner", 9)
			after(op, m, "a", "cancelled", 4)
			after(op, m, "b", "owned", 4)
			after(op, m, "a", "tied", 7)
			return nil
		})
		r.do(func(m *table, op *Op) error {
			after(op, m, "a", "later", 7)
			after(op, m, "a", "sooner", 1)
			op.Cancel(TimerKey{Owner: "a", Name: "cancelled"})
			op.CancelAll("b")
			return nil
		})
		time.Sleep(time.Minute)
		r.powerCut()
		r.want(r.get("fired"), "sooner@1s tied@7s later@7s ")
	})
}

func TestAnyNumberOfTimersMayBeDueAtOnce(t *testing.T) {
	run(t, func(r *rig) {
		const n = 3 * maxTimersAtOnce
		r.do(func(m *table, op *Op) error {
			for i := range n {
				op.After(TimerKey{Name: fmt.Sprint(i)}, time.Second, func(*Op) { m.values["fired"] += "." })
			}
			return nil
		})
		time.Sleep(2 * time.Second)
		r.want(r.get("fired"), strings.Repeat(".", n))
	})
}

func TestAJobDoesNotHoldUpItsShard(t *testing.T) {
	run(t, func(r *rig) {
		finish := make(chan string)
		reply := Call(r.runtime, "", func(_ *table, op *Op, reply *Reply[string]) {
			op.Go(func() func(*Op) {
				result := <-finish
				return func(op *Op) { reply.Send(op, result) }
			})
		})
		r.want(r.set("k", "v"), "")
		finish <- "done"
		r.want(reply, "done")
	})
}

func TestKeysArePlacedByJavasHash(t *testing.T) {
	for key, hash := range map[string]int32{
		"":                   0,
		"hello":              99162322,
		"Hello World":        862545276, // negative in Java
		"polygenelubricants": 0,         // the least int32
		"é":                  0xe9,
		"😀":                  31*0xd83d + 0xde00,
	} {
		if got := partitionOf(key, 1009); got != hash%1009 {
			t.Errorf("%q is in partition %d, want %d", key, got, hash%1009)
		}
	}
}
