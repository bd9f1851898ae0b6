package replica

import (
	"strings"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
)

func TestAFollowerWhoseDiskIsFullDeletesWhatItsLeaderHasDeleted(t *testing.T) {
	for name, before := range map[string]ids.Offset{"part of what it has": 21, "more than it has": 29} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, nil, func(t *testing.T, c *cluster) {
				c.create(1, "segment.bytes=1048576", three...)
				c.disks[2].SetCapacity(2_500_000)
				for range 30 {
					c.commit(1, strings.Repeat("k", 100_000))
				}
				c.wantISR(1, 3)
				_, err := c.on(1).DeleteRecords(before)
				c.must(err)
				c.pass(10 * time.Second)
				if start := c.on(2).log.Start(); start != before {
					t.Errorf("its log starts at %d", start)
				}
				c.wantISR(1, 2, 3)
			})
		})
	}
}
