//go:build overload && linux

package overload

import (
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// wave is one run of a load against one node.
type wave struct {
	*rig
	target *node
	// dilution divides the size of the load. It is 1 for an overload.
	dilution int
	topics   []string

	mu    sync.Mutex
	conns []*conn
}

// runWave returns how many connections it made.
func (r *rig) runWave(l load, target *node, dilution int) int {
	w := &wave{rig: r, target: target, dilution: dilution}
	defer w.hangUp()
	l.run(w)
	// The topics go first, so that stalled readers hold files that are deleted.
	if len(w.topics) > 0 {
		r.deleteTopics(w.topics...)
	}
	r.stillServes()
	r.checkCap(target)
	return len(w.conns)
}

func (w *wave) hangUp() {
	for _, c := range w.conns {
		c.close()
	}
}

// scaled returns the wave's part of a full number of things.
func (w *wave) scaled(full int) int { return max(full/w.dilution, 1) }

// each calls do for 0 to n-1, so many at once. The ordinary client must be served meanwhile.
func (w *wave) each(n, atOnce int, do func(i int) error) {
	w.Helper()
	var all errgroup.Group
	all.SetLimit(atOnce)
	done := make(chan error, 1)
	go func() {
		failed := make(chan struct{})
		fail := sync.OnceFunc(func() { close(failed) })
		for i := range n {
			all.Go(func() error {
				select {
				case <-failed:
					return nil
				default:
				}
				err := do(i)
				if err != nil {
					fail()
				}
				return err
			})
		}
		done <- all.Wait()
	}()
	served := w.witness.AwaitProgress(w.Context(), patience)
	w.must(<-done)
	w.must(served)
}

// connect opens n connections to a listener of the target, which last until the wave ends.
func (w *wave) connect(n int, over transport) []*conn {
	w.Helper()
	conns := make([]*conn, n)
	w.each(n, 32, func(i int) (err error) {
		conns[i], err = w.dial(over)
		return err
	})
	return conns
}

// together calls do for all of conns at once.
func (w *wave) together(conns []*conn, do func(*conn) error) {
	w.Helper()
	w.each(len(conns), len(conns), func(i int) error { return do(conns[i]) })
}

// topic creates one that the target leads, and that lasts until the wave ends.
func (w *wave) topic(partitions int) string {
	w.Helper()
	return w.manyTopics(1, partitions, nil)[0]
}

func (w *wave) manyTopics(n, partitions int, configs map[string]string) []string {
	w.Helper()
	replicas := []int32{w.target.ID}
	for _, other := range w.nodes {
		if other != w.target {
			replicas = append(replicas, other.ID)
		}
	}
	topic := kmsg.CreateTopicsRequestTopic{NumPartitions: -1, ReplicationFactor: -1}
	for p := range int32(partitions) {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: p, Replicas: replicas})
	}
	for name, value := range configs {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	req, names := kmsg.NewPtrCreateTopicsRequest(), make([]string, n)
	for i := range names {
		names[i] = w.name("t")
		topic.Topic = names[i]
		req.Topics = append(req.Topics, topic)
	}
	resp, err := req.RequestWith(w.Context(), w.client)
	w.must(err)
	for _, created := range resp.Topics {
		w.must(kerr.ErrorForCode(created.ErrorCode))
	}
	w.topics = append(w.topics, names...)

	// The controller may be another node, which the target has yet to hear from.
	w.must(eventually(func() error {
		resp, err := w.target.Ask(w.Context(), metadataOf(names[n-1]))
		if err == nil && len(resp.(*kmsg.MetadataResponse).Topics[0].Partitions) == 0 {
			err = fmt.Errorf("node %d does not know topic %s", w.target.ID, names[n-1])
		}
		return err
	}))
	return names
}
