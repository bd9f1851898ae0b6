package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestFindCoordinatorFailsAtOnceWhereThereIsNone(t *testing.T) {
	const batchedFrom = 4
	beginAlone(t, nil).eachVersion(kmsg.FindCoordinator, func(c *client, v int16) {
		req := &kmsg.FindCoordinatorRequest{CoordinatorKey: "group", CoordinatorKeys: list("group")}
		want := differs("unserved-apis", [2]int32{int32(unsupportedVersion), -1}, [2]int32{int32(none), 1})
		eventually(c, "error and node", want, func() [2]int32 {
			resp := call[*kmsg.FindCoordinatorResponse](c, v, req)
			if v < batchedFrom {
				return [2]int32{int32(resp.ErrorCode), resp.NodeID}
			}
			found := only(c, resp.Coordinators)
			equal(c, "key", found.Key, "group")
			return [2]int32{int32(found.ErrorCode), found.NodeID}
		})
	})
}
