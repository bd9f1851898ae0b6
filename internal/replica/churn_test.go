package replica

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// Changes of leader land at the same instants as appends, copies and syncs, so
// that the race detector and the scheduler get to try their orders.
func TestLeadersThatChangeUnderLoadLoseNothing(t *testing.T) {
	for seed, durability := range []string{"buffered", "sync"} {
		t.Run(durability, func(t *testing.T) {
			withCluster(t, nil, func(t *testing.T, c *cluster) {
				c.create(1, "durability="+durability, 1, 2, 3)
				ctx, stop := context.WithCancel(t.Context())
				var producers sync.WaitGroup
				acknowledged := make([][]string, 6)
				for i := range acknowledged {
					p := c.on(ids.NodeID(i%3 + 1))
					producers.Go(func() { acknowledged[i] = produceUntil(ctx, p, i) })
				}
				churn(c, rand.New(rand.NewPCG(uint64(seed), 0)))
				stop()
				producers.Wait()

				c.pass(time.Second)
				c.wantISR(1, 2, 3)
				want, err := c.on(c.state().Leader).keys(true)
				c.must(err)
				for id := range ids.NodeID(3) {
					if got, err := c.on(id + 1).keys(false); err != nil || !slices.Equal(got, want) {
						t.Fatalf("node %d shows %d records and the leader has %d, or they differ: %v", id+1, len(got), len(want), err)
					}
				}
				all := slices.Concat(acknowledged...)
				if lost := slices.DeleteFunc(all, func(key string) bool { return slices.Contains(want, key) }); len(lost) > 0 || len(all) == 0 {
					t.Errorf("of %d acknowledged records, these are lost: %v", len(all), lost)
				}
			})
		})
	}
}

// produceUntil writes to one replica whenever that leads, and returns the keys
// that were acknowledged.
func produceUntil(ctx context.Context, p *Partition, producer int) (acknowledged []string) {
	for n := 0; ctx.Err() == nil; n++ {
		key := fmt.Sprintf("%d.%d", producer, n)
		commit, err := p.put(allReplicas, key)
		if err == nil && commit.WaitUntil(ctx, time.Now().Add(2*time.Millisecond)) == nil {
			acknowledged = append(acknowledged, key)
		}
		time.Sleep(time.Millisecond)
	}
	return acknowledged
}

// churn fences and unfences nodes, while one of them may be slow to hear of it.
func churn(c *cluster, random *rand.Rand) {
	pause := func() { time.Sleep(time.Duration(random.IntN(3)) * time.Millisecond) }
	for range 100 {
		victim, thaw := ids.NodeID(random.IntN(3)+1), c.freeze(ids.NodeID(random.IntN(3)+1))
		for _, verdict := range []func(*metadata.Image, *config.Live, ids.NodeID) []metadata.Record{controller.Fence, controller.Unfence} {
			c.decide(func(image *metadata.Image, live *config.Live) []metadata.Record { return verdict(image, live, victim) })
			pause()
		}
		thaw()
		pause()
	}
}
