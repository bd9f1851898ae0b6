package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/wire"
)

func TestAClientCannotFloodTheLog(t *testing.T) {
	long := strings.Repeat("x", 30_000)
	for line, request := range map[string]func(i int) kmsg.Request{
		"no share groups": func(int) kmsg.Request { return &kmsg.FindCoordinatorRequest{Version: 6, CoordinatorType: 2} },
		"on first use": func(int) kmsg.Request {
			return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("t")}}}
		},
		"has no effect": func(i int) kmsg.Request {
			return &kmsg.CreateTopicsRequest{TimeoutMillis: 1000, Topics: []kmsg.CreateTopicsRequestTopic{{
				Topic: fmt.Sprint("t", i), NumPartitions: 1, ReplicationFactor: 1,
				Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "preallocate", Value: new("true")}},
			}}}
		},
		"unknown setting": func(i int) kmsg.Request {
			return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
				ResourceType: kmsg.ConfigResourceTypeBroker,
				Configs:      []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: long, Value: new(fmt.Sprint(i))}},
			}}}
		},
	} {
		run(t, func(r *rig) {
			formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID(long))
			for i := range 30 {
				_, err := r.client.Serve(formatter.AppendRequest(nil, request(i), 1)[wire.SizeLen:])
				r.must(err)
			}
			// The audit log has bounds of its own.
			size := r.log.Len() - len(strings.Join(r.audited(), ""))
			if n := strings.Count(r.log.String(), line); n < 1 || n > 10 || size > 10_000 {
				r.Errorf("%q was logged %d times, in %d bytes", line, n, size)
			}
		}, "default.replication.factor=2")
	}
}

func TestAlteringNothingLogsNothing(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("t", 1)
		for range 2 {
			r.wantCode(r.setSetting(kmsg.ConfigResourceTypeTopic, "t", "flush.ms"), nil)
		}
		if strings.Count(r.log.String(), "settings altered") != 1 {
			r.Errorf("want one line, got:\n%s", &r.log)
		}
	})
}

func TestAChangeToOneResourceIsNotLoggedForAnother(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("t", 1)
		req := new(kmsg.IncrementalAlterConfigsRequest)
		for _, next := range []struct {
			typ       kmsg.ConfigResourceType
			name, key string
		}{
			{kmsg.ConfigResourceTypeTopic, "t", "retention.ms"},
			{kmsg.ConfigResourceTypeBroker, "", "log.retention.ms"},
			{kmsg.ConfigResourceTypeBroker, "1", "log.retention.ms"},
			{kmsg.ConfigResourceTypeGroupConfig, "g", "consumer.session.timeout.ms"},
		} {
			req.Resources = append(req.Resources, kmsg.IncrementalAlterConfigsRequestResource{
				ResourceType: next.typ, ResourceName: next.name,
				Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: next.key, Value: new("50000")}},
			})
			ask[*kmsg.IncrementalAlterConfigsResponse](r, req)
			if strings.Count(r.log.String(), "settings altered") != len(req.Resources) {
				r.Fatalf("want a line for each of %d resources, got:\n%s", len(req.Resources), &r.log)
			}
		}
	})
}
