package controller_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
)

func TestDeletingAnOldIDSparesTheTopicThatTookItsName(t *testing.T) {
	c := newCluster(t, 1, 0)
	old := c.mustCreate(sized("t", 1, 1)).ID
	for _, want := range []*kerr.Error{nil, kerr.UnknownTopicID} {
		records, errs := controller.DeleteTopics(c.image, []ids.TopicID{old})
		c.commit(records...)
		wantCode(t, errs[0], want)
		if want == nil {
			c.mustCreate(sized("t", 1, 1))
		}
	}
	if c.image.Topic("t") == nil {
		t.Error("the new topic was deleted")
	}
}
