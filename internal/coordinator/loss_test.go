package coordinator

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/vfs"
)

func TestAShardLoadsAgainIfARecordIsLostBeforeItsCommit(t *testing.T) {
	for name, c := range map[string]struct{ effect, last bool }{
		"with an effect":             {effect: true},
		"with none":                  {},
		"at the end, with an effect": {effect: true, last: true},
		"at the end, with none":      {last: true},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				r.want(r.set("k", "old"), "")
				endpoints := []metadata.Endpoint{{Listener: "PLAINTEXT", Host: "follower", Port: 9092}}
				r.change(metadata.BrokerRecord{Broker: metadata.Broker{ID: r.node + 1, Epoch: 2, Endpoints: endpoints}}, r.withFollower(0, 1, true))
				r.set("k", "doomed")
				if c.effect {
					r.then(func(context.Context) { r.Error("the effect of a lost record ran") }, func(*table, *Op) {})
				}
				if !c.last {
					r.set("later", "v")
				}
				r.rot("doomed")

				r.change(r.withFollower(0, 1, false))
				if !c.effect {
					r.get("k") // Nothing has been waiting, so this is what finds out.
				}
				r.wantLoads(2)
				r.want(r.get("k"), "old")
				if !c.last {
					r.want(r.get("later"), "v")
				}
				r.want(r.set("k", "new"), "")
				r.wantLoads(2)
			})
		})
	}
}

// rot damages the record that has a value, and waits for the scrub to give it up.
func (r *rig) rot(value string) {
	segment, err := r.disk.Open("/data/state-0/00000000000000000000.log")
	r.must(err)
	defer segment.Close()
	data, err := vfs.ReadAll(segment)
	r.must(err)
	_, err = segment.WriteAt([]byte("X"), int64(bytes.Index(data, []byte(value))))
	r.must(err)
	time.Sleep(10 * time.Minute)
}
