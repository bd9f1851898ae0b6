package api_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/metadata"
)

func TestClientsSeeEachChangeOfTheTransactionVersionUnderAHigherEpoch(t *testing.T) {
	run(t, func(r *rig) {
		lastEpoch := int64(-1)
		for _, step := range []struct {
			level int16
			way   int8
		}{{2, controller.Upgrade}, {1, controller.SafeDowngrade}, {0, controller.SafeDowngrade}, {2, controller.Upgrade}} {
			r.wantCode(ask[*kmsg.UpdateFeaturesResponse](r, &kmsg.UpdateFeaturesRequest{
				Version: 2, TimeoutMillis: 1000,
				FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: metadata.TransactionFeature, MaxVersionLevel: step.level, UpgradeType: step.way}},
			}).ErrorCode, nil)

			resp := ask[*kmsg.ApiVersionsResponse](r, &kmsg.ApiVersionsRequest{Version: 4, ClientSoftwareName: "test", ClientSoftwareVersion: "1"})
			levels := make(map[string]int16)
			for _, feature := range resp.FinalizedFeatures {
				levels[feature.Name] = feature.MaxVersionLevel
			}
			level, listed := levels[metadata.TransactionFeature]
			if level != step.level || listed != (step.level > 0) || resp.FinalizedFeaturesEpoch <= lastEpoch {
				r.Errorf("at level %d, after epoch %d: got %v at epoch %d", step.level, lastEpoch, levels, resp.FinalizedFeaturesEpoch)
			}
			lastEpoch = resp.FinalizedFeaturesEpoch
		}
	})
}
