package api_test

import (
	"io/fs"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/config"
)

func (r *rig) describeSettings(resources ...kmsg.DescribeConfigsRequestResource) []kmsg.DescribeConfigsResponseResource {
	r.Helper()
	return ask[*kmsg.DescribeConfigsResponse](r, &kmsg.DescribeConfigsRequest{Version: 4, Resources: resources}).Resources
}

// setSetting returns the error code for setting key to 1.
func (r *rig) setSetting(typ kmsg.ConfigResourceType, name, key string) int16 {
	r.Helper()
	return r.setSettingTo(typ, name, key, "1")
}

func (r *rig) setSettingTo(typ kmsg.ConfigResourceType, name, key, value string) int16 {
	r.Helper()
	return ask[*kmsg.IncrementalAlterConfigsResponse](r, &kmsg.IncrementalAlterConfigsRequest{
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: typ, ResourceName: name,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}},
		}},
	}).Resources[0].ErrorCode
}

func TestSettingsNeedRightsOnWhatHasThem(t *testing.T) {
	run(t, func(r *rig) {
		r.createTopic("open", 1)
		r.denied = []auth.Resource{auth.Topic.Named("1"), auth.Group.Named("1"), auth.TheCluster()}
		for typ, want := range map[kmsg.ConfigResourceType]*kerr.Error{
			kmsg.ConfigResourceTypeTopic:         kerr.TopicAuthorizationFailed,
			kmsg.ConfigResourceTypeGroupConfig:   kerr.GroupAuthorizationFailed,
			kmsg.ConfigResourceTypeBroker:        kerr.ClusterAuthorizationFailed,
			kmsg.ConfigResourceTypeBrokerLogger:  kerr.ClusterAuthorizationFailed,
			kmsg.ConfigResourceTypeClientMetrics: kerr.ClusterAuthorizationFailed,
		} {
			r.wantCode(r.describeSettings(kmsg.DescribeConfigsRequestResource{ResourceType: typ, ResourceName: "1"})[0].ErrorCode, want)
			r.wantCode(r.setSetting(typ, "1", "flush.ms"), want)
		}
		r.wantCode(ask[*kmsg.ListConfigResourcesResponse](r, &kmsg.ListConfigResourcesRequest{Version: 1}).ErrorCode, kerr.ClusterAuthorizationFailed)
		r.wantCode(r.setSetting(kmsg.ConfigResourceTypeTopic, "open", "flush.ms"), nil)
	})
}

func TestClientMetricsAndAFixedLoggerHaveNoSettingsAndTakeNone(t *testing.T) {
	run(t, func(r *rig) {
		for _, typ := range []kmsg.ConfigResourceType{kmsg.ConfigResourceTypeBrokerLogger, kmsg.ConfigResourceTypeClientMetrics} {
			r.wantCode(r.setSetting(typ, "1", "interval.ms"), kerr.InvalidConfig)
			got := r.describeSettings(kmsg.DescribeConfigsRequestResource{ResourceType: typ, ResourceName: "1"})[0]
			if got.ErrorCode != 0 || len(got.Configs) != 0 {
				r.Errorf("%v is described as %+v, want no error and no settings", typ, got)
			}
		}
	})
}

func TestRepeatingAResourceCannotInflateItsDescriptionWithoutLimit(t *testing.T) {
	run(t, func(r *rig) {
		broker := []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"}}
		results := r.describeSettings(slices.Repeat(broker, 102)...)
		r.wantCode(results[100].ErrorCode, nil)
		r.wantCode(results[101].ErrorCode, kerr.InvalidRequest)
	})
}

func TestANodeTriesOutItsOwnSettingsAtEitherKindOfListener(t *testing.T) {
	runCluster(t, 2, func(rigs []*rig) {
		const key = "listener.name.controller.ssl.keystore.location"
		r := rigs[0]
		r.service.Vet = func(*config.Live) error { return fs.ErrNotExist }
		r.wantCode(r.setSetting(kmsg.ConfigResourceTypeBroker, "1", key), kerr.InvalidRequest)
		r.connect("CONTROLLER")
		r.wantCode(r.setSetting(kmsg.ConfigResourceTypeBroker, "1", key), kerr.InvalidRequest)
		r.wantCode(r.setSetting(kmsg.ConfigResourceTypeBroker, "2", key), nil)
	})
}

func TestACordonIsSetThroughItsBrokerAndLiftedThroughAnyController(t *testing.T) {
	runCluster(t, 3, func(rigs []*rig) {
		broker, controller := rigs[0], rigs[1]
		controller.connect("CONTROLLER")
		cordon := func(r *rig, dirs string) int16 {
			return r.setSettingTo(kmsg.ConfigResourceTypeBroker, "1", "cordoned.log.dirs", dirs)
		}
		broker.wantCode(cordon(controller, "/data"), kerr.InvalidConfig)
		broker.wantCode(cordon(broker, "/elsewhere"), kerr.InvalidRequest)
		broker.wantCode(cordon(broker, "/data"), nil)
		broker.wantCode(cordon(controller, ""), nil)
	})
}
