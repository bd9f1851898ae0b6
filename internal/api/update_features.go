package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/reject"
)

// updateFeatures makes all of its updates or none, so only success is told for
// each feature.
func (s *Service) updateFeatures(r *Request, req *kmsg.UpdateFeaturesRequest) *kmsg.UpdateFeaturesResponse {
	err := r.Authorize(auth.ClusterName)
	if err == nil {
		ctx, cancel := adminContext(r)
		defer cancel()
		err = s.Member.UpdateFeatures(ctx, featureUpdates(req), req.ValidateOnly)
		if !req.ValidateOnly {
			for _, update := range req.FeatureUpdates {
				s.auditCluster(r, err, "feature", update.Feature, "to_level", update.MaxVersionLevel)
			}
		}
	}
	resp := &kmsg.UpdateFeaturesResponse{ErrorCode: reject.Code(err), ErrorMessage: reject.Message(err)}
	if err == nil {
		for _, update := range req.FeatureUpdates {
			resp.Results = append(resp.Results, kmsg.UpdateFeaturesResponseResult{Feature: update.Feature})
		}
	}
	return resp
}

// featureUpdates takes all of version 0's for upgrades, since Kafka 4.4 does not
// read its flag for a downgrade.
func featureUpdates(req *kmsg.UpdateFeaturesRequest) []controller.FeatureUpdate {
	updates := make([]controller.FeatureUpdate, len(req.FeatureUpdates))
	for i, asked := range req.FeatureUpdates {
		updates[i] = controller.FeatureUpdate{Name: asked.Feature, Level: asked.MaxVersionLevel, UpgradeType: asked.UpgradeType}
		if req.Version == 0 {
			updates[i].UpgradeType = controller.Upgrade
		}
	}
	return updates
}
