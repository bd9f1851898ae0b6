package controller_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

func TestAClusterIsFoundedOnce(t *testing.T) {
	if records := controller.Found(newCluster(t, 1, 0).image, "other"); len(records) > 0 {
		t.Errorf("founded again: %+v", records)
	}
}

func TestRegisteringRaisesTheEpochsOfWhatTheNodeLeads(t *testing.T) {
	c := newCluster(t, 2, 0)
	c.mustCreate(assigned("t", []int32{0, 1, 2}, []int32{1, 2, 1}))
	endpoints, dirs := []metadata.Endpoint{{Listener: "L", Host: "h", Port: 1}}, []ids.DirID{{1}}

	records, err := controller.Register(c.image, controller.Registration{Node: 1, Endpoints: endpoints, Rack: "r", Dirs: dirs})
	if err != nil {
		t.Fatal(err)
	}
	c.commit(records...)

	want := &metadata.Broker{ID: 1, Epoch: 3, Endpoints: endpoints, Rack: "r", Dirs: dirs}
	if got := c.image.Broker(1); !reflect.DeepEqual(got, want) {
		t.Errorf("the broker is %+v, want %+v", got, want)
	}
	if led, _ := c.image.Topic("t").Partition(0); led.LeaderEpoch != 1 || led.PartitionEpoch != 1 {
		t.Errorf("the partition that it leads is %+v", led)
	}
	if followed, _ := c.image.Topic("t").Partition(1); followed.LeaderEpoch != 0 || followed.PartitionEpoch != 0 {
		t.Errorf("the partition that it follows is %+v", followed)
	}
}

func TestANodeOfAnotherClusterIsRefusedByName(t *testing.T) {
	_, err := controller.Register(newCluster(t, 1, 0).image, controller.Registration{ClusterID: "other", Node: 1})
	if err == nil || !strings.Contains(err.Error(), `"other"`) || !strings.Contains(err.Error(), `"c"`) {
		t.Errorf("got %v, want an error that names both clusters", err)
	}
}

func TestProducerIDBlocksFollowEachOther(t *testing.T) {
	c := newCluster(t, 1, 0)
	var next ids.ProducerID
	for range 3 {
		records, block := controller.AllocateProducerIDs(c.image)
		c.commit(records...)
		if block.First != next || block.End <= block.First {
			t.Fatalf("got %+v, want a block from %d", block, next)
		}
		next = block.End
	}
}
