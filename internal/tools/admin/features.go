package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Feature is something that a whole cluster has at one level.
type Feature struct {
	Name  string `json:"name"`
	Level int16  `json:"level"`
	// Min and Max are the levels that the broker which was asked can run at.
	Min int16 `json:"min"`
	Max int16 `json:"max"`
}

// Features returns them by name.
func (c *Client) Features(ctx context.Context) ([]Feature, error) {
	resp, err := c.askVersions(ctx, c.kgo, kmsg.NewPtrApiVersionsRequest())
	if err != nil {
		return nil, err
	}
	levels, features := map[string]int16{}, []Feature{}
	for _, f := range resp.FinalizedFeatures {
		levels[f.Name] = f.MaxVersionLevel
	}
	for _, f := range resp.SupportedFeatures {
		features = append(features, Feature{f.Name, levels[f.Name], f.MinVersion, f.MaxVersion})
	}
	slices.SortFunc(features, func(a, b Feature) int { return cmp.Compare(a.Name, b.Name) })
	return features, nil
}

// SetFeature raises a level, or lowers it if that loses nothing.
func (c *Client) SetFeature(ctx context.Context, f Feature, level int16) error {
	const upgrade, safeDowngrade = 1, 2
	update := kmsg.UpdateFeaturesRequestFeatureUpdate{Feature: f.Name, MaxVersionLevel: level, UpgradeType: upgrade}
	if level < f.Level {
		update.UpgradeType, update.AllowDowngrade = safeDowngrade, true
	}
	req := &kmsg.UpdateFeaturesRequest{TimeoutMillis: c.timeoutMillis(), FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{update}}
	resp, err := req.RequestWith(ctx, c.kgo)
	if err != nil {
		return err
	}
	err = refusedWith(resp.ErrorCode, resp.ErrorMessage)
	for _, result := range resp.Results {
		err = cmp.Or(err, refusedWith(result.ErrorCode, result.ErrorMessage))
	}
	return err
}
