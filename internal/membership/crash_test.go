package membership_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/membership"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// promises is what clients have been told, and so what must outlast any fault.
type promises struct {
	clusterID   string
	brokerEpoch ids.BrokerEpoch
	partitions  map[string]int32 // at least this many
	deleted     []ids.TopicID
	producerIDs map[ids.ProducerID]bool
}

// life starts a member, checks the promises, makes more and stops. It returns
// the first error, which only a fault may cause.
func (p *promises) life(t *testing.T, disk *vfs.Mem, name string) (err error) {
	opts := options(t, disk)
	failures := 0
	opts.Fail = func(error) { failures++ }
	m, err := opts.start(t.Context())
	if err != nil {
		return err
	}
	p.check(t, m.Image())

	err = p.work(t, m, name)
	if err != nil && create(t.Context(), m, "late") == nil {
		t.Error("a member went on after its log had failed")
	}
	closeErr := m.Close()
	if (failures == 1) != (err != nil) {
		t.Errorf("Fail was called %d times, and the work ended with %v", failures, err)
	}
	return errors.Join(err, closeErr)
}

func (p *promises) work(t *testing.T, m *membership.Member, name string) error {
	ctx := t.Context()
	if err := create(ctx, m, name); err != nil {
		return err
	}
	p.partitions[name] = 1

	id, err := m.NextProducerID(ctx)
	if err != nil {
		return err
	}
	if p.producerIDs[id] {
		t.Errorf("producer id %d was given twice", id)
	}
	p.producerIDs[id] = true

	if _, err := m.CreatePartitions(ctx, []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: 3}}, false); err != nil {
		return err
	}
	p.partitions[name] = 3

	if err := create(ctx, m, name+"-doomed"); err != nil {
		return err
	}
	doomed := m.Image().Topic(name + "-doomed").ID
	if _, err := m.DeleteTopics(ctx, []ids.TopicID{doomed}); err != nil {
		return err
	}
	p.deleted = append(p.deleted, doomed)
	return nil
}

func (p *promises) check(t *testing.T, image *metadata.Image) {
	if p.clusterID != "" && image.ClusterID != p.clusterID || image.Broker(1).Epoch <= p.brokerEpoch {
		t.Errorf("cluster %q at broker epoch %d became %q at %d", p.clusterID, p.brokerEpoch, image.ClusterID, image.Broker(1).Epoch)
	}
	p.clusterID, p.brokerEpoch = image.ClusterID, image.Broker(1).Epoch
	for name, partitions := range p.partitions {
		if topic := image.Topic(name); topic == nil || topic.NumPartitions() < partitions {
			t.Errorf("topic %s had %d partitions and is now %+v", name, partitions, topic)
		}
	}
	for _, id := range p.deleted {
		if image.TopicByID(id) != nil {
			t.Errorf("deleted topic %v is back", id)
		}
	}
}

// The operations run from the very first start through a restart.
func TestAFaultAtAnyOperationLosesNoAcknowledgedDecision(t *testing.T) {
	for name, strike := range map[string]func(*vfs.Mem){
		"power cut": func(disk *vfs.Mem) { disk.PowerCut() },
		"kill":      func(disk *vfs.Mem) { disk.Kill() },
		"I/O error": func(*vfs.Mem) {},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(4) {
				for k := 1; survives(t, seed, k, strike); k++ {
					if t.Failed() {
						t.Fatalf("seed %d, operation %d", seed, k)
					}
				}
			}
		})
	}
}

// survives strikes at operation k, and reports whether there were that many.
func survives(t *testing.T, seed uint64, k int, strike func(*vfs.Mem)) bool {
	p := promises{partitions: map[string]int32{}, producerIDs: map[ids.ProducerID]bool{}}
	disk, ops := vfs.NewMem(seed), 0
	disk.Intercept(func(vfs.Op) error {
		if ops++; ops != k {
			return nil
		}
		strike(disk)
		return errors.New("injected fault")
	})
	if err := p.life(t, disk, "first"); err == nil {
		_ = p.life(t, disk, "second")
	}

	// The next process finds what the last left unsynced, and then loses power.
	next := disk.Kill()
	for i := range 2 {
		if err := p.life(t, next, fmt.Sprint("after", i)); err != nil {
			t.Errorf("after the fault: %v", err)
		}
		next = next.PowerCut()
	}
	return ops >= k
}
