package controller_test

import (
	"testing"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
)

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
