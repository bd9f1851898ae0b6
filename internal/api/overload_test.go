package api_test

import (
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"
	"weak"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
)

func TestLargeRepliesAreBuiltInTurnAndSmallOnesDoNotWait(t *testing.T) {
	metadataOf := func(topic string) kmsg.Request {
		return &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
	}
	for name, req := range map[string]kmsg.Request{
		"all topics":   &kmsg.MetadataRequest{Version: 12},
		"a wide topic": metadataOf("wide"),
		"its pages":    &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 2000},
		"its settings": &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "wide"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				r.createTopic("wide", 1000)
				r.createTopic("narrow", 1)
				var building atomic.Int64
				release := make(chan struct{})
				r.service.Authorizer = func(_ auth.Caller, _ auth.Operation, resource auth.Resource) bool {
					if resource == auth.Topic.Named("wide") {
						building.Add(1)
						<-release
					}
					return true
				}

				cores := runtime.GOMAXPROCS(0)
				var all sync.WaitGroup
				for range cores + 3 {
					r.connect("PLAINTEXT")
					client := r.client
					all.Go(func() {
						if _, err := client.Serve(frameOf(req)); err != nil {
							r.Error(err)
						}
					})
				}
				synctest.Wait()
				if n := building.Load(); n != int64(cores) {
					r.Errorf("%d replies are being built on %d cores", n, cores)
				}
				r.connect("PLAINTEXT")
				r.wantCode(ask[*kmsg.MetadataResponse](r, metadataOf("narrow")).Topics[0].ErrorCode, nil)
				close(release)
				all.Wait()
			})
		})
	}
}

func TestASessionGoesSomeTimeAfterItsClient(t *testing.T) {
	run(t, func(r *rig) {
		req := r.dozingSession(1)
		req.MaxWaitMillis = 0
		for range 3 {
			time.Sleep(2 * time.Minute)
			r.wantCode(ask[*kmsg.FetchResponse](r, req).ErrorCode, nil)
			req.SessionEpoch++
		}
		time.Sleep(3 * time.Minute)
		r.wantCode(ask[*kmsg.FetchResponse](r, req).ErrorCode, kerr.FetchSessionIDNotFound)
	}, "connections.max.idle.ms=60000")
}

func TestAnAbandonedSessionKeepsNoDeletedACLAlive(t *testing.T) {
	run(t, func(r *rig) {
		r.wantCode(ask[*kmsg.CreateACLsResponse](r, &kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: strings.Repeat("n", 100), ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:*", Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
		}}}).Results[0].ErrorCode, nil)
		var name weak.Pointer[byte]
		for a := range r.service.Member.Image().ACLs().All() {
			name = weak.Make(unsafe.StringData(a.Name))
		}
		r.dozingSession(1)

		r.wantCode(ask[*kmsg.DeleteACLsResponse](r, &kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{{
			ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
			Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
		}}}).Results[0].ErrorCode, nil)
		// Others go on with their work, which replaces all that is kept of the latest of anything.
		other := fetchRequest(12, "other", r.createTopic("other", 1), 1)
		other.MaxWaitMillis = 0
		ask[*kmsg.FetchResponse](r, other)
		synctest.Wait()
		if runtime.GC(); name.Value() != nil {
			r.Error("the ACL is still in memory")
		}
	})
}
