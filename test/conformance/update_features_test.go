package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The kinds of update, from version 1.
const (
	upgrade         = 1
	safeDowngrade   = 2
	unsafeDowngrade = 3
)

const metadataFeature, metadataLevel = "metadata.version", 33

type featureUpdate = kmsg.UpdateFeaturesRequestFeatureUpdate

func featureAt(name string, level int16, kind int8) featureUpdate {
	return featureUpdate{Feature: name, MaxVersionLevel: level, UpgradeType: kind}
}

func (c *client) updateFeatures(v int16, validateOnly bool, updates ...featureUpdate) *kmsg.UpdateFeaturesResponse {
	c.Helper()
	return call[*kmsg.UpdateFeaturesResponse](c, v,
		&kmsg.UpdateFeaturesRequest{FeatureUpdates: updates, ValidateOnly: validateOnly, TimeoutMillis: int32(patience.Milliseconds())})
}

func TestUpdateFeaturesAcceptsTheCurrentLevels(t *testing.T) {
	begin(t).eachVersion(kmsg.UpdateFeatures, func(c *client, v int16) {
		for _, validateOnly := range list(false, true) {
			resp := c.updateFeatures(v, validateOnly, featureAt(metadataFeature, metadataLevel, upgrade), featureAt("group.version", 1, upgrade))
			for i := range resp.Results {
				resp.Results[i].ErrorMessage = nil // Kafka has words even for a success.
			}
			expect(c, resp, &kmsg.UpdateFeaturesResponse{Results: []kmsg.UpdateFeaturesResponseResult{{Feature: metadataFeature}, {Feature: "group.version"}}})
		}
		expect(c, c.updateFeatures(v, false), &kmsg.UpdateFeaturesResponse{})
	})
}

func TestUpdateFeaturesFailsWhole(t *testing.T) {
	c := begin(t)
	for name, test := range map[string]struct {
		from   int16
		update featureUpdate
	}{
		"an unknown feature":            {0, featureAt("nonsense.version", 1, upgrade)},
		"no name":                       {0, featureAt("", 1, upgrade)},
		"a negative level":              {0, featureAt(metadataFeature, -1, safeDowngrade)},
		"a level to come":               {0, featureAt(metadataFeature, 999, upgrade)},
		"a lower level as an upgrade":   {0, featureAt(metadataFeature, metadataLevel-1, upgrade)},
		"an unknown kind":               {1, featureAt(metadataFeature, metadataLevel, 9)},
		"a level that is gone":          {1, featureAt(metadataFeature, 1, unsafeDowngrade)},
		"a downgrade that loses data":   {1, featureAt(metadataFeature, 7, safeDowngrade)},
		"the same, even if it is asked": {1, featureAt(metadataFeature, 7, unsafeDowngrade)},
	} {
		c.run(name, func(c *client) {
			c.eachVersionFrom(kmsg.UpdateFeatures, test.from, func(c *client, v int16) {
				for _, validateOnly := range list(false, true) {
					resp := c.updateFeatures(v, validateOnly, featureAt("group.version", 1, upgrade), test.update)
					c.explained(resp.ErrorMessage)
					expect(c, resp, &kmsg.UpdateFeaturesResponse{ErrorCode: invalidUpdateVersion})
				}
			})
		})
	}
}
