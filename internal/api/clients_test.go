package api_test

import (
	"log/slog"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/clients"
	"github.com/odradek-mq/odradek/internal/wire/private"
)

func TestAConnectionIsListedWithItsSoftwareAndTheErrorsOfEveryKindOfReply(t *testing.T) {
	run(t, func(r *rig) {
		conn := &clients.Conn{Listener: "PLAINTEXT"}
		r.client = r.service.Connect(r.Context(), conn)
		r.service.Clients = func() []*clients.Conn { return []*clients.Conn{conn} }
		versions := ask[*kmsg.ApiVersionsResponse](r, &kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: "lib", ClientSoftwareVersion: "1.2"})
		if slices.ContainsFunc(versions.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey > kmsg.MaxKey }) {
			r.Error("a private API is shown to another software")
		}
		fetch := &kmsg.FetchRequest{Version: 4, ReplicaID: -1, Topics: []kmsg.FetchRequestTopic{{Topic: "absent", Partitions: make([]kmsg.FetchRequestTopicPartition, 2)}}}
		for i, req := range []kmsg.Request{
			produceRequest("absent", plainBatch(1)), fetch, &kmsg.SyncGroupRequest{}, &kmsg.DeleteTopicsRequest{TopicNames: []string{"absent"}},
		} {
			ask[kmsg.Response](r, req)
			listed := ask[*private.ListClientsResponse](r, new(private.ListClientsRequest)).Clients
			if len(listed) != 1 {
				r.Fatalf("the clients are %+v", listed)
			}
			c := listed[0]
			if c.Software != "lib" || c.Version != "1.2" || c.Requests != int64(2*i+3) || c.Errors != int64(i+1) || c.LastErrorAPI != req.Key() {
				r.Errorf("after a %T that fails, the client is %+v", req, c)
			}
		}
	})
}

func TestTheLogLevelChangesAtOnce(t *testing.T) {
	run(t, func(r *rig) {
		r.service.LogLevel = new(slog.LevelVar)
		req := &kmsg.IncrementalAlterConfigsRequest{ValidateOnly: true, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeBrokerLogger, ResourceName: "1",
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "root", Value: new("DEBUG")}},
		}}}
		for _, want := range []slog.Level{slog.LevelInfo, slog.LevelDebug} {
			r.wantCode(ask[*kmsg.IncrementalAlterConfigsResponse](r, req).Resources[0].ErrorCode, nil)
			if got := r.service.LogLevel.Level(); got != want {
				r.Errorf("the level is %v, want %v", got, want)
			}
			req.ValidateOnly = false
		}
		r.service.LogLevel = nil
		r.wantCode(ask[*kmsg.IncrementalAlterConfigsResponse](r, req).Resources[0].ErrorCode, kerr.InvalidConfig)
	})
}
